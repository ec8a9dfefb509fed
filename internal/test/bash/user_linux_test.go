package bash

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/test/testuser"
)

func TestMain(m *testing.M) { testuser.Main(m) }

type user struct{ *testuser.User }

func newUser(t *testing.T, files map[string]string) *user {
	testspace.Sandbox(t)
	all := map[string]string{"../home/.gitconfig": "[user]\nname = Ada\nemail = ada@shop.test\n", ".claude/settings.json": "{}"}
	maps.Copy(all, files)
	u := testuser.New(t, all)
	u.Env = []string{"SHELL=" + Program(t, "bash")}
	return &user{u}
}

// sh runs a line that must succeed.
func (u *user) sh(line string) string {
	u.T.Helper()
	out, err := u.Command("bash", "-c", line).CombinedOutput()
	if err != nil {
		u.T.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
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
	u.T.Helper()
	return agents.Claude(u.T, mode, u.Session(steps))
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in %s", word, text)
		}
	}
}
