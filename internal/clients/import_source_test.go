package clients_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// imported writes files into a workspace named my-shop, with ROOT for its path and ~ for the
// home folder, and imports the one at path.
func imported(t *testing.T, path string, files map[string]string) (*clients.Import, string) {
	t.Helper()
	im, root, err := tryImport(t, path, files)
	testenv.OK(t, err)
	return im, root
}

// emptyHome keeps the tester's own settings out of a test.
func emptyHome(t testing.TB) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("AppData", home)
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "CURSOR_CONFIG_DIR", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", filepath.Join(home, "system", "settings.json"))
	return home
}

func tryImport(t *testing.T, path string, files map[string]string) (*clients.Import, string, error) {
	t.Helper()
	root, home := filepath.Join(t.TempDir(), "my-shop"), emptyHome(t)
	place := func(name string) string {
		name = strings.Replace(name, "SLUG", strings.Trim(regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(root, "-"), "-"), 1)
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			return filepath.Join(home, rest)
		}
		return filepath.Join(root, name)
	}
	for name, content := range files {
		testenv.OK(t, os.MkdirAll(filepath.Dir(place(name)), 0o755))
		testenv.OK(t, os.WriteFile(place(name), []byte(strings.ReplaceAll(content, "ROOT", filepath.ToSlash(root))), 0o644))
	}
	data, err := os.ReadFile(place(path))
	testenv.OK(t, err)
	im, err := clients.Parse(place(path), data, root)
	return im, root, err
}

func TestEachClientsKeys(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		path  string
		files files
		want  string // with ; for each end of a line
	}{
		"no wrapper": {".mcp.json", files{".mcp.json": `{"$schema": "x", "a": {"command": "x"}}`}, `[servers.a];command = ["x"];`},
		"Claude Code's switches": {".mcp.json", files{
			".mcp.json":                   `{"mcpServers": {"a": {"command": "x", "timeout": 90000}, "b": {"command": "x"}, "c": {"command": "x"}, "d": {"command": "x"}}}`,
			"~/.claude.json":              `{"projects": {"ROOT": {"disabledMcpServers": ["b"]}, "/other": {"disabledMcpServers": ["a"]}}}`,
			".claude/settings.local.json": `{"disabledMcpjsonServers": ["c"], "permissions": {"deny": ["mcp__a__drop", "mcp__d", "Bash(rm *)"]}}`,
		}, `[servers.a];command = ["x"];timeout_ms = 90000;exclude_tools = ["drop"];`},
		"its own variables": {".mcp.json", files{
			".mcp.json": `{"a": {"command": "x", "args": ["--in=${REGION}", "${REGION:-us}", "${KEY}", "${DIRS}", "${OTHER}"],
				"env": {"REGION": "eu", "KEY": "${SHOP_KEY}", "DIRS": "${DIRS}:/a"}}}`,
		}, `[servers.a];command = ["x", "--in=eu", "${REGION:-us}", "${SHOP_KEY}", "${DIRS}", "${OTHER}"];` +
			`[servers.a.env];DIRS = "${DIRS}:/a";KEY = "${SHOP_KEY}";REGION = "eu";`},
		"Claude Code's scopes": {"~/.claude.json", files{
			"~/.claude.json": `{"mcpServers": {"a": {"command": "user"}, "b": {"command": "x"}}, "projects": {"ROOT": {"mcpServers": {"a": {"command": "local"}}, "disabledMcpServers": ["b"]}}}`,
		}, `[servers.a];command = ["local"];`},
		"VS Code": {".vscode/mcp.json", files{
			".vscode/mcp.json": `{"servers": {"a": {"command": "~/bin/x", "args": ["ROOT/data", "--in=ROOT", "ROOT2", "${workspaceFolderBasename}"], "cwd": "${workspaceFolder}/svc",
				"envFile": "${workspaceFolder}/.env", "env": {"NAME": "${workspaceFolderBasename}", "MODE": "own", "DB": "ROOT/a.db"}}}}`,
			".env": "TOKEN=hunter2\nMODE=file\n", "../my-shop2/a": "",
		}, `[servers.a];command = ["${HOME}/bin/x", "${workspace}/data", "--in=${workspace}", "ROOT2", "my-shop"];cwd = "svc";env_file = ".env";` +
			`[servers.a.env];DB = "${workspace}/a.db";MODE = "own";NAME = "my-shop";TOKEN = "${TOKEN}";`},
		"Gemini CLI": {".gemini/settings.json", files{
			".gemini/settings.json": `{"mcp": {"excluded": ["b"]}, "mcpServers": {"b": {"command": "x"}, "c": {"command": "x"},
				"a": {"command": "x", "cwd": "./svc", "timeout": 500, "env": {"K": "$MY_KEY"}, "includeTools": ["get", "put"], "excludeTools": ["put"]},
				"r": {"httpUrl": "https://r.test/mcp"}}}`,
			"~/.gemini/mcp-server-enablement.json": `{"c": {"enabled": false}}`,
		}, `[servers.a];command = ["x"];cwd = "svc";timeout_ms = 500;include_tools = ["get", "put"];exclude_tools = ["put"];[servers.a.env];K = "${MY_KEY}";` +
			`[servers.r];url = "https://r.test/mcp";`},
		"Gemini CLI's allowed": {"settings.json", files{"settings.json": `{"mcp": {"allowed": ["a"]}, "mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}}`}, `[servers.a];command = ["x"];`},
		"Windsurf":             {"m.json", files{"m.json": `{"mcpServers": {"a": {"serverUrl": "https://r.test/", "disabledTools": ["put"]}}}`}, `[servers.a];url = "https://r.test/";exclude_tools = ["put"];`},
		"Codex": {".codex/config.toml", files{".codex/config.toml": `model = "m"
			[mcp_servers.a]
			command = "x"
			args = ["-v"]
			env_vars = ["PASSED"]
			tool_timeout_sec = 1.5
			disabled_tools = ["put"]
			[mcp_servers.b]
			command = "x"
			enabled = false
			[mcp_servers.c]
			command = "x"
			enabled_tools = []
			[mcp_servers.r]
			url = "https://r.test/"
			bearer_token_env_var = "R_TOKEN"
			env_http_headers = { X-Org = "ORG" }`,
		}, `[servers.a];command = ["x", "-v"];timeout_ms = 1500;exclude_tools = ["put"];[servers.a.env];PASSED = "${PASSED:-}";` +
			`[servers.r];url = "https://r.test/";[servers.r.headers];Authorization = "Bearer ${R_TOKEN}";X-Org = "${ORG}";`},
		"opencode": {"opencode.json", files{"opencode.json": `{"tools": {"c*": false, "a_put": false, "d_*": false, "d_get": true}, "mcp": {
			"a": {"type": "local", "command": ["x", "-v"], "environment": {"K": "{env:MY_KEY}"}},
			"b": {"type": "local", "command": ["x"], "enabled": false}, "c": {"type": "local", "command": ["x"]},
			"d": {"type": "remote", "url": "https://r.test/", "headers": {"Authorization": "Bearer {env:T}"}}}}`,
		}, `[servers.a];command = ["x", "-v"];exclude_tools = ["put"];[servers.a.env];K = "${MY_KEY}";` +
			`[servers.d];url = "https://r.test/";include_tools = ["get"];[servers.d.headers];Authorization = "Bearer ${T}";`},
		"Zed": {".zed/settings.json", files{".zed/settings.json": `{"context_servers": {"a": {"command": "x", "args": ["-v"], "timeout": 120},
			"b": {"command": {"path": "y", "args": ["-v"], "env": {"N": "1"}}}, "c": {"command": "x", "enabled": false}, "extension": {"settings": {}}}}`,
		}, `[servers.a];command = ["x", "-v"];timeout_ms = 120000;[servers.b];command = ["y", "-v"];[servers.b.env];N = "1";`},
	} {
		t.Run(name, func(t *testing.T) {
			im, root := imported(t, c.path, c.files)
			var got string
			for _, s := range im.Servers {
				got += strings.ReplaceAll(strings.ReplaceAll(s.TOML, "\n", ";"), filepath.ToSlash(root), "ROOT")
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s\nnotes: %q", diff, im.Notes)
			}
		})
	}
}

func TestEachServerGetsItsOwnName(t *testing.T) {
	long := strings.Repeat("n", 39)
	originals := []string{long + "1", long + "2", "a b", "a.b", "a-b", "日本", "中国"}
	var entries []string
	for _, name := range originals {
		entries = append(entries, `"`+name+`": {"command": "x"}`)
	}
	im, _ := imported(t, "m.json", map[string]string{"m.json": `{"mcpServers": {` + strings.Join(entries, ",") + `}}`})
	names := map[string]string{}
	for _, s := range im.Servers {
		names[s.Name] = s.Original
	}
	if len(names) != len(originals) || names["a-b"] != "a-b" {
		t.Errorf("the names are %q; notes: %q", names, im.Notes)
	}
}

func TestAnEnvFileGivesValuesAsPeopleWriteThem(t *testing.T) {
	vars := &launch.Vars{Workspace: t.TempDir(), File: ".env"}
	content := "\ufeff# a comment\r\nexport A=plain # why\r\nB = \"two\\nlines\"\r\n\r\nC='a # b'\r\nD=a#b\r\nE=\r\nF=\"x\r\ny\"\r\n"
	testenv.OK(t, os.WriteFile(filepath.Join(vars.Workspace, ".env"), []byte(content), 0o600))
	t.Setenv("A", "host")
	got, err := vars.All([]string{"${A}", "${env:A}", "${B}", "${C}", "${D}", "${E}", "${F}"})
	testenv.OK(t, err)
	if diff := cmp.Diff([]string{"plain", "host", "two\nlines", "a # b", "a", "", "x\ny"}, got); diff != "" {
		t.Error(diff)
	}
	if got := vars.Redact("it is plain"); got != "it is ${A}" {
		t.Errorf("a value from the file reached a log: %s", got)
	}
}
