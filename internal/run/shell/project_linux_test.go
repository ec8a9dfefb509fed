package shell_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A project is a workspace with a shell, whose user has a home folder of their own beside it.
type project struct {
	testspace.Host
	t *testing.T
}

func newProject(t *testing.T, files testspace.Files) project {
	t.Helper()
	testspace.Sandbox(t)
	testenv.Program(t, "bash")
	files[testspace.Config] = "[shell]\n" + files[testspace.Config]
	s := testspace.New(t, files)
	s.Write("../home/letter", "a letter\n")
	t.Setenv("HOME", s.Path("../home"))
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL", "BASH_ENV"} {
		t.Setenv(name, "")
		testenv.OK(t, os.Unsetenv(name))
	}
	return project{Host: s.Open(), t: t}
}

func (p project) try(req shell.Request) shell.Outcome {
	p.t.Helper()
	bounds := func() ([]workspace.Shell, error) { return []workspace.Shell{{}}, nil }
	out, err := shell.Try(p.t.Context(), p.Engine().Host(), bounds, req)
	testenv.OK(p.t, err)
	return out
}

// A printout is all that a caller sees of a command.
type printout struct {
	Stdout string
	Status int
}

func printoutOf(out shell.Outcome) printout {
	return printout{Stdout: out.Stdout, Status: out.Status}
}

// direct runs a command with no sandbox.
func (p project) direct(command string) printout {
	var stdout bytes.Buffer
	cmd := exec.Command("bash", "-c", command)
	cmd.Dir = p.Dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stdout
	_ = cmd.Run() // its status is the result
	return printout{Stdout: stdout.String(), Status: cmd.ProcessState.ExitCode()}
}

func (p project) must(command string) string {
	p.t.Helper()
	out := p.direct(command)
	if out.Status != 0 {
		p.t.Fatalf("%s: %+v", command, out)
	}
	return strings.TrimSpace(out.Stdout)
}

func (p project) commit() {
	p.t.Helper()
	testenv.Program(p.t, "git")
	p.must("git init -q -b main && git add -A && git -c user.name=A -c user.email=a@shop.test commit -qm first")
}

// useDevelopersPrograms puts on PATH what .ci/developer has installed.
func useDevelopersPrograms(t *testing.T) {
	bin := filepath.Join(testenv.Var(t, "TOOLGRADE_TEST_DEVELOPER"), "bin")
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}
