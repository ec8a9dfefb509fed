package e2e_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	"github.com/toolgrade/toolgrade/internal/test/island"
)

// The scripted user's whole prompt is "go".
func TestClaudeCodeHandsOverWhatTheUserTyped(t *testing.T) {
	agentProgram(t, "claude")
	island.Run(t, func(*island.Island) {
		const rules = `default = "ask"
[[rule]]
effect = "allow"
tools = ["files__put"]
when = 'typed(args.to)'
`
		u := shopUser(t, map[string]string{
			".mcp.json":              `{"mcpServers": {"files": {"command": "bash", "args": ["shop.sh", "files"]}}}`,
			".toolgrade/policy.toml": rules,
		})
		u.Setup()
		r := agents.Claude(t, "default", u.session([]step{
			{"mcp__files__put", `{"to":"go"}`},
			{"mcp__files__put", `{"to":"eve"}`},
		}))
		if r.Prompted[0] || !strings.Contains(r.Results[0], "written") || !r.Prompted[1] {
			t.Errorf("prompted %v, with the results %q", r.Prompted, r.Results)
		}
		if strings.Contains(string(r.Request), "UserPromptSubmit") {
			t.Error("the model has heard from the hook")
		}
		u.Toolgrade("setup", "--undo")
		if settings := u.Read(".claude/settings.local.json"); strings.Contains(settings, "UserPromptSubmit") {
			t.Errorf("the hook is still in %s", settings)
		}
	})
}
