package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheSummaryIsTrueOfEachClient(t *testing.T) {
	t.Parallel()
	const codex = "[mcp_servers.files]\ncommand = \"./shop.sh\"\nargs = [\"files\"]\n"
	u := shopUser(t, map[string]string{".gemini/settings.json": filesOnly, policyFile: allowNote})
	check := func(noPrompt []string, in map[string][]string) {
		t.Helper()
		var got struct {
			NoPrompt []string            `json:"no_prompt"`
			In       map[string][]string `json:"no_prompt_in"`
			Notes    []string
		}
		OK(t, json.Unmarshal([]byte(u.toolgrade("setup", "--json")), &got))
		if diff := cmp.Diff(noPrompt, got.NoPrompt) + cmp.Diff(in, got.In); diff != "" {
			t.Error(diff)
		}
		has(t, strings.Join(got.Notes, "\n"), "Gemini CLI has no safe way to skip a prompt")
	}
	has(t, u.setup(), "No prompt: 0 tools", "no safe way to skip one in Gemini CLI\n    read_shell files__read\n")
	check([]string{}, map[string][]string{"gemini": {}})

	u.write(".mcp.json", filesOnly)
	u.write(".codex/config.toml", codex)
	has(t, u.setup(), "No prompt in Claude Code: 3 tools", "No prompt in Codex: 2 tools", "No prompt in Gemini CLI: 0 tools")
	all := []string{"read_shell", "files__note", "files__read"}
	check(all, map[string][]string{"claude": all, "codex": {"read_shell", "files__read"}, "gemini": {}})
}

func TestTheSummaryLeavesOutAServerThatTheClientReachesDirectly(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{
		".toolgrade/config.toml": "project = \"p\"\n[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\n",
		".mcp.json":              `{"mcpServers": {"files": {"command": "./other.sh"}}}`,
	})
	has(t, u.setup(), "No prompt: 1 tool\n", "no client's entry reaches it through toolgrade\n    files__read\n")
}

func TestTheReviewShowsAnEntrysValuesLessTheirSecrets(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {
		"files": {"command": "./shop.sh", "args": ["files"], "env": {"OPTIONS": "--require ./first.js", "TOKEN": "hunter2"}},
		"far": {"url": "${UNSET}", "headers": {"X-Shop": "open hunter2"}}}}`})
	out, err := u.command("toolgrade", "setup", "--digest", u.plan()).CombinedOutput()
	OK(t, err)
	beforeStart, review, _ := strings.Cut(string(out), "Review of the workspace")
	has(t, beforeStart, "OPTIONS=--require ./first.js", "TOKEN=…", "FAR_X_SHOP=…")
	has(t, review, "with OPTIONS=--require ./first.js", "with TOKEN=…")
	if strings.Contains(string(out), "hunter2") {
		t.Errorf("a secret is in %s", out)
	}
}
