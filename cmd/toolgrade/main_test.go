package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A client starts the command at every call of a tool, and waits while its packages initialise. Bytes stand in
// for that time. Where this fails, make the value at its first use: see the package lazy, and sync.OnceValue.
func TestLittleIsDoneAtStartUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the command")
	}
	const (
		mostOfOurs = 200 << 10
		mostOfAll  = 2300 << 10 // about half of it is jsonschema/v5 compiling its drafts
	)
	program := filepath.Join(t.TempDir(), "toolgrade.exe")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.Command(program, "version")
	cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, trace)
	}
	var ours, all int
	for line := range strings.Lines(string(trace)) {
		var path, at, clock string
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s %s ms, %s ms clock, %d bytes", &path, &at, &clock, &bytes); err != nil {
			continue
		}
		all += bytes
		if strings.HasPrefix(path, "github.com/toolgrade/") {
			ours += bytes
		}
		if bytes > 20<<10 {
			t.Logf("%s allocates %d bytes", path, bytes)
		}
	}
	if ours == 0 || ours > mostOfOurs || all > mostOfAll {
		t.Errorf("our packages allocate %d bytes, of at most %d; all allocate %d, of at most %d",
			ours, mostOfOurs, all, mostOfAll)
	}
}
