package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A user has a home folder with nothing in it, and a project. Their environment is made from nothing.
type user struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newUser(t *testing.T, files map[string]string) *user {
	tmp, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	u := &user{t: t, home: filepath.Join(tmp, "home"), dir: filepath.Join(tmp, "project")}
	u.env = []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE")}
	u.write("../home/.profile", "")
	u.write("README.md", "hello")
	for name, text := range files {
		u.write(name, text)
	}
	return u
}

func (u *user) write(name, text string) {
	path, mode := filepath.Join(u.dir, name), os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	OK(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	OK(u.t, os.WriteFile(path, []byte(text), mode))
}

func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(data)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.dir, slices.Clone(u.env)
	return cmd
}

func (u *user) toolgrade(args ...string) string {
	u.t.Helper()
	return output(u.t, u.command("toolgrade", args...))
}

// key returns the file of the key that init or setup has made.
func (u *user) key() string { return filepath.Join(u.home, ".local/state/toolgrade/approver_key") }

// setup runs it as a script would: once for the plan, and once with the plan's digest.
func (u *user) setup(flags ...string) (summary string) {
	u.t.Helper()
	return u.toolgrade(append([]string{"setup", "--digest", u.plan(flags...)}, flags...)...)
}

func (u *user) plan(flags ...string) (digest string) {
	u.t.Helper()
	var plan struct{ Digest string }
	OK(u.t, json.Unmarshal([]byte(u.toolgrade(append([]string{"setup", "--json"}, flags...)...)), &plan))
	return plan.Digest
}

// A step is one call that a scripted model makes.
type step struct{ tool, args string }

// A run is what came of each step.
type run struct {
	results  []string
	prompted []bool
}

func (u *user) session(steps []step) agents.Session {
	s := agents.Session{Dir: u.dir, Env: u.env}
	for _, step := range steps {
		s.Steps = append(s.Steps, agents.Step{Tool: step.tool, Args: step.args})
	}
	return s
}

// claude runs the real Claude Code. Call it on an island. A step that would have prompted is not run.
func (u *user) claude(mode string, steps ...step) run {
	u.t.Helper()
	r := agents.Claude(u.t, mode, u.session(steps))
	return run{r.Results, r.Prompted}
}

// codex runs the real Codex. Call it on an island. With no one to ask, it refuses a step that would have prompted.
func (u *user) codex(steps ...step) run {
	u.t.Helper()
	u.write("../home/.codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", u.dir))
	s := u.session(steps)
	s.Flags = []string{"--sandbox", "read-only"}
	r := agents.Codex(u.t, s)
	return run{r.Results, r.Prompted}
}

// agentProgram returns a client that .ci/clients has installed.
func agentProgram(t *testing.T, name string) string { return agents.Program(t, name) }
