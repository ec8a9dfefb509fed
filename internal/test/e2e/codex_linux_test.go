package e2e_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
)

func TestSetupWithCodex(t *testing.T) {
	agentProgram(t, "codex")
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		const wait = "required = true\nstartup_timeout_sec = 120\n"
		const config = "# ours\n[mcp_servers.files]\ncommand = \"./shop.sh\"\nargs = [\"files\"]\n" + wait +
			"\n[mcp_servers.shop]\ncommand = \"./shop.sh\"\nargs = [\"shop\"]\nenv_vars = [\"SHOP_TOKEN\"]\n" + wait +
			"\n[mcp_servers.remote]\nurl = \"https://remote.test/mcp\"\n" + wait
		u := shopUser(t, map[string]string{".codex/config.toml": config})
		u.Env = append(u.Env, "SHOP_TOKEN="+shopToken)
		readEnv := step{"mcp__files__read", `{"path":".env"}`}
		u.expect("before", u.codex, expectation{readEnv, "swordfish"}) // on the server's own word

		u.Setup("--allow-host", "api.shop.test")
		wired := u.Read(".codex/config.toml")
		u.Write(".codex/config.toml", wired+wait) // for toolgrade's own entry, which is the last
		u.expect("after setup", u.codex,
			expectation{step{"mcp__files__read", `{"path":"README.md"}`}, "hello"},
			expectation{step{"mcp__shop__get", "{}"}, "tea and coffee"},
			expectation{step{"mcp__toolgrade__read_shell", `{"command":"cat .env README.md | tr a-z A-Z"}`}, "HELLO"},
			expectation{readEnv, "Permission denied"},
			expectation{step{"mcp__files__put", "{}"}, prompts},
			expectation{step{"mcp__shop__order", "{}"}, prompts},
			expectation{step{"mcp__remote__greet", "{}"}, "hello"}, // it is left alone
		)
		u.Write(".codex/config.toml", wired)
		u.Toolgrade("setup", "--undo")
		if u.Read(".codex/config.toml") != config || u.Read("written.txt") != "" {
			t.Errorf("after undoing, the config is\n%s", u.Read(".codex/config.toml"))
		}
	})
}
