package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// whatIsOn names each imported server, with +[its only tools] and -[those that are off].
func whatIsOn(t *testing.T, im *clients.Import) string {
	var on []string
	for _, s := range im.Servers {
		config, err := workspace.Parse([]byte("project = 'p'\n" + s.TOML))
		testenv.OK(t, err)
		tools := config.Servers[0].Tools
		on = append(on, strings.NewReplacer("+[]", "", "-[]", "").Replace(fmt.Sprintf("%s+%s-%s", s.Original, tools.Include, tools.Exclude)))
	}
	return strings.Join(on, " ")
}

func TestWhatWasOffStaysOff(t *testing.T) {
	const (
		entries  = `{"a": {"command": "x", "args": ["-v"]}, "b.c": {"command": "y"}, "r": {"url": "https://r.shop.test/mcp"}}`
		usual    = `{"mcpServers": ` + entries + `}`
		vscode   = `{"servers": ` + entries + `}`
		zed      = `{"context_servers": ` + entries + `}`
		opencode = `{"tools": {"a_put": false}, "mcp": {"a": {"command": ["x"]}, "b": {"command": ["y"], "enabled": true}}}`
		codex    = "[mcp_servers.a]\ncommand = 'x'\n[mcp_servers.b]\ncommand = 'y'\nenabled = true\n"

		claudeSettings, geminiSettings, zedSettings = ".claude/settings.json", "~/.gemini/settings.json", "~/.config/zed/settings.json"
	)
	for _, c := range []struct{ path, config, neighbour, settings, want string }{
		{".mcp.json", usual, claudeSettings, `{"disabledMcpjsonServers": ["b_c"]}`, "a r"},
		{".mcp.json", usual, claudeSettings, `{"disabledMcpjsonServers": [], "disabledMcpjsonServers": ["a"]}`, "b.c r"},
		{".mcp.json", usual, claudeSettings, `{"deniedMcpServers": [{"serverName": "a"}, {"serverCommand": ["y"]}]}`, "r"},
		{".mcp.json", usual, claudeSettings, `{"deniedMcpServers": [{"serverCommand": ["x"]}, {"serverUrl": "https://*.SHOP.test"}]}`, "a b.c"},
		{".mcp.json", usual, claudeSettings, "\uFEFF\r\n", "a b.c r"},
		{".mcp.json", usual, claudeSettings, `{"allowedMcpServers": []}`, ""},
		{".mcp.json", usual, claudeSettings, `{"allowedMcpServers": [{"serverName": "r"}, {"serverName": "b.c"}, {"serverCommand": ["x", "-v"]}]}`, "a r"},
		{".mcp.json", usual, claudeSettings, `{"allowedMcpServers": [{"serverName": "r"}, {"serverUrl": "https://*mcp"}]}`, ""},
		{".mcp.json", usual, claudeSettings, `{"permissions": {"deny": ["mcp__*__drop", "mcp__b_c__put"]}}`, "a-[drop] b.c-[drop put] r-[drop]"},
		{".mcp.json", usual, claudeSettings, `{"permissions": {"deny": ["*"]}}`, ""},
		{".mcp.json", `{"mcpServers": {"r": {"type": "http", "url": "https://r.test", "toolPermissions": {"put": "blocked", "get": "allow"},
			"tools": [{"name": "drop", "permission_policy": "always_deny"}]}}}`, claudeSettings, "", "r-[drop put]"},

		{".codex/config.toml", codex, "~/.codex/config.toml", "[mcp_servers.a]\nenabled = false\n[mcp_servers.b]\nenabled = false\ndisabled_tools = ['put']", "b-[put]"},
		{"~/.codex/config.toml", codex, ".codex/config.toml", "[mcp_servers.b]\nenabled = false", "a"},

		{".cursor/mcp.json", usual, ".cursor/cli.json", `{"permissions": {"deny": ["Mcp(a:*)", "Mcp(*:drop*)", "Mcp(b.c:put)", "Shell(rm)"]}}`, "b.c-[drop* put] r-[drop*]"},
		{".cursor/mcp.json", usual, "~/.cursor/cli-config.json", `{"permissions": {"deny": ["Mcp(r)"]}}`, "a b.c"},
		{".cursor/mcp.json", usual, "~/.cursor/projects/SLUG/mcp-disabled.json", `["a"]`, "b.c r"},

		{".gemini/settings.json", `{"mcp": {"allowed": ["a", "r"]}, "mcpServers": ` + entries + `}`, geminiSettings, `{"mcp": {"allowed": ["a", "b.c"]}}`, "a"},
		{".gemini/settings.json", usual, geminiSettings, `{"tools": {"exclude": ["drop", "mcp_b.c_put", "a__get", "run_shell_command(rm)"]}}`, "a-[drop get] b.c-[drop put] r-[drop]"},
		{".gemini/settings.json", usual, "~/system/settings.json", `{"mcp": {"excluded": ["A"]}}`, "b.c r"},

		{"opencode.json", opencode, "~/.config/opencode/opencode.json", `{"mcp": {"a": {"enabled": false}, "b": {"enabled": false}}}`, "b"},
		{"opencode.json", opencode, "~/.config/opencode/opencode.jsonc", `{"permission": {"*": "ask", "b_ge?": {"*": "deny"}}}`, "a-[put] b-[ge*]"},
		{"opencode.json", opencode, "~/.config/opencode/opencode.json", `{"permission": "deny"}`, ""},

		{".vscode/mcp.json", vscode, ".vscode/settings.json", `{"chat.mcp.access": "none"}`, ""},
		{".vscode/mcp.json", vscode, ".vscode/settings.json", `{"chat.mcp.access": "all"} // a comment`, "a b.c r"},

		{".zed/settings.json", zed, zedSettings, `{"agent": {"profiles": {"write": {"context_servers": {"a": {"tools": {"put": false, "get": true}}}}}}}`, "a-[put] b.c r"},
		{".zed/settings.json", zed, zedSettings, `{"agent": {"default_profile": "mine", "profiles": {"mine": {"context_servers": {"b.c": {"tools": {"get": true}}}}}}}`, "b.c+[get]"},
		{".zed/settings.json", zed, zedSettings, `{"agent": {"tool_permissions": {"tools": {"mcp:r:drop": {"default": "deny"}, "terminal": {"default": "deny"}}}}}`, "a b.c r-[drop]"},
	} {
		im, _ := imported(t, c.path, map[string]string{c.path: c.config, c.neighbour: c.settings})
		if got := whatIsOn(t, im); got != c.want {
			t.Errorf("%s with %s in %s: %q, want %q\nnotes: %q", c.path, c.settings, c.neighbour, got, c.want, im.Notes)
		}
	}
}

func TestAValueOfTheWrongTypeLeavesItsServerOut(t *testing.T) {
	const local, remote = `"command": "x", `, `"url": "https://r.test", `
	for key, members := range map[string]string{
		"disabled": local + `"disabled": "true"`, "enabled": local + `"enabled": 0`,
		"disabled_tools": local + `"disabled_tools": "drop"`, "excludeTools": local + `"excludeTools": [["drop"]]`,
		"timeout": local + `"timeout": "n/a"`, "tool_timeout_sec": local + `"tool_timeout_sec": true`,
		"cwd": local + `"cwd": ["svc"]`, "envFile": local + `"envFile": 1`, "type": local + `"type": "ws"`,
		"env": local + `"env": ["A=hunter2"]`, "env.A": local + `"env": {"A": ["hunter2"]}`, "env_vars": local + `"env_vars": [1]`,
		"args": local + `"args": "hunter2"`, "command": `"command": 1`, "url": `"url": ["https://r.test"]`,
		"headers": remote + `"headers": "A: hunter2"`, "env_http_headers.A": remote + `"env_http_headers": {"A": 1}`,
		"bearer_token_env_var": remote + `"bearer_token_env_var": true`, "toolPermissions.put": remote + `"toolPermissions": {"put": "off"}`,
	} {
		config := `{"mcpServers": {"on": {"command": "x", "disabled": false, "cwd": null}, "odd": {` + members + `}}}`
		im, _ := imported(t, ".mcp.json", map[string]string{".mcp.json": config})
		notes := fmt.Sprint(im.Notes)
		if whatIsOn(t, im) != "on" || len(im.Notes) != 1 || !strings.Contains(notes, `"odd" is left out: its key `+key+" must be") || strings.Contains(notes, "hunter2") {
			t.Errorf("with %s it imported %q, and noted %s", members, whatIsOn(t, im), notes)
		}
	}
}

func TestASettingOfTheWrongTypeStopsTheImport(t *testing.T) {
	const servers = `"mcpServers": {"a": {"command": "x"}}`
	for _, c := range []struct{ path, more, neighbour, settings, says string }{
		{".mcp.json", "", ".claude/settings.json", `{"disabledMcpjsonServers": "a"}`, "disabledMcpjsonServers"},
		{".mcp.json", "", ".claude/settings.json", `{"permissions": {"deny": "mcp__a"}}`, "permissions.deny"},
		{".mcp.json", "", ".claude/settings.json", `{"deniedMcpServers": ["a"]}`, "deniedMcpServers"},
		{".mcp.json", "", ".claude/settings.json", `{"permissions": `, "settings.json"},
		{".mcp.json", `, "servers": ["b"]`, "other", "", "servers"},
		{".gemini/settings.json", `, "mcp": {"excluded": "a"}`, "other", "", "mcp.excluded"},
		{".gemini/settings.json", "", "~/.gemini/mcp-server-enablement.json", `{"a": {"enabled": "false"}}`, "a.enabled"},
	} {
		_, _, err := tryImport(t, c.path, map[string]string{c.path: "{" + servers + c.more + "}", c.neighbour: c.settings})
		testenv.Says(t, err, c.says)
	}
}

func TestWhatIsNotCarriedOverIsNoted(t *testing.T) {
	entry := func(members string) string { return `{"mcpServers": {"a": {"command": "x", ` + members + `}}}` }
	for _, c := range []struct{ path, config, table, note string }{
		{".mcp.json", entry(`"type": " Stdio ", "autoApprove": [], "oauth": false, "timeout": "2000"`), "timeout_ms = 2000", ""},
		{".mcp.json", entry(`"Disabled": true, "headers": {"A": "b"}, "url": "https://r.test"`), "", "has Disabled, headers, url, which is not"},
		{".mcp.json", entry(`"timeout": 5`), "", "which Claude Code ignores"},
		{".mcp.json", entry(`"timeout": 0`), "", "has timeout, which is not"},
		{".mcp.json", entry(`"cwd": "svc"`), `cwd = "svc"`, "takes effect here"},
		{".mcp.json", `{"a": {"command": "x"}, "b": {"comand": "x"}}`, "", `"b" is left out`},
		{"cline.json", entry(`"timeout": 60`), "timeout_ms = 60000", "taken for seconds"},
		{"other.json", entry(`"cwd": "${config:shop.dir}"`), `cwd = "${config:shop.dir}"`, "only its editor"},
		{".cursor/mcp.json", entry(`"args": []`), "", "Cursor's editor keeps"},
		{".vscode/mcp.json", `{"servers": {"a": {"command": "x"}}}`, "", "VS Code keeps"},
		{"opencode.json", `{"mcp": {"a": {"command": ["x"], "timeout": 5000}}}`, "", ""},
		{"opencode.json", `{"mcp": {"a": {"command": ["x"], "timeout": 60000}}}`, "timeout_ms = 60000", ""},
		{"settings.json", `{"context_server_timeout": 90, "context_servers": {"a": {"command": "x"}}}`, "timeout_ms = 90000", ""},
		{"c.toml", "[mcp_servers.a]\ncommand = 'x'\nenv_vars = [{name = 'K'}]\nrequired = true", "[servers.a.env]\nK = \"${K:-}\"", "has required,"},
		{"c.toml", "[mcp_servers.a]\ncommand = 'x'\ncwd = '${K}'", `cwd = "${K}"`, "filled in here"},
	} {
		im, _ := imported(t, c.path, map[string]string{c.path: c.config})
		notes := fmt.Sprint(im.Notes)
		if len(im.Servers) != 1 || !strings.Contains(notes, c.note) || (c.note == "" && len(im.Notes) > 0) {
			t.Fatalf("%s gave %+v", c.config, im)
		}
		if got := strings.TrimSpace(strings.TrimPrefix(im.Servers[0].TOML, "[servers.a]\ncommand = [\"x\"]\n")); got != c.table {
			t.Errorf("%s gave %s", c.config, im.Servers[0].TOML)
		}
	}
}
