//go:build linux || darwin

package hook

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

const testPolicy = `default = "allow"
[[rule]]
effect = "deny"
tools = ["client__Bash"]
when = 'args.command.contains("push")'
[[rule]]
effect = "deny"
tools = ["client__WebFetch", "my.db__drop", "claude_ai_Mail__send"]
[[rule]]
effect = "ask"
tools = ["my.db__put", "wipe"]
[[rule]]
effect = "allow"
tools = ["note"]
`

// A project has been set up, in a home of its own.
type project struct {
	t *testing.T
	workspace.Places
}

func newProject(t *testing.T) project {
	tmp := t.TempDir()
	t.Setenv("HOME", filepath.Join(tmp, "home"))
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	OK(t, os.Mkdir(filepath.Join(tmp, "project"), 0o755))
	places, err := workspace.Locate(filepath.Join(tmp, "project"), filepath.Join(tmp, "state"))
	OK(t, err)
	p := project{t, places}
	p.write(workspace.File, "project = \"p\"\n")
	p.write(workspace.PolicyFile, testPolicy)
	for _, name := range strings.Fields(`.env .env.example README.md api/.env api/main.go tls/server.key private/diary
		secrets/db config/credentials.json ../home/.ssh/id ../home/.claude/projects/main/memory/a.md`) {
		p.write(name, "PASSWORD=in "+name)
	}
	OK(t, clients.Record{Policy: testPolicy, Hide: []string{"private"}}.Save(places))
	return p
}

func (p project) write(name, text string) { WriteText(p.t, filepath.Join(p.Root, name), text) }

func (p project) run(input string) string {
	output, _ := Hook{Project: p.Root, Home: p.State.Dir()}.Run(p.t.Context(), []byte(input))
	return string(output)
}

// expect checks the decision on a call. more adds members to the event.
func (p project) expect(want Effect, tool, args, more string) {
	p.t.Helper()
	output := p.run(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_name":%q,"tool_input":%s%s}`, p.Root, tool, args, more))
	if got := rawjson.Unquote(rawjson.Field([]byte(output), "hookSpecificOutput", "permissionDecision")); got != string(want) {
		p.t.Errorf("%s %.200s%s: %q, want %q", tool, args, more, output, want)
	}
}

func (p project) log() string {
	data, _ := os.ReadFile(p.State.Audit())
	return string(data)
}

func TestACommandThatNamesASecretAsks(t *testing.T) {
	p := newProject(t)
	for want, commands := range map[Effect][]string{
		Ask: {
			"cat .env", `cat ".e"'nv'`, "cat < .env", "echo A=1 >> .env", "echo > api/.env.local", "source ./.env", "cat .en*", "cat */.env",
			"cat tls/*", "cd tls && cat server.key", "(cd tls); cat .env", "cd tls; cd -; cat .env", "cat ~/.ssh/id", `cat "$HOME"/.ssh/id`,
			"cd; ls .ssh", "node --env-file=.env a.js", "curl -d@.env x", "docker run -v .env:/e x", `echo "$(cat .env)"`, "diff <(cat .env) x",
			"f=.env; cat $f", "for f in README.md .env; do cat $f; done", `bash -lc 'cat .env'`, "grep KEY .env", "grep -e KEY .env",
			"cat $(pwd)/.env", "cat .{env,x}", "cat .env (((", "grep -r x secrets/", "cp k ~/.ssh/authorized_keys", "git checkout private",
		},
		Deny: {"cat private/diary", "cd private", "cat priv*/d*", "cat " + p.State.Dir() + "/approver_key"},
		Leave: {
			"cat .env.example", `git commit -m "ignore .env"`, "git commit -m .env", "echo .env >> .gitignore", "grep -r foo .", "ls -a", "ls -d .* */*",
			"grep -n .env .gitignore", "find . -name .env", "rsync -a --exclude .env . x", "tar c --exclude=.env .", "jq .api.key a.json",
			"git config user.key x", "cat <<EOF > notes.md\n.env\nEOF", "cd tls && cat .env", "git check-ignore .env", "go test ./... 2>&1", "cat '.en*'",
		},
	} {
		for _, command := range commands {
			p.expect(want, "Bash", fmt.Sprintf(`{"command":%q}`, command), "")
		}
	}
	const bypass = `,"permission_mode":"bypassPermissions"`
	p.expect(Leave, "Bash", `{"command":"cat .env"}`, bypass)
	p.expect(Deny, "Bash", `{"command":"cat .env private/diary"}`, bypass)
	p.expect(Ask, "Monitor", `{"command":"tail -f .env"}`, "")
}

func TestAFileToolAsksBeforeASecret(t *testing.T) {
	p := newProject(t)
	p.expect(Ask, "NotebookEdit", `{"notebook_path":"secrets/a.ipynb"}`, "")
	p.expect(Leave, "Read", `{"file_path":".env.example"}`, "")
	p.expect(Leave, "Read", `{"file_path":"~/.claude/projects/main/memory/a.md"}`, fmt.Sprintf(`,"transcript_path":"%s/.claude/projects/worktree/s.jsonl"`, os.Getenv("HOME")))
	for glob, want := range map[string]Effect{"**/.env*": Ask, "**/*.{go,key}": Ask, "**/*": Leave, "**/*.json": Leave, "*.pem": Leave, "private/**": Deny} {
		p.expect(want, "Glob", fmt.Sprintf(`{"pattern":%q}`, glob), "")
	}
	for args, want := range map[string]Effect{
		`"pattern":"in api"`: Ask, `"pattern":"IN API","-i":true`: Ask, `"pattern":"IN API"`: Leave, `"pattern":"in README"`: Leave,
		`"pattern":"diary"`: Deny, `"pattern":"PASS","glob":"*.go"`: Leave, `"pattern":"PASS","type":"go"`: Leave, `"pattern":"PASS","glob":"*.md,*.json"`: Ask,
		`"pattern":"none","glob":".env"`: Ask, `"pattern":"in api","output_mode":"count"`: Leave, `"pattern":"(?<=x)","path":"api"`: Ask,
		`"pattern":"in api","glob":"!.env"`: Leave,
	} {
		p.expect(want, "Grep", `{"output_mode":"content",`+args+`}`, "")
	}
	OK(t, exec.Command(Program(t, "git"), "init", "-q", p.Root).Run())
	p.write(".gitignore", "api/\n")
	p.expect(Leave, "Grep", `{"output_mode":"content","pattern":"in api"}`, "")
	p.expect(Ask, "Grep", `{"output_mode":"content","pattern":"in api","glob":"*"}`, "")
	p.expect(Ask, "Grep", `{"output_mode":"content","pattern":"in api","path":"api"}`, "")
}

func TestOddInputChangesNoAnswer(t *testing.T) {
	Sequential(t)
	p := newProject(t)
	odd := []string{`"\ud83d"`, "\"\xff\"", `1,"x":2`, "1e99999999"}
	if !testing.Short() {
		odd = append(odd, `"`+strings.Repeat("a", 33<<20)+`"`)
	}
	deep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)
	for _, value := range append(odd, deep) {
		p.expect(Deny, "WebFetch", `{"x":`+value+`}`, "")
		p.expect(Deny, "Bash", `{"x":`+value+`,"command":"git push"}`, "")
		p.expect(Deny, "Write", `{"x":`+value+`,"file_path":"private/a"}`, "")
		p.expect(Leave, "Write", `{"x":`+value+`,"file_path":"a"}`, "")
	}
	if got, want := strings.Count(p.log(), "\n"), 4*(len(odd)+1); got != want {
		t.Errorf("the log has %d lines, want %d", got, want)
	}
	p.expect(Leave, "Bash", `{"command":"echo \ud83d"}`, "")
	p.expect(Deny, "Bash", `{"command":"ls","command":"git push"}`, "")
	p.expect(Deny, "Read", `{}`, `,"tool_name":"WebFetch"`)
	p.expect(Ask, "Read", `{"file_path":"private/di`, "")
	for _, input := range []string{"", "[]", `{"hook_event_name":"PreToolUse","tool_na`} {
		if got := p.run(input); !strings.Contains(got, `"ask"`) {
			t.Errorf("%q: %q", input, got)
		}
	}
}

func TestDamagedStateDeniesOrAsks(t *testing.T) {
	const start = `{"hook_event_name":"SessionStart"}`
	garble := func(file string) error { return os.WriteFile(file, []byte("{{"), 0o600) }
	for name, c := range map[string]struct {
		spoil              func(project) error
		hidden, read, task Effect
		greeting           string
	}{
		"nothing":           {func(project) error { return nil }, Deny, Leave, Leave, ""},
		"the record":        {func(p project) error { return garble(p.State.Setup(p.Root)) }, Ask, Ask, Ask, "asks before"},
		"the policy":        {func(p project) error { return garble(filepath.Join(p.Root, workspace.PolicyFile)) }, Deny, Ask, Ask, "policy.toml"},
		"the operator's":    {func(p project) error { return garble(p.State.OperatorPolicy()) }, Deny, Ask, Ask, "policy.toml"},
		"the config":        {func(p project) error { return garble(filepath.Join(p.Root, workspace.File)) }, Deny, Ask, Leave, "config.toml"},
		"no .toolgrade":     {func(p project) error { return os.RemoveAll(filepath.Join(p.Root, ".toolgrade")) }, Deny, Leave, Leave, ""},
		"no session or log": {func(p project) error { return cmp.Or(garble(p.State.Sessions()), os.Mkdir(p.State.Audit(), 0o700)) }, Deny, Leave, Leave, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			OK(t, c.spoil(p))
			p.expect(Deny, "WebFetch", "{}", "")
			p.expect(c.hidden, "Read", `{"file_path":"private/diary"}`, "")
			p.expect(c.read, "Read", `{"file_path":"README.md"}`, "")
			p.expect(c.task, "Agent", "{}", "")
			p.expect(Leave, "TaskCreate", "{}", "")
			if got := p.run(start); !strings.Contains(got, c.greeting) || (got == "") != (c.greeting == "") {
				t.Errorf("at the start it says %q", got)
			}
		})
	}
	p := newProject(t)
	if got, _ := (Hook{Project: p.Root, Home: p.Root}).Run(t.Context(), []byte(`{"tool_name":"WebFetch"}`)); !strings.Contains(string(got), `"ask"`) {
		t.Errorf("with a state folder that can't be used it says %q", got)
	}
	OK(t, os.Remove(p.State.Setup(p.Root)))
	p.expect(Leave, "WebFetch", "{}", "")
	if got := p.run(start); !strings.Contains(got, "systemMessage") || !strings.Contains(got, "--undo") {
		t.Errorf("with no record it says %q", got)
	}
}

func TestTheUserHearsThatTheirPrefixIsOverridden(t *testing.T) {
	p := newProject(t)
	p.write(".claude/settings.local.json", `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/our/stub"}}`)
	for theirs, want := range map[string]bool{"{}": false, `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/their/logger"}}`: true} {
		p.write("../home/.claude/settings.json", theirs)
		output, _ := Hook{Project: p.Root, Home: p.State.Dir(), Prefix: "/our/stub"}.Run(t.Context(), []byte(`{"hook_event_name":"SessionStart"}`))
		if strings.Contains(string(output), "/their/logger") != want || (output != nil) != want {
			t.Errorf("with %s it says %q", theirs, output)
		}
	}
}

func TestAToolThatNoServeHasIsOnlyRestricted(t *testing.T) {
	p := newProject(t)
	labels := func() (all gate.Labels) {
		session := clientrun.Join(p.State)
		defer session.Close()
		for use := range session.Load().Uses() {
			all = gate.Labels{Private: all.Private || use.Labels.Private, Untrusted: all.Untrusted || use.Labels.Untrusted, Sends: all.Sends || use.Labels.Sends}
		}
		return all
	}
	p.expect(Leave, "TaskCreate", "{}", "")
	if got := labels(); got != (gate.Labels{}) {
		t.Errorf("TaskCreate gave %+v", got)
	}
	const db = `,"mcp_server":{"name":"my.db","source":"plugin"}`
	p.expect(Leave, "mcp__my_db__get", "{}", db)
	if got := labels(); got != everyLabel || !strings.Contains(p.log(), `"tool":"my.db__get"`) {
		t.Errorf("a plugin's tool gave %+v, and the log %s", got, p.log())
	}
	p.expect(Deny, "mcp__my_db__drop", "{}", db)
	p.expect(Ask, "mcp__my_db__put", "{}", db)
	p.expect(Deny, "mcp__claude_ai_Mail__send", "{}", `,"mcp_server":{"name":"claude.ai Mail"}`)
	p.expect(Deny, "mcp__claude_ai_Mail__send", "{}", "")
}

// grantsOf are grants for one tool.
type grantsOf string

func (g grantsOf) Granted(c contract.ToolContract, _ gate.Request) bool { return c.Name() == string(g) }

func TestTheDeskAnswersOnlyForItsOwnEntry(t *testing.T) {
	p := newProject(t)
	present, err := presentPolicy(p.Places)
	OK(t, err)
	var tools []contract.Tool
	for _, name := range []string{"note", "put", "wipe", "granted"} {
		c, err := contract.New(contract.Spec{Name: name})
		OK(t, err)
		tools = append(tools, contract.Bind(c, nil))
	}
	d, err := dispatch.New(dispatch.Config{Gate: present, Tools: tools})
	OK(t, err)
	desk, err := OpenDesk(Served{Places: p.Places, Project: p.Root, Dispatcher: d, Policy: present, Grants: grantsOf("granted"), Entry: "a__b", Scope: "local"})
	OK(t, err)
	for tool, want := range map[string]Effect{"note": Allow, "granted": Allow, "put": Leave, "wipe": Ask, "unknown": Leave} {
		p.expect(want, "mcp__a__b__"+tool, "{}", `,"mcp_server":{"name":"a__b","source":"local"}`)
		p.expect(want, "mcp__a__b__"+tool, "{}", "")
	}
	p.expect(Leave, "mcp__a__b__note", "{}", `,"mcp_server":{"name":"a__b","source":"project"}`)
	p.expect(Leave, "mcp__a__b__note", "{}", `,"mcp_server":{"name":"a._b","source":"local"}`)

	// A prompt answers once, and only for the arguments that it showed.
	approves := func(args string) bool {
		view, err := desk.View(t.Context(), d, dispatch.Call{Name: "wipe", Args: []byte(args)}, "wipe", rawjson.Salvage([]byte(`{"claudecode/toolUseId":"1"}`)))
		OK(t, err)
		_, err = view.Call(context.Background(), dispatch.Call{Name: "wipe", Args: []byte(args)})
		return err == nil || !strings.Contains(err.Error(), "needs approval")
	}
	prompt := func() {
		p.expect(Ask, "mcp__a__b__wipe", "{}", `,"tool_use_id":"1"`)
		p.run(`{"hook_event_name":"PermissionRequest","tool_name":"mcp__a__b__wipe","tool_input":{}}`)
	}
	prompt()
	if first, second := approves("{}"), approves("{}"); !first || second {
		t.Errorf("a prompt approves its call: %t, and the next: %t", first, second)
	}
	prompt()
	if approves(`{"all":true}`) {
		t.Error("a prompt approves other arguments")
	}

	const atPrompt = `{"hook_event_name":"PermissionRequest","permission_mode":"default","tool_name":"mcp__a__b__note","tool_input":{}}`
	if got := p.run(atPrompt); got != "" {
		t.Errorf("at a prompt outside plan mode it says %s", got)
	}
	p.write("../home/.claude/settings.json", `{"permissions": {"ask": ["mcp__a__b__granted"]}}`)
	p.expect(Leave, "mcp__a__b__granted", "{}", "")
	desk.Close()
	p.expect(Leave, "mcp__a__b__note", "{}", "")
}

func TestADeskThatFailsAsks(t *testing.T) {
	p := newProject(t)
	listener, err := clientrun.Listen(p.State, deskName("my.db"))
	OK(t, err)
	defer listener.Close()
	go func() { // it dies at the first event, and then hangs
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	const db = `,"mcp_server":{"name":"my.db"}`
	p.expect(Ask, "mcp__my_db__get", "{}", db)
	defer func(usual time.Duration) { deskWait = usual }(deskWait)
	deskWait = time.Millisecond
	p.expect(Ask, "mcp__my_db__get", "{}", db)
	p.expect(Deny, "mcp__my_db__drop", "{}", db)
}

func TestAPanicAsks(t *testing.T) {
	p := newProject(t)
	defer func(usual *lazy.Pattern) { wildcards = usual }(wildcards)
	wildcards = nil
	p.expect(Ask, "Glob", `{"pattern":"*.go"}`, "")
	if !strings.Contains(p.log(), "the hook failed") {
		t.Errorf("the log has %s", p.log())
	}
}

func TestOnlyAPromptThatARuleMayCoverIsBlamedOnIt(t *testing.T) {
	for _, c := range []struct{ tool, args, want string }{
		{"Bash", `{"command":"node app.js"}`, `"remedy":"client_rule"`},
		{"Bash", `{"command":"git blame a"}`, "a rule of your own in the client may be about this command"},
		{"Edit", `{"file_path":"README.md"}`, `"remedy":"client_rule"`},
		{"WebSearch", `{}`, "a rule of your own in the client asks about it"},
	} {
		p := newProject(t)
		p.write("../home/.claude/settings.json", `{"permissions": {"ask": ["Bash(git blame:*)", "WebSearch"], "deny": ["Edit(./a)"]}}`)
		offered := fmt.Sprintf(`[{"type":"addRules","behavior":"allow","rules":[{"toolName":%q}]}]`, c.tool)
		p.run(fmt.Sprintf(`{"hook_event_name":"PermissionRequest","permission_mode":"default","cwd":%q,"tool_name":%q,"tool_input":%s,"permission_suggestions":%s}`,
			p.Root, c.tool, c.args, offered))
		if !strings.Contains(p.log(), c.want) {
			t.Errorf("%s %s: %s", c.tool, c.args, p.log())
		}
	}
}
