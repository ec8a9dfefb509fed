package bash

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/agents"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestMain(m *testing.M) {
	testscript.Main(SlowSuite{M: m}, map[string]func(){"toolgrade": func() { os.Exit(cli.Main()) }})
}

// A user has a home folder, and a project beside it.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T, files map[string]string) *user {
	testspace.Sandbox(t)
	tmp, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	u := &user{t: t, dir: filepath.Join(tmp, "project")}
	u.env = []string{
		"HOME=" + u.path("../home"), "PATH=" + os.Getenv("PATH"), "SHELL=" + Program(t, "bash"),
		"SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE"),
	}
	u.write("../home/.gitconfig", "[user]\nname = Ada\nemail = ada@shop.test\n")
	u.write(".claude/settings.json", "{}")
	for name, text := range files {
		u.write(name, text)
	}
	return u
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) has(name string) bool {
	_, err := os.Lstat(u.path(name))
	return err == nil
}

func (u *user) write(name, text string) {
	OK(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	OK(u.t, os.WriteFile(u.path(name), []byte(text), 0o755))
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = u.dir
	cmd.Env = slices.Clone(u.env)
	return cmd
}

// sh runs a line that must succeed.
func (u *user) sh(line string) string {
	u.t.Helper()
	out, err := u.command("bash", "-c", line).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (u *user) setup() {
	u.t.Helper()
	var plan struct{ Digest string }
	OK(u.t, json.Unmarshal([]byte(u.sh("toolgrade setup --json 2>/dev/null")), &plan))
	u.sh("toolgrade setup --digest " + plan.Digest)
}

func argsOf(command string) string {
	args, _ := json.Marshal(map[string]string{"command": command})
	return string(args)
}

func steps(commands ...string) (steps []agents.Step) {
	for _, command := range commands {
		steps = append(steps, agents.Step{Tool: "Bash", Args: argsOf(command)})
	}
	return steps
}

func (u *user) claude(mode string, steps []agents.Step) agents.Run {
	u.t.Helper()
	return agents.Claude(u.t, mode, agents.Session{Dir: u.dir, Env: u.env, Steps: steps})
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in %s", word, text)
		}
	}
}
