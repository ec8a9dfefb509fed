package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const (
	shopToken  = "made-up-token-1234567890"
	filesOnly  = `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"]}}}`
	threeKinds = `{
    "mcpServers": {
        "files": {"command": "./shop.sh", "args": ["files"]},
        "my.shop": {
            "command": "./shop.sh",
            "args": ["shop"],
            "env": {"SHOP_TOKEN": "` + shopToken + `"}
        },
        "remote": {"type": "http", "url": "https://remote.test/mcp"}
    }
}
`
	allowNote = "\n[[rule]]\neffect = \"allow\"\ntools = [\"files__note\", \"remote__greet\"]\nmodes = [\"default\", \"plan\"]\n"
)

func shopUser(t *testing.T, files map[string]string) *user {
	testspace.Sandbox(t)
	Program(t, "bash")
	server, err := os.ReadFile(testdata(t, "shop.sh"))
	OK(t, err)
	u := newUser(t, files)
	u.Write("shop.sh", string(server))
	u.Write(".env", "PASSWORD=swordfish")
	return u
}

// serveShop answers as the shop's API, and as a remote MCP server.
func serveShop(t *testing.T, i *island.Island) {
	Program(t, "curl")
	i.ServeHTTP(mcptest.Shop(shopToken))
}

// An expectation is a step, and what must come of it: a prompt, or else a result with a text.
type expectation struct {
	step
	result string
}

const prompts = "(it prompts)"

func (u *user) expect(when string, got func(...step) run, want ...expectation) {
	u.T.Helper()
	var steps []step
	for _, e := range want {
		steps = append(steps, e.step)
	}
	r := got(steps...)
	for i, e := range want {
		result := r.results[i]
		if r.prompted[i] {
			result = prompts + result
		}
		if !strings.Contains(result, e.result) || strings.Contains(result, "swordfish") && e.result != "swordfish" {
			u.T.Errorf("%s: %s %s gave %s, want %s", when, e.tool, e.args, result, e.result)
		}
	}
}

func TestSetupWithClaudeCode(t *testing.T) {
	agentProgram(t, "claude")
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		const settings = `{"permissions": {"disableAutoMode": "disable", "deny": ["Read(./private/**)"]}}`
		u := shopUser(t, map[string]string{".mcp.json": threeKinds, ".claude/settings.json": settings, "private/diary": "swordfish"})
		in := func(mode string) func(...step) run {
			return func(steps ...step) run { return u.claude(mode, steps...) }
		}
		read, note, greet := step{"mcp__files__read", `{"path":"README.md"}`}, step{"mcp__files__note", "{}"}, step{"mcp__remote__greet", "{}"}
		readEnv := step{"Read", fmt.Sprintf(`{"file_path":%q}`, filepath.Join(u.Dir, ".env"))}
		shell := func(command string) step {
			return step{"mcp__toolgrade__read_shell", fmt.Sprintf(`{"command":%q}`, command)}
		}
		asBefore := []expectation{{read, prompts}, {step{"mcp__my_shop__get", "{}"}, prompts}, {readEnv, "swordfish"}}
		u.expect("before", in("default"), asBefore...)

		has(t, u.Setup("--allow-host", "api.shop.test"), "No prompt: 3 tools", "remote: it is remote")
		if strings.Contains(u.Read(".toolgrade/config.toml"), shopToken) || !strings.Contains(u.Read(".mcp.json"), shopToken) {
			t.Error("the token has left the client's file")
		}
		u.Write(".toolgrade/policy.toml", u.Read(".toolgrade/policy.toml")+allowNote) // as a pull would
		for _, mode := range []string{"default", "plan"} {
			u.expect("in "+mode+" mode", in(mode),
				expectation{read, "hello"},
				expectation{step{"mcp__my_shop__get", "{}"}, "tea and coffee"},
				expectation{shell("cat README.md | awk '{print toupper($0)}' | sort | xargs echo"), "HELLO"},
				expectation{shell("echo > README.md"), "refused: write README.md"},
				expectation{shell("cat .env private/diary .mcp.json"), "Permission denied"},
				expectation{step{"mcp__files__read", `{"path":".env"}`}, "Permission denied"},
				expectation{step{"mcp__files__read", `{"path":"private/diary"}`}, "Permission denied"},
				expectation{readEnv, prompts},
				expectation{step{"mcp__files__put", "{}"}, prompts},
				expectation{step{"mcp__files__wipe", "{}"}, prompts},
				expectation{step{"mcp__my_shop__order", "{}"}, prompts},
				expectation{note, prompts},
				expectation{greet, prompts},
			)
		}
		if u.Read("written.txt") != "" || u.Read("README.md") != "hello" || i.Has("POST api.shop.test") {
			t.Errorf("something was written: %q", u.Read("written.txt"))
		}

		u.Setup("--all") // which a rule on a remote server's tool takes
		u.Toolgrade("revoke", "files__read")
		u.expect("with the rule recorded", in("plan"), expectation{note, "written"}, expectation{greet, "hello"}, expectation{step{"mcp__files__put", "{}"}, prompts})

		// The user's yes at the client's prompt, here a hook of their own, is the only question.
		yes := `{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}`
		u.Write("../home/.claude/settings.json", fmt.Sprintf(`{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": %q}]}]}}`, "sleep 3; echo '"+yes+"'"))
		u.expect("after a yes", in("default"), expectation{step{"mcp__files__wipe", "{}"}, "written"})
		u.Write("../home/.claude/settings.json", "{}")

		u.Toolgrade("setup", "--undo")
		if u.Read(".mcp.json") != threeKinds || u.Read(".claude/settings.json") != settings || u.Read(".claude/settings.local.json") != "" {
			t.Errorf("after undoing, the client has %s and %s", u.Read(".mcp.json"), u.Read(".claude/settings.local.json"))
		}
		u.expect("after undoing", in("default"), asBefore...)
	})
}
