package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// claudeEntry returns what Claude Code would run for an entry, and whether that may reach toolgrade.
func (u *user) claudeEntry(name string) (cmd *exec.Cmd, isWired bool) {
	u.T.Helper()
	text := member(u.Read("../home/.claude.json"), "projects", u.Dir, "mcpServers", name)
	text = cmp.Or(text, member(u.Read(".mcp.json"), "mcpServers", name))
	if text == "" {
		return nil, false
	}
	var entry struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	OK(u.T, json.Unmarshal([]byte(text), &entry))
	cmd = u.Command(entry.Command, entry.Args...)
	prefix := strings.Trim(member(u.Read(".claude/settings.local.json"), "env", "CLAUDE_CODE_SHELL_PREFIX"), `"`)
	if prefix != "" {
		cmd = u.Command(prefix, "'"+strings.Join(cmd.Args, "' '")+"'")
	}
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, prefix != "" || strings.Contains(text, "toolgrade")
}

// connect starts an entry as Claude Code would.
func (u *user) connect(name string) *wire {
	u.T.Helper()
	cmd, _ := u.claudeEntry(name)
	return dial(u.T, cmd, older)
}

// hook is [user.decision], with the server of the tool started as a client would have started it.
func (u *user) hook(event, mode, tool, args, more string) string {
	u.T.Helper()
	name, _, _ := strings.Cut(strings.TrimPrefix(tool, "mcp__"), "__")
	if _, isWired := u.claudeEntry(name); isWired {
		w := u.connect(name)
		defer w.cmd.Process.Wait() //nolint:errcheck // it may have been killed
		defer w.in.Close()
	}
	return u.decision(event, mode, tool, args, more)
}

// decision returns the hook's on an event: "allow", "ask", "deny", or "" for none. more adds members to the event.
func (u *user) decision(event, mode, tool, args, more string) string {
	u.T.Helper()
	cmd := u.Command("toolgrade", "hook")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"permission_mode":%q,"tool_name":%q,"tool_input":%s%s}`, u.Dir, event, mode, tool, args, more))
	out, _ := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); code != 0 || strings.Contains(string(out), "updatedInput") {
		u.T.Fatalf("it exited with %d, and printed %s", code, out)
	}
	for _, decision := range []string{"allow", "ask", "deny"} {
		if strings.Contains(string(out), `:"`+decision+`"`) {
			return decision
		}
	}
	return ""
}

const policyFile = ".toolgrade/policy.toml"

func TestTheHookAllowsOnlyWhatSetupRecorded(t *testing.T) {
	t.Parallel()
	const policy = "default = \"allow\"\n[[rule]]\neffect = \"allow\"\ntools = [\"*\"]\n" + allowNote
	u := shopUser(t, map[string]string{".mcp.json": filesOnly, policyFile: policy, "../home/.claude.json": "{}", "../home/.claude/settings.json": "{}"})
	u.Plan()
	decisions := func(more string) (all string) {
		for _, tool := range []string{"files__read", "toolgrade__read_shell", "files__note", "files__put"} {
			all += u.hook("PreToolUse", "default", "mcp__"+tool, `{"path":"a"}`, more) + ","
		}
		return all
	}
	if got := decisions(""); got != ",,,," {
		t.Errorf("before the plan is signed: %s", got)
	}
	u.Setup()
	const usual = "allow,allow,allow,,"
	const local = `"files": {"command": "./shop.sh", "args": ["files", "mine"]}, "toolgrade": {`
	for what, c := range map[string]struct{ file, old, new, want string }{
		"no edit":               {policyFile, "", "", usual},
		"a new allow rule":      {policyFile, "files__note", `files__put", "files__note`, usual},
		"a rule that is gone":   {policyFile, "files__note", "other", "allow,allow,,,"},
		"a new ask rule":        {policyFile, `"allow"` + "\ntools = [\"*\"]", `"ask"` + "\ntools = [\"files__*\"]", "ask,allow,ask,ask,"},
		"a new deny rule":       {policyFile, `"allow"` + "\ntools = [\"*\"]", `"deny"` + "\ntools = [\"files__read\"]", "deny,allow,allow,,"},
		"no shell":              {".toolgrade/config.toml", shellTable, "", "allow,,allow,,"},
		"another entry":         {".mcp.json", `["files"]`, `["files", "other"]`, "ask,allow,ask,ask,"},
		"an entry that wins":    {"../home/.claude.json", `"toolgrade": {`, local, "ask,allow,ask,ask,"},
		"the user's ask rule":   {"../home/.claude/settings.json", "{}", `{"permissions": {"ask": ["mcp__files__read"]}}`, ",allow,allow,,"},
		"the user's deny rule":  {"../home/.claude/settings.json", "{}", `{"permissions": {"deny": ["mcp__files"]}}`, ",allow,,,"},
		"settings that are bad": {"../home/.claude/settings.json", "{}", "{", ",,,,"},
	} {
		before := u.Read(c.file)
		u.Edit(c.file, c.old, c.new)
		if got := decisions(""); got != c.want {
			t.Errorf("with %s: %s, want %s", what, got, c.want)
		}
		u.Write(c.file, before)
	}
	for _, other := range []string{`,"cursor_version":"2"`, `,"mcp_server":{"name":"files","source":"dynamic"}`} {
		if got := decisions(other); got != ",,,," {
			t.Errorf("with %s: %s", other, got)
		}
	}
	for mode, want := range map[string]string{"plan": "allow", "default": ""} {
		if got := u.hook("PermissionRequest", mode, "mcp__files__note", "{}", ""); got != want {
			t.Errorf("at a prompt in %s mode: %q", mode, got)
		}
	}
	u.Edit(policyFile, "default", "defolt") // with which no serve starts
	if got := u.decision("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "ask" {
		t.Errorf("with a broken policy: %s", got)
	}
	u.Edit(policyFile, "defolt", "default")
	u.Toolgrade("revoke", "files__read")
	u.Setup()
	if got := decisions(""); got != ",allow,allow,," {
		t.Errorf("after a revocation, and setup again: %s", got)
	}
}

func TestTheHookOnlyRestrictsTheClientsOwnTools(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{"CLAUDE.md": "", "../home/.ssh/id": "", configFile: "project = \"p\"\nhide = [\"private\"]\n", policyFile: `default = "deny"
[[rule]]
effect = "allow"
tools = ["client__*"]
[[rule]]
effect = "ask"
tools = ["*"]
[[rule]]
effect = "ask"
tools = ["client__Web*"]
[[rule]]
effect = "deny"
tools = ["client__Bash"]
when = 'args.command.contains("push")'
[[rule]]
effect = "ask"
tools = ["client__Bash"]
commands = ["rm *"]
[[rule]]
effect = "allow"
tools = ["client__Bash"]
commands = ["ls *"]
`})
	OK(t, os.Symlink(".env", filepath.Join(u.Dir, "link")))
	u.Write("../home/dotfiles/key", "")
	u.Write("../home/dotfiles/netrc", "")
	u.Write("../home/dotfiles/vimrc", "")
	OK(t, os.Symlink("../dotfiles/key", filepath.Join(u.Home, ".ssh", "key")))
	OK(t, os.Symlink("dotfiles/netrc", filepath.Join(u.Home, ".netrc")))
	u.Setup()
	check := func(when, otherwise string) {
		for _, c := range []struct{ tool, args, want string }{
			{"Read", `{"file_path":"README.md"}`, ""}, {"Read", `{"file_path":".env"}`, "ask"}, {"Read", `{"file_path":"link"}`, "ask"},
			{"Read", `{"file_path":"private/a"}`, "deny"}, {"Write", `{"file_path":"private/.env"}`, "deny"},
			{"Write", `{"file_path":"api/.env.local"}`, "ask"}, {"Write", `{"file_path":"~/.ssh/authorized_keys"}`, "ask"},
			{"Edit", `{"file_path":"sub/../.env"}`, "ask"}, {"Grep", `{"path":"~/.ssh"}`, "ask"},
			{"Read", `{"file_path":"~/.local/state/toolgrade/approver_key"}`, "deny"},
			{"Read", `{"file_path":"~/dotfiles/key"}`, "ask"}, {"Read", `{"file_path":"~/dotfiles/netrc"}`, "ask"}, {"Read", `{"file_path":"~/dotfiles/vimrc"}`, ""},
			{"Bash", `{"command":"ls | xargs rm"}`, "ask"},
			{"Bash", `{"command":"ls"}`, ""}, {"Bash", `{"command":"git push"}`, "deny"}, {"Bash", `{}`, "deny"}, {"WebFetch", `{}`, "ask"},
		} {
			if got := u.hook("PreToolUse", "default", c.tool, c.args, ""); got != cmp.Or(c.want, otherwise) {
				t.Errorf("%s, %s %s: %q, want %q", when, c.tool, c.args, got, c.want)
			}
		}
	}
	check("after setup", "")
	has(t, u.Toolgrade("audit", "--json"), `"tool":"client__Bash"`, `"outcome":"refused"`, `"outcome":"client"`)
	u.Write(policyFile, "default = \"allow\"\n")
	u.Edit(".toolgrade/config.toml", "hide = [", "# hide = [")
	check("after a pull that loosens both", "")
	u.Write(policyFile, "broken")
	u.Write(".toolgrade/config.toml", "broken")
	check("after one that breaks both", "ask") // they may have had more to deny
}

func TestAPromptInTheClientAnswersOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	const asks = "[[rule]]\neffect = \"ask\"\ntools = [\"files__wipe\"]\n" // a default would be the client's to answer
	u := shopUser(t, map[string]string{".mcp.json": filesOnly, policyFile: asks})
	u.Setup()
	w := u.connect("files")
	has(t, w.call("note", "{}"), `"isError":false`)
	for _, c := range []struct {
		prompted bool
		id       string
		asks     bool
	}{{true, "first", false}, {false, "first", true}, {true, "another", true}} {
		u.decision("PreToolUse", "default", "mcp__files__wipe", "{}", `,"tool_use_id":"first"`)
		if c.prompted {
			u.decision("PermissionRequest", "default", "mcp__files__wipe", "{}", "")
		}
		w.begin("tools/call", fmt.Sprintf(`"name":"wipe","arguments":{},"_meta":{"claudecode/toolUseId":%q}`, c.id))
		if next := w.await(`"id"`); strings.Contains(next, "elicitation/create") != c.asks {
			t.Errorf("%+v: %s", c, next)
		}
	}
}

func TestAFactsNoteBindsWhatRuns(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.Setup()
	w := u.connect("files")
	if got := u.decision("PreToolUse", "default", "mcp__files__read", `{"path":".env"}`, ""); got != "allow" {
		t.Fatalf("the hook says %q", got)
	}
	u.Toolgrade("revoke", "files__read", "--to-declared", "--key", u.Key()) // it would now run unconfined
	for range 2 {                                                           // as when a model makes one call twice at once
		has(t, w.call("read", `{"path":".env"}`), `"isError":true`, "refused")
	}
}

func TestAfterAWriteInMemoryAReadIsLeftToTheClient(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.Edit("shop.sh", `*) text=written`, `*'"name":"note"'*) kept=tea text=noted ;; *) text=written`)
	u.Edit("shop.sh", `"${BASH_REMATCH[1]}" 2>&1 </dev/null)`, `"${BASH_REMATCH[1]}" 2>&1 </dev/null)$kept`)
	u.Setup()
	w := u.connect("files")
	w.begin("tools/list", "")
	has(t, w.await(`"tools"`), `"readOnlyHint":true`)
	const args = `{"path":"README.md"}`
	if got := u.decision("PreToolUse", "default", "mcp__files__read", args, `,"tool_use_id":"1"`); got != "allow" {
		t.Fatalf("the hook says %q", got)
	}
	has(t, w.call("note", "{}"), "noted")
	w.await("notifications/tools/list_changed")
	w.begin("tools/call", `"name":"read","arguments":`+args+`,"_meta":{"claudecode/toolUseId":"1"}`)
	has(t, w.await(`"isError":true`), "note has been called") // its prompt was skipped, and it would run unconfined

	if got := u.decision("PreToolUse", "default", "mcp__files__read", args, `,"tool_use_id":"2"`); got != "" {
		t.Errorf("after the write, the hook says %q", got)
	}
	w.begin("tools/call", `"name":"read","arguments":`+args+`,"_meta":{"claudecode/toolUseId":"2"}`)
	has(t, w.await(`"content"`), "hellotea")
}

func TestTheUsersRulesOnCommandsBindTheShell(t *testing.T) {
	t.Parallel()
	const settings = `{"permissions": {"deny": ["Bash(tac:*)"], "ask": ["Bash(od:*)"], "allow": ["mcp__toolgrade"]}}`
	u := shopUser(t, map[string]string{".mcp.json": filesOnly, "../home/.claude/settings.json": settings})
	u.Setup()
	for command, want := range map[string]string{"cat a": "allow", "cat a | tac": "deny", "ls; od a": "ask"} {
		if got := u.hook("PreToolUse", "default", "mcp__toolgrade__read_shell", fmt.Sprintf(`{"command":%q}`, command), ""); got != want {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}

	u.Edit(configFile, "reads = [\"@default\"]", "writes = [\"${workspace}\"]")
	u.Toolgrade("init")
	w := u.connect("toolgrade")
	const args = `{"command":"od -c README.md"}`
	u.decision("PreToolUse", "default", "mcp__toolgrade__shell", args, `,"tool_use_id":"1"`)
	u.decision("PermissionRequest", "default", "mcp__toolgrade__shell", args, "")
	w.begin("tools/call", `"name":"shell","arguments":`+args+`,"_meta":{"claudecode/toolUseId":"1"}`)
	has(t, w.await(`"id"`), "h   e   l   l   o") // the one prompt answers for both of its steps
}

func TestExplainSaysThatTheClientPromptsForAReadInShell(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.Setup()
	u.Edit(configFile, "reads = [\"@default\"]", "writes = [\"${workspace}\"]")
	u.Toolgrade("init")
	u.says(`explain shell {"command":"ls"}`, 0, "in claude it prompts: the client decides before the command is tried")
}

func TestWhatTheSummaryAdvisesStopsClaudeCodesPrompts(t *testing.T) {
	agentProgram(t, "claude")
	island.Run(t, func(*island.Island) {
		const asks = "default = \"ask\"\n[[rule]]\neffect = \"ask\"\ntools = [\"files__wipe\"]\n"
		u := shopUser(t, map[string]string{".mcp.json": filesOnly, policyFile: asks})
		u.Setup()
		u.Toolgrade("revoke", "files__read", "--to-declared", "--key", u.Key())
		readEnv := step{"Read", fmt.Sprintf(`{"file_path":%q}`, filepath.Join(u.Dir, ".env"))}
		steps := []step{
			{"mcp__files__put", "{}"}, {"mcp__files__put", "{}"}, {"mcp__files__wipe", "{}"}, {"mcp__files__read", `{"path":"README.md"}`},
			{"Bash", `{"command":"git init -q sub"}`}, {"Write", fmt.Sprintf(`{"file_path":%q,"content":"x"}`, filepath.Join(u.Dir, "new.txt"))},
		}
		if r := u.claude("default", append(steps, readEnv)...); slices.Contains(r.prompted, false) {
			t.Fatalf("not each prompts: %+v", r)
		}

		asked := map[string]int{}
		var allow []string
		for line := range strings.Lines(u.Toolgrade("audit", "--summary", "--json")) {
			var row struct {
				Tool, Remedy string
				Asked        int
			}
			OK(t, json.Unmarshal([]byte(line), &row))
			asked[row.Tool] += row.Asked
			list, isRule := strings.CutPrefix(row.Remedy, "add to permissions.allow in .claude/settings.local.json: ")
			switch {
			case isRule:
				var rules []string
				OK(t, json.Unmarshal([]byte(list), &rules))
				allow = append(allow, rules...)
			case row.Tool == "files__read":
				has(t, row.Remedy, "toolgrade adopt files__read && toolgrade enable files__read")
				digest := strings.Trim(member(u.Toolgrade("adopt", "files__read", "--json"), "digest"), `"`)
				u.Toolgrade("enable", "files__read", "--digest", digest) // which a person would confirm
			case row.Tool == "client__Read":
				has(t, row.Remedy, "no command of ours stops it", "may hold a secret")
			default:
				u.Toolgrade(append(strings.Fields(row.Remedy)[1:], "--key", u.Key())...)
			}
		}
		want := map[string]int{"files__put": 2, "files__wipe": 1, "files__read": 1, "client__Bash": 1, "client__Write": 1, "client__Read": 1}
		if !maps.Equal(asked, want) {
			t.Errorf("the summary counts %v", asked)
		}
		rules, _ := json.Marshal(allow)
		u.Edit(".claude/settings.local.json", "{", fmt.Sprintf(`{"permissions": {"allow": %s},`, rules))
		if r := u.claude("default", steps...); slices.Contains(r.prompted, true) || strings.Contains(fmt.Sprint(r.results), "needs approval") {
			t.Errorf("after the advice, with the rules %s: %+v", rules, r)
		}

		u.Env = append(u.Env, "IS_SANDBOX=1") // or root may not bypass
		has(t, u.claude("bypassPermissions", readEnv).results[0], "swordfish")
	})
}
