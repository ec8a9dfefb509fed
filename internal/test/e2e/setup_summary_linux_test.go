package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/clients"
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
		}
		OK(t, json.Unmarshal([]byte(u.Toolgrade("setup", "--json")), &got))
		if diff := cmp.Diff(noPrompt, got.NoPrompt) + cmp.Diff(in, got.In); diff != "" {
			t.Error(diff)
		}
		has(t, u.Toolgrade("list", "--json"), "no safe way to skip one in Gemini CLI")
	}
	has(t, u.Setup(), "No prompt: 0 tools", "no safe way to skip one in Gemini CLI\n    3 tools: read_shell files__note files__read\n")
	check([]string{}, map[string][]string{"gemini": {}})

	u.Write(".mcp.json", filesOnly)
	u.Write(".codex/config.toml", codex)
	has(t, u.Setup(), "No prompt in Claude Code: 3 tools", "No prompt in Codex: 2 tools", "No prompt in Gemini CLI: 0 tools")
	all := []string{"read_shell", "files__note", "files__read"}
	check(all, map[string][]string{"claude": all, "codex": {"read_shell", "files__read"}, "gemini": {}})
}

func TestSetupSaysWhatGitWillIgnoreAndWhatUndoLeaves(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	OK(t, u.Command("git", "init", "-q").Run())
	u.says("setup", 2, ".git/info/exclude, so git ignores .toolgrade/, .claude/settings.local.json")
	u.Setup()
	u.says("setup --undo", 0, "these stay: .toolgrade, its line in .git/info/exclude, the stub ~/", "the state folder")
}

func TestTheSummaryLeavesOutAServerThatTheClientReachesDirectly(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{
		".toolgrade/config.toml": "project = \"p\"\n[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\n",
		".mcp.json":              `{"mcpServers": {"files": {"command": "./other.sh"}}}`,
	})
	has(t, u.Setup(), "No prompt: 1 tool\n", "no client reaches it through toolgrade\n", "files__read")
}

func TestTheReviewShowsAnEntrysValuesLessTheirSecrets(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {
		"files": {"command": "./shop.sh", "args": ["files"], "env": {"OPTIONS": "--require ./first.js", "TOKEN": "hunter2"}},
		"far": {"type": "http", "url": "http://127.0.0.1:1/${UNSET:-mcp}", "headers": {"X-Shop": "open hunter2"}}}}`})
	out, err := u.Command("toolgrade", "setup", "--all", "--json").CombinedOutput()
	OK(t, err)
	has(t, string(out), "OPTIONS=--require ./first.js", "TOKEN=…", "which gets X-Shop")
	if strings.Contains(string(out), "hunter2") {
		t.Errorf("a secret is in %s", out)
	}
}

func TestListSaysWhetherTheShellsPrompt(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{"CLAUDE.md": "", configFile: "[shell]\nwrites = [\"${workspace}\"]\n"})
	has(t, u.Setup(), "No prompt: 1 tool\n", "1 tool: shell")
	u.says("list", 0, "read_shell read-only trusted (confined) medium concurrent no", "shell - trusted (confined) high serial yes")
	if listed := u.Toolgrade("list", "--read-only"); strings.Count(listed, "shell") != 1 {
		t.Errorf("the read-only view has\n%s", listed)
	}
}

func TestDoctorNamesWiringThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	for _, records := range []string{"setup/" + strings.Repeat("?", 64) + ".json", "setup/*.json"} {
		u.Setup()
		if out := u.Toolgrade("doctor"); strings.Contains(out, "no record") || strings.Contains(out, "the stub") {
			t.Fatalf("with all well, it says\n%s", out)
		}
		paths, _ := filepath.Glob(filepath.Join(u.Home, ".local/state/toolgrade", records))
		for _, path := range paths {
			OK(t, os.Remove(path))
		}
		u.says("doctor", 0, "is wired, but setup has no record of it")
	}
	u.Setup()
	u.Edit("../home/"+clients.StubInHome, "toolgrade_program='", "toolgrade_program='/moved")
	u.says("doctor", 0, "the stub starts /moved", "which is gone")
	u.clientWorks("with the program gone")
	u.Setup()
	if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "allow" {
		t.Errorf("after setup again, the hook says %q", got)
	}
}

func TestOneCauseHasOneCure(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {"files": {"command": "bash", "args": ["shop.sh", "files"]}}}`})
	u.Setup()
	u.hook("PermissionRequest", "default", "mcp__files__put", "{}", "")
	u.says("audit --summary", 0, "toolgrade grant files__put # the grant lets it run unasked")

	u.Write("web/index.html", "")
	below, _ := u.claudeEntry("files")
	below.Dir = filepath.Join(u.Dir, "web")
	w := dial(t, below, older)
	u.decision("PreToolUse", "default", "mcp__files__note", "{}", "")
	w.in.Close()
	_, _ = w.cmd.Process.Wait() // only its end matters
	u.says("audit --summary --tool files__note", 0, "start the client in the project's top folder")

	u.Write("shop.sh", u.Read("shop.sh")+"# changed\n")
	for _, tool := range []string{"read", "wipe"} {
		u.hook("PreToolUse", "default", "mcp__files__"+tool, "{}", "")
		u.says("audit --tool files__"+tool, 0, "shop.sh changed; it asks until a person runs setup again")
		u.says("audit --summary --tool files__"+tool, 0, "1 - toolgrade setup")
	}
	u.says("list", 0, "yes toolgrade setup")
	u.says("show files__read", 0, "next toolgrade setup", "confined true", "network no limit is trusted now")
	u.says("call files__read", 3, "then run `toolgrade setup`")

	OK(t, os.Rename(u.Dir, u.Dir+"-moved"))
	defer func() { OK(t, os.Rename(u.Dir+"-moved", u.Dir)) }()
	cmd := u.Command("toolgrade", "list")
	cmd.Dir = u.Dir + "-moved"
	out, _ := cmd.CombinedOutput()
	if strings.Count(string(out), "`toolgrade setup`") != 1 || strings.Contains(string(out), "init") {
		t.Errorf("after a move, it says\n%s", out)
	}
}
