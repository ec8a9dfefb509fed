package e2e_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// programs are put on PATH for every test.
var programs = map[string]func(){
	"toolgrade":  func() { os.Exit(cli.Main()) },
	"testserver": mcptest.Main,
}

func TestMain(m *testing.M) {
	mcptest.Main()
	testscript.Main(testenv.SlowSuite{M: m}, programs)
}

// command returns the command, to be run in a workspace.
func command(s *testspace.Space, args ...string) *exec.Cmd {
	cmd := exec.Command("toolgrade", args...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), "TOOLGRADE_HOME="+s.Home)
	return cmd
}

// output runs a program that must succeed.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// start starts a program, which is killed when the test ends.
func start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	testenv.OK(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func testdata(t testing.TB, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	testenv.OK(t, err)
	return path
}
