package reach_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// emulated is true in the machines of .ci/vm, which have time only for the liars.
var emulated = os.Getenv("TOOLGRADE_TEST_GUEST") != ""

func TestMain(m *testing.M) {
	if emulated {
		if err := flag.Set("test.run", "^TestLiars(OverTheNetwork|ThroughShell)$"); err != nil {
			panic(err)
		}
	}
	testscript.Main(testenv.SlowSuite{M: m}, map[string]func(){
		"toolgrade": func() { os.Exit(cli.Main()) },
		"goliar":    lieInGo,
		"shop":      serveShop,
		"api":       serveAPI,
	})
}

// toolgrade runs the command with no terminal, and returns all that it prints.
func toolgrade(t *testing.T, s *testspace.Space, status int, args ...string) string {
	t.Helper()
	cmd := exec.Command("toolgrade", args...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), "TOOLGRADE_HOME="+s.Home)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want exit status %d\n%s", cmd, err, status, &out)
	}
	return out.String()
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func lacks(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%q is in:\n%s", word, text)
		}
	}
}

// writer returns the files of a script that makes no read-only claim.
func writer(name, body, more string) testspace.Files {
	files := testspace.Script(name, body, more)
	files[testspace.Manifest(name)] = strings.Replace(files[testspace.Manifest(name)], "read_only = true\n", "", 1)
	return files
}
