package e2e_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	"github.com/toolgrade/toolgrade/internal/test/testuser"
)

type user struct{ *testuser.User }

func newUser(t *testing.T, files map[string]string) *user {
	all := map[string]string{"../home/.profile": "", "README.md": "hello"}
	maps.Copy(all, files)
	return &user{testuser.New(t, all)}
}

// A step is one call that a scripted model makes.
type step struct{ tool, args string }

// A run is what came of each step.
type run struct {
	results  []string
	prompted []bool
}

func (u *user) session(steps []step) agents.Session {
	s := u.Session(nil)
	for _, step := range steps {
		s.Steps = append(s.Steps, agents.Step{Tool: step.tool, Args: step.args})
	}
	return s
}

// claude runs the real Claude Code. Call it on an island. A step that would have prompted is not run.
func (u *user) claude(mode string, steps ...step) run {
	u.T.Helper()
	r := agents.Claude(u.T, mode, u.session(steps))
	return run{r.Results, r.Prompted}
}

// codex runs the real Codex. Call it on an island. With no one to ask, it refuses a step that would have prompted.
func (u *user) codex(steps ...step) run {
	u.T.Helper()
	u.Write("../home/.codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", u.Dir))
	s := u.session(steps)
	s.Flags = []string{"--sandbox", "read-only"}
	r := agents.Codex(u.T, s)
	return run{r.Results, r.Prompted}
}

// agentProgram returns a client that .ci/clients has installed.
func agentProgram(t *testing.T, name string) string { return agents.Program(t, name) }
