package testenv

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Failer is a *testing.T or a *rapid.T.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK ends the test on an error.
func OK(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s", hint.Terminal.Line(err))
	}
}

// Says ends the test unless there is an error whose text or hint has each of the words.
func Says(t Failer, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(hint.Terminal.Line(err), word) {
			t.Fatalf("the error lacks %q: %s", word, hint.Terminal.Line(err))
		}
	}
}

// Patience is how long a test waits for what must come. Only a test that fails, or a very busy machine, uses it up.
const Patience = 2 * time.Minute

// Eventually waits for something that another process brings about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// Alive reports whether a process that a test started still runs. A zombie does not.
func Alive(pid string) bool {
	pid = strings.TrimSpace(pid)
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); runtime.GOOS == "linux" {
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	return exec.Command("kill", "-0", pid).Run() == nil
}
