package lint_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/manifest"
)

// Each case is a policy for which some plain advice would let more through.
func TestAdviceIsSafeToFollow(t *testing.T) {
	known := []gate.Tool{
		{Name: "read_file", Builtin: true}, {Name: "grep", Builtin: true},
		{Name: "fs__read", Server: "fs", Claims: contract.Claims{ReadOnly: contract.Yes}},
		{Name: "fs__copy", Server: "fs"},
	}
	for _, c := range []struct{ rules, says, never string }{
		{`{effect = "deny", tools = ["read_file"], when = 'within(args.path, ".env")'}`, "keep this rule", "hide"},
		{`{effect = "deny", tools = ["fs__read"], when = 'within(args.path, ".env")'}`, "beside it, adding", "in its place"},
		{`{effect = "deny", tools = ["fs__read"], when = '!within(args.path, "src")'}`, "keep this rule", "writes"},
		{`{effect = "deny", tools = ["read_files"]}`, "keep this name", "allows"},
		{`{effect = "allow", tools = ["read_files"]}`, "writing it allows that tool", "keep this name"},
		{`{effect = "deny", tools = ["grep"], principals = ["ci"]}`, "now denied every call", "remove"},
		// The first keeps grep from an unconfined witness, and the second denies a call with no n.
		{`{effect = "deny", tools = ["grep"], min_risk = "destructive"}`, "leave it", "remove"},
		{`{effect = "allow", tools = ["grep"], when = "args.n > 1"}, {effect = "ask", tools = ["*"]}`, "leave it", "remove"},
		{`{effect = "allow", tools = ["grep"]}, {effect = "ask", tools = ["*"]}`, "remove it", "leave it"},
		// These bind a client's own tools, which no listing has.
		{`{effect = "deny", tools = ["client__Bash"]}`, "", "client__Bash"},
		{`{effect = "ask", tools = ["client__*"]}, {effect = "deny", tools = ["*"]}`, "", "never decide"},
	} {
		text := "default = 'allow'\nceiling = 'high'\nrule = [" + c.rules + "]"
		p, err := policy.Parse(t.TempDir(), "policy.toml", []byte(text))
		testenv.OK(t, err)
		var got string
		for _, warning := range p.Lint(known) {
			got += warning.Message + "; " + warning.Hint + "\n"
		}
		if !strings.Contains(got, c.says) || strings.Contains(got, c.never) {
			t.Errorf("%s: got %q, want %q and not %q", c.rules, got, c.says, c.never)
		}
	}
}

func TestAdviceSaysThatAnAskRuleOpensWhatTheDefaultDenies(t *testing.T) {
	p, err := policy.Parse(t.TempDir(), "policy.toml", []byte("default = 'deny'\nrule = [{effect = 'ask', tools = ['grap']}]"))
	testenv.OK(t, err)
	if got := p.Lint([]gate.Tool{{Name: "grep"}}); len(got) != 1 || !strings.Contains(got[0].Hint, "default now denies") {
		t.Errorf("got %+v", got)
	}
}

func TestTheRuleThatIsAdvisedForAParentFolderEndsTheWarning(t *testing.T) {
	lint := func(conditions ...string) []contract.Problem {
		text := "default = 'allow'"
		for _, when := range conditions {
			text += "\n[[rule]]\neffect = 'deny'\ntools = ['grep']\n" + when
		}
		p, err := policy.Parse(t.TempDir(), "policy.toml", []byte(text))
		testenv.OK(t, err)
		return p.Lint([]gate.Tool{{Name: "grep", Builtin: true}})
	}
	const own = `when = 'within(args.dir, "${workspace}/keys/ssh")'`
	_, advised, _ := strings.Cut(lint(own)[0].Hint, "the same tools with ")
	if got := lint(own, advised); advised == "" || len(got) > 0 {
		t.Errorf("with %s: %+v", advised, got)
	}
}

func TestWarnings(t *testing.T) {
	known := []gate.Tool{{Name: "fs__write", Server: "fs"}, {Name: "fs__move", Server: "fs"}}
	const allowIf = `effect = "allow", tools = ["fs__*"], when = `
	const guard = `tools = ["fs__write"], when = 'within(args.path, "keys/ssh")'`
	for _, c := range []struct{ rule, want string }{
		{`effect = "deny", tools = ["fs__*"]`, ""},
		{`effect = "deny", tools = ["fs__wrote"]`, `the nearest name is "fs__write"`},
		{`effect = "allow", tools = ["refund"]`, "check it against the names of the tools"},
		{`effect = "allow", tools = ["shell"]`, "in the config's [shell] table adds it"},
		{`effect = "deny", tools = ["fs__{a,b}"]`, "only * is special"},
		{`effect = "deny", tools = ["*"], principals = ["ci"]`, "not a declared principal"},
		{`effect = "deny", tools = ["*"], provenance = "declared", max_risk = "low"`, "no tool fits"},
		{`effect = "allow", tools = ["*"], when = "tool.claims.read_only"`, "rests on tool.claims.read_only"},
		{allowIf + `'args.command.startsWith("git status")'`, "write commands = "},
		{allowIf + `'!args["command"].contains("push")'`, "write commands = "},
		{allowIf + `'args.command.split(" ")[0] == "ls"'`, "write commands = "},
		{allowIf + `'args.command.matches("^git status")'`, "write commands = "},
		{allowIf + `'args.command.matches("^git status [^;]*$")'`, "write commands = "},
		{allowIf + `'args.command.matches("^git (status|log)( [a-z-]+)*$")'`, ""},
		{allowIf + `'has(args.command) && args.command in ["ls"] && args.path.startsWith("a")'`, ""},
		{allowIf + `'!args.command.contains("x")', commands = ["ls *"]`, ""},
		{`effect = "deny", tools = ["*"], commands = ["rm *"]`, "matches each call that has no argument"},
		{`effect = "deny", tools = ["fs__*"], commands = ["rm *"]}, {effect = "allow", tools = ["fs__*"]`, ""},
		{`effect = "deny", ` + guard, "does not name fs__move"},
		{`effect = "deny", ` + guard, `lets the parent folder "keys" through`},
	} {
		p, err := policy.Parse(t.TempDir(), "policy.toml", []byte("default = 'allow'\nrule = [{"+c.rule+"}]"))
		testenv.OK(t, err)
		var got string
		for _, warning := range p.Lint(known) {
			got += warning.Message + "; " + warning.Hint + "\n"
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
		if strings.Contains(got, "toolgrade ") || strings.Contains(got, " --") {
			t.Errorf("%s: a warning names a command or a flag: %s", c.rule, got)
		}
	}
}

func TestWarningsOnCommands(t *testing.T) {
	known := []gate.Tool{{Name: "shell"}, {Name: "read_shell"}, {Name: "run"}, {Name: "mail"}}
	var contracts []contract.ToolContract
	for name, argument := range map[string]string{"run": "command", "mail": "to"} {
		c, err := manifest.Decode("f", []byte("name = '"+name+"'\ncommand = ['a']\n[input_schema]\ntype = 'object'\nproperties."+argument+".type = 'string'"))
		testenv.OK(t, err)
		contracts = append(contracts, c.Contract)
	}
	rule := func(effect, tool, commands string) string {
		return "{effect = '" + effect + "', tools = ['" + tool + "'], commands = ['" + commands + "']},"
	}
	for _, c := range []struct{ rules, want string }{
		{rule("deny", "run", "git push"), `write "git push *"`},
		{rule("ask", "run", "git push"), "default now denies"},
		{rule("deny", "run", "git push', 'git *"), ""},
		{rule("allow", "run", "git push"), ""},
		{rule("deny", "shell", "cat *"), `add "read_shell"`},
		{"{effect = 'ask', tools = ['shell'], when = 'args.command.contains(\"a\")'}", `add "read_shell"`},
		{rule("deny", "shell", "cat *") + rule("ask", "read_shell", "cat *"), `add "read_shell"`},
		{rule("deny", "shell", "cat a *") + rule("deny", "read_shell", "cat *"), ""},
		{rule("deny", "*shell", "cat *") + "{effect = 'ask', tools = ['shell']}", ""},
		{rule("allow", "run", "git push origin *") + rule("deny", "r*n", "git push *"), "or the whole rule if it has no other"},
		{rule("allow", "run", "git *") + rule("deny", "run", "git push *"), ""},
		{rule("allow", "run', 'shell", "rm a") + rule("deny", "run", "rm *"), ""},
		{rule("allow", "client__Bash", "ls *"), "only ask and deny rules do"},
		{rule("deny", "client__Bash", "ls *"), ""},
		{rule("allow", "mail", "ls *"), "allows no call of it"},
		{rule("deny", "ma*", "ls *"), "which allows more"},
		{rule("allow", "*", "ls *"), ""},
		{rule("allow", "run", "*"), "allows any program"},
		{rule("allow", "run", "bash *"), "allows any program"},
		{rule("allow", "run", "env *"), "allows any program"},
		{rule("allow", "run", "sudo *"), "allows any program"},
		{rule("allow", "run", "uv run *"), "allows any program"},
		{rule("allow", "run", "python3 *"), "allows any program"},
		{rule("allow", "run", "bash a.sh *', 'timeout 9 go test *', 'uv run pytest *', 'npm test *', 'env"), ""},
	} {
		p, err := policy.Parse(t.TempDir(), "policy.toml", []byte("default = 'deny'\nrule = ["+c.rules+"]"))
		testenv.OK(t, err)
		var got string
		for _, warning := range p.Lint(known, contracts...) {
			got += warning.Message + "; " + warning.Hint + "\n"
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.rules, got, c.want)
		}
	}
}
