package rules

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A space has a home, a repository p with a folder sub, and a worktree of it. Names start at its top.
type space struct {
	t   testing.TB
	top string
}

func newSpace(t testing.TB) space {
	if runtime.GOOS == "windows" {
		t.Skip("its rules have the paths of unix")
	}
	s := space{t: t, top: disk.Resolve(t.TempDir())}
	claudeBefore, codexBefore := claudeManaged, codexManaged
	t.Cleanup(func() { claudeManaged, codexManaged = claudeBefore, codexBefore })
	claudeManaged, codexManaged = s.path("managed"), s.path("managed")
	s.write("p/sub/a", "")
	s.write("p/.git/HEAD", "ref: refs/heads/main")
	s.write("p/.git/worktrees/tree/gitdir", s.path("tree/.git"))
	s.write("tree/.git", "gitdir: "+s.path("p/.git/worktrees/tree"))
	return s
}

func (s space) path(name string) string { return disk.From(s.top, name) }

func (s space) write(name, text string) {
	OK(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	OK(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s space) run(client, dir string, args ...string) Run {
	return Run{Client: client, Dir: s.path(dir), Args: args, Env: []string{"HOME=" + s.path("home")}}
}

func list(kind string, rules ...string) string {
	data, _ := json.Marshal(map[string]map[string][]string{"permissions": {kind: rules}})
	return string(data)
}

// expectUnread takes names apart at spaces.
func (s space) expectUnread(r *Rules, named, others string) {
	s.t.Helper()
	OK(s.t, r.Doubt)
	for _, name := range strings.Fields(named + " " + others) {
		got := false
		for _, p := range r.Unread {
			got = got || p.Names(s.path(name))
		}
		if got == strings.Contains(" "+others+" ", " "+name+" ") {
			s.t.Errorf("that %s is named is %t, by %v", name, got, r.Unread)
		}
	}
}

func TestWhichSettingsBind(t *testing.T) {
	s := newSpace(t)
	files := map[string]string{
		"user": "home/.claude/settings.json", "moved": "moved/settings.json", "remote": "home/.claude/remote-settings.json",
		"shared": "p/.claude/settings.json", "local": "p/.claude/settings.local.json",
		"subshared": "p/sub/.claude/settings.json", "sublocal": "p/sub/.claude/settings.local.json",
		"treeshared": "tree/.claude/settings.json", "flag": "p/flag.json",
		"managed": "managed/managed-settings.json", "dropin": "managed/managed-settings.d/a.json",
	}
	for name, path := range files {
		s.write(path, list("ask", "mcp__"+name))
	}
	moved := s.run(claude, "p")
	moved.Env = append(moved.Env, "CLAUDE_CONFIG_DIR="+s.path("moved"))
	for want, run := range map[string]Run{
		"remote user shared local":                    s.run(claude, "p"),
		"remote user shared subshared sublocal local": s.run(claude, "p/sub"),
		"remote user treeshared local":                s.run(claude, "tree"),
		"user remote shared local":                    s.run(claude, "tree", "-w", "tree"),
		"moved shared local":                          moved,
		"remote local flag":                           s.run(claude, "p", "--setting-sources", "local", "--settings=flag.json"),
		"remote user":                                 s.run(claude, "p", "--setting-sources", "", "--settings", list("ask", "mcp__user")),
		"remote flag":                                 s.run(claude, "p", "--setting-sources=", "--disallowedTools", "Edit", "Bash(a b),mcp__flag", "-p", "mcp__user"),
	} {
		r := run.Read()
		OK(t, r.Doubt)
		for name := range files {
			if got := r.Tool("mcp__"+name+"__x") > Allow; got != strings.Contains(" managed dropin "+want+" ", " "+name+" ") {
				t.Errorf("where %q bind, that %s does is %t", want, name, got)
			}
		}
	}
}

func TestTheRepositorysRulesKeepTheirPromptsInASubfolder(t *testing.T) {
	s := newSpace(t)
	s.write("p/.claude/settings.json", `{"permissions": {"allow": ["Bash(wc *)"], "deny": ["Read(./vault/**)", "Bash(id)"]}}`)
	r := s.run(claude, "p/sub").Read()
	s.expectUnread(r, "p/vault/a", "p/a")
	if got := r.Command("id"); got != Ask || r.LikelyUnasked("wc /a") {
		t.Errorf("a denied command gets %s, or the allow rule counts", got)
	}
}

func TestWhatCannotBeToldIsADoubt(t *testing.T) {
	s := newSpace(t)
	for _, args := range [][]string{
		{"--settings", "gone.json"}, {"--settings", "/dev/stdin"}, {"--settings", "sub"}, {"--settings", "{"},
		{"--settings", `{"permissions":{"deny":"Bash"}}`}, {"--settings", list("deny", "Read(a[)")},
		{"--settings", list("ask", "Read(a")}, {"--disallowedTools", "Read"}, {"--agent", "a"}, {"--restricted"},
		{"--input-format", "stream-json"},
	} {
		if r := s.run(claude, "p", append(args, "--allowedTools", "Bash")...).Read(); r.Doubt == nil || r.Command("ls") == Allow {
			t.Errorf("with %q the doubt is %v, and a command gets %s", args, r.Doubt, r.Command("ls"))
		}
	}
	s.write("home/.claude.json", "not JSON")
	s.write("p/.claude/settings.json", "\uFEFF"+`{"x":"\ud83d","x":1,"permissions":{"deny":["Bash"]}}`)
	if r := s.run(claude, "p").Read(); r.Doubt != nil || !r.DeniesShell() {
		t.Errorf("what JavaScript reads gives the doubt %v", r.Doubt)
	}
	s.write("p/.claude/settings.local.json", `{"env": {"TOKEN": swordfish}}`)
	if r := s.run(claude, "p").Read(); r.Doubt == nil || strings.Contains(r.Doubt.Error(), "swordfish") || !r.DeniesShell() {
		t.Errorf("beside a broken file, the doubt is %v", r.Doubt)
	}
	for settings, cause := range map[string]string{
		"{} // mine": "comment", `{"env": {},}`: "trailing comma", `{"permissions": []}`: "wrong type",
	} {
		s.write("p/.claude/settings.local.json", settings)
		Says(t, s.run(claude, "p").Read().Doubt, cause)
	}
}

func TestTheVerdictOnATool(t *testing.T) {
	s := newSpace(t)
	for _, c := range []struct {
		kind, rule string
		want       Verdict
	}{
		{"deny", "mcp__my__db", Deny}, {"deny", "*", Deny}, {"ask", "mcp__*", Ask}, {"deny", "mcp__my__db__get(a:b)", Ask},
		{"deny", "mcp__m", None}, {"deny", "mcp", None}, {"allow", "mcp__my__db__g*", Allow}, {"allow", "mcp__my", Allow},
		{"allow", "mcp__*", None}, {"allow", "*", None}, {"allow", "mcp__my__db__get(a:b)", None},
	} {
		if got := s.run(claude, "p", "--settings", list(c.kind, c.rule)).Read().Tool("mcp__my__db__get"); got != c.want {
			t.Errorf("%s %s gives %s", c.kind, c.rule, got)
		}
	}
}

func TestTheVerdictOnACommand(t *testing.T) {
	s := newSpace(t)
	s.write("p/.claude/settings.json", list("allow", "Bash(make *)"))
	s.write("p/.claude/settings.local.json", `{"permissions": {"ask": ["Bash(git log *)"], "allow": ["Bash(go test:*)", "Bash(ls)", "Bash(env *)"],
		"deny": ["Bash(curl:*)", "Bash(git push *)", "Bash(id)", "Bash(find * -delete)", "Bash(export *)", "Read(/sub/vault/**)"]}}`)
	r := s.run(claude, "p").Read()
	for want, lines := range map[Verdict][]string{
		Deny: {
			"curl", "ls && curl x", "echo $(curl x)", "/usr/bin/curl x", `"cu"r\l x`, "A=1 timeout -k 1 5 curl x", "ls | xargs curl",
			`bash -lc 'ls; curl x'`, `eval "curl x"`, "git   push", "for i in 1; do id; done", "find . -exec curl {} +", "find . -delete",
			"cat <<E\n$(id)\nE", "export A=1", "f() { curl x; }", "git push $X", "env " + strings.Repeat("A=1 ", 40) + "curl x",
		},
		Ask: {
			"git log", "git -C . log", "git --no-pager push", "$X x", "git $X", "id $X", "c{u,}rl x", "cur? x", "echo id | sh", "echo 'open", `sh -c "$X"`, "echo push | xargs git",
			"git show HEAD:sub/vault/a", "cd sub && git diff HEAD~ -- vault", "git -C sub diff -- vault", strings.Repeat("env eval ", 3000),
		},
		Allow: {"ls", "go test ./... | ls", "go test"},
		None: {
			"curly", "echo curl", "id -u", "cat $X *.go", "find . -name '*.go'", "[ -e a ]", "git status", "cat sub/vault/a", "cat < $X", "make all",
			"ls; pwd", "ls > a", "A=1 ls", "go test $X", "go test $(ls)", "ls &", "env rm a", "'go test' a", "sh a.sh", "",
		},
	} {
		for _, line := range lines {
			if got := r.Command(line); got != want {
				t.Errorf("%q gets %s, and not %s", line, got, want)
			}
		}
	}
	for flags, want := range map[string]bool{
		"--disallowedTools Bash": true, "--disallowed-tools=Bash(*)": true, "--disallowedTools B*": true, "--tools Read,Edit": true,
		"--tools=": true, "--tools Read Bash": false, "--tools default": false, "-- --tools=": false,
	} {
		if r := s.run(claude, "p", strings.Fields(flags)...).Read(); r.DeniesShell() != want || (r.Command("pwd") == Deny) != want {
			t.Errorf("with %s, that the shell is denied is not %t", flags, want)
		}
	}
}

// internal/test/e2e has the real client's word on these.
func TestWhatMayNotBeRead(t *testing.T) {
	s := newSpace(t)
	s.write("home/.claude/settings.json", list("ask", "Read(/own)", "Read(~/notes/**)", "Read(//srv/*.key)", "Read(!a.log)"))
	s.write("p/.claude/settings.local.json", list("deny", "Read(vault/**)", "Read(*.log)", "Read(!ok.log)", "Read(/top)",
		"Read(!vault/ok.log)", "Read({a,b})", "Grep(grep)", "Edit(edit)"))
	s.expectUnread(s.run(claude, "p").Read(),
		"home/.claude/own home/NOTES/a /srv/a.key p/x/Vault/a p/vault/ok.log p/a.log p/top/a p/{a,b}",
		"p/own home/x/notes /srv/x/a.key vault/a p/x/ok.log p/x/top p/a p/grep p/edit")
	s.expectUnread(s.run(claude, "p/sub").Read(), "p/sub/top p/top p/vault/a p/sub/vault/a", "p/sub/ok.log p/sub/a")
	s.expectUnread(s.run(claude, "p/vault").Read(), "p/vault/vault/a", "p/vault/a")
}

func TestWhatTheSandboxDenies(t *testing.T) {
	s := newSpace(t)
	s.write("home/.claude/settings.json", `{"env": {"A": 1, "B": "user", "CLAUDE_CODE_SHELL_PREFIX": "theirs"}, "sandbox": {"enabled": false,
		"filesystem": {"denyRead": ["~/"], "allowRead": ["~/src/a"]}, "credentials": {"files": [{"path": "~/src/a/key", "mode": "deny"}]}}}`)
	s.write("p/.claude/settings.local.json", `{"env": {"B": "local", "CLAUDE_CODE_SHELL_PREFIX": "ours"},
		"sandbox": {"enabled": true, "filesystem": {"denyRead": ["./data/", "/srv/**/*.db", "../out", "[id]"]}}}`)
	r := s.run(claude, "p").Read()
	s.expectUnread(r, "home/x home/src/b home/src/a/key p/data/a /srv/x/a.db out/a p/[id]", "home/src/a/x p/x/data p/a")
	if got := fmt.Sprint(r.Sandboxed, " ", r.ShellPrefix("ours")); got != "true theirs" {
		t.Error(got)
	}
}

func TestCodex(t *testing.T) {
	s := newSpace(t)
	s.write("home/.codex/config.toml", `[permissions.a.filesystem]
glob_scan_max_depth = 3
"~/notes" = "deny"
"~/notes/open" = "read"
":minimal" = "read"
":workspace_roots" = {"." = "write", "**/*.env" = "none", vault = "deny"}`)
	s.write("home/.codex/work.config.toml", `permissions.b.filesystem."/profile" = "deny"`)
	s.write("p/.codex/config.toml", `permissions.b.filesystem."/project" = "deny"`)
	s.write("managed/requirements.toml", `permissions.filesystem.deny_read = ["/managed"]
rules.prefix_rules = [{pattern = [{token = "rm"}, {any_of = ["-r", "-f"]}], decision = "forbidden"}]`)
	s.write("home/.codex/rules/a.rules", `# ours (all of us)
prefix_rule(
    pattern = ["git", ["push", 'pull']], # both
    decision = "forbidden",
    justification = "ask (first)",
)
prefix_rule(pattern=["wc"], decision="prompt")
prefix_rule(pattern=["ls"])`)
	r := s.run(codex, ".", "exec", "-C", "p/sub", "-pwork", "-c", "permissions.a.filesystem./flag=deny", "-c", "model=x y").Read()
	s.expectUnread(r, "home/notes/a p/sub/x/a.env p/sub/vault/a /profile /project /managed /flag", "home/notes/open/a p/sub/x/vault p/a")
	for line, want := range map[string]Verdict{"git pull x": Deny, "rm -f a": Deny, "ls | wc": Ask, "ls": None, "git pushy": None} {
		if got := r.Command(line); got != want {
			t.Errorf("%q gets %s", line, got)
		}
	}
	s.expectUnread(s.run(codex, "p", "-c", `permissions.c.filesystem={":root"="deny"}`).Read(), "home/a /srv/a", "p/a /usr/bin/ls")
	if !s.run(codex, "p", "-c", "features.shell_tool=false").Read().DeniesShell() {
		t.Error("a shell that is switched off is not denied")
	}
	if s.run(codex, "p", "-c", "permissions.a.filesystem.:new=deny").Read().Doubt == nil {
		t.Error("an unknown place is no doubt")
	}
	s.write("p/.codex/rules/b.rules", `[prefix_rule(pattern=[p], decision="forbidden") for p in ["ls"]]`)
	if got := s.run(codex, "p").Read().Command("ls"); got != Ask {
		t.Errorf("beside rules that are not understood, a command gets %s", got)
	}
}

func TestTheGate(t *testing.T) {
	s := newSpace(t)
	g := s.run(claude, "p").Gate()
	expect := func(tool, line string, want gate.Effect) {
		t.Helper()
		r := gate.Request{Tool: gate.Tool{Name: tool, Confined: true, TrustedReadOnly: true}, AnyArgs: line == ""}
		r.Args = fmt.Appendf(nil, `{"command":%q}`, line)
		if d := g.Decide(r); d.Effect != want || d.EveryTime != (want == gate.Ask) {
			t.Errorf("%s %q gets %s: %s", tool, line, d.Effect, d)
		}
	}
	s.write("p/.claude/settings.json", `{"permissions": {"deny": ["Bash(id)", "Read(vault)"], "ask": ["Bash(ls)"]}}`)
	for _, tool := range []string{"read_shell", "shell"} {
		expect(tool, "", gate.Allow)
		expect(tool, "pwd", gate.Allow)
		expect(tool, "ls", gate.Ask)
		expect(tool, "id", gate.Deny)
	}
	expect("read_shell", "cat vault/a", gate.Allow) // the kernel refuses it
	expect("shell", "cat < vault/a", gate.Ask)
	expect("fs__run", "id", gate.Allow)
	s.write("p/.claude/settings.json", list("deny", "Bash"))
	expect("read_shell", "", gate.Deny)
	expect("shell", "", gate.Deny)

	for _, want := range []gate.Effect{gate.Allow, gate.Ask} { // the client prompts, until it has had hints
		s.write("p/.claude/settings.json", "{")
		if g.MayHint() {
			t.Error("it may hint in doubt")
		}
		expect("fs__read", "x", want)
		s.write("p/.claude/settings.json", "{}")
		if !g.MayHint() {
			t.Error("it may not hint")
		}
		expect("fs__read", "x", gate.Allow)
	}
}

// Whatever stands beside it on a line, a denied command is never let through.
func FuzzCommand(f *testing.F) {
	s := newSpace(f)
	r := s.run(claude, "p", "--disallowedTools", "Bash(curl *)", "Read(vault)", "--allowedTools", "Bash").Read()
	for _, line := range []string{"ls", "env sh -c", "cd a; git diff {a,b} [", "xargs", "find -exec", "export a=$(b) <c"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got := r.Command("curl x\n" + line); got < Ask {
			t.Errorf("it gets %s", got)
		}
	})
}

func TestWhichLinesAreOnlyCommands(t *testing.T) {
	s := newSpace(t)
	s.write("p/.claude/settings.local.json", `{"permissions": {"allow": ["Bash(make *)"]}}`)
	r := s.run(claude, "p").Read()
	for line, want := range map[string]struct{ allowed, unasked bool }{
		"make a && make b | make c; make d":    {true, true},
		"make a | wc -l":                       {false, true},
		"make a 2>&1 | make b >/dev/null":      {false, true},
		"make a &":                             {false, true},
		"make a | make b >out":                 {false, false},
		"make a && A=1 make b":                 {false, false},
		"make a || (make b)":                   {false, false},
		"make a; id":                           {false, false},
		"make $(id)":                           {false, false},
		"make a\r#; id":                        {false, false}, // to bash, no comment starts there
		"make " + strings.Repeat("a", 129<<10): {false, false},
	} {
		allowed, unasked := r.Command(line) == Allow, r.LikelyUnasked(line)
		if allowed != want.allowed || unasked != want.unasked {
			t.Errorf("%.40q: allowed is %t, and likely unasked %t", line, allowed, unasked)
		}
	}
}
