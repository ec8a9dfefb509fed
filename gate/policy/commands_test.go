package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

func TestDiffSeesAnEditOfCommands(t *testing.T) {
	rule := func(effect, commands string) *policy.Policy {
		text := "[[rule]]\neffect = 'allow'\ntools = ['*']\ncommands = ['go *']\n" +
			"[[rule]]\neffect = '" + effect + "'\ntools = ['shell']\n" + commands
		p, err := policy.Parse(".", "policy.toml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	for _, edit := range [][3]string{
		{"allow", "commands = ['git status']", "commands = ['git *']"},
		{"allow", "commands = ['git status']", ""},
		{"deny", "commands = ['git *']", "commands = ['git push *']"},
		{"deny", "", "commands = ['git push *']"},
		{"ask", "commands = ['go *']", "commands = ['go run *']"},
	} {
		before := rule(edit[0], edit[1])
		if got := policy.Diff(before, rule(edit[0], edit[2])).Verdict; got == policy.Same || got == policy.Narrower {
			t.Errorf("%q is %v", edit, got)
		}
		if got := policy.Diff(before, rule(edit[0], edit[1])).Verdict; got != policy.Same {
			t.Errorf("no edit of %q is %v", edit[:2], got)
		}
	}
}

const commandRules = `
[[rule]]
effect = "allow"
tools = ["shell"]
commands = ["git status *", "go test *"]
[[rule]]
effect = "deny"
tools = ["shell"]
commands = ["git push *"]
[[rule]]
effect = "ask"
tools = ["shell"]
commands = ["rm *"]
when = 'args.n > 1'
`

func TestCommandsDecide(t *testing.T) {
	for _, c := range []struct {
		fallback, args string
		want           gate.Effect
		reason, note   string
	}{
		{"ask", `{"command": "git status && go test ./..."}`, gate.Allow, "an allow rule matches", "it decides"},
		{"ask", `{"command": "git status && git push -f swordfish"}`, gate.Deny, "it runs `git push -f …`", "git push -f swordfish"},
		{"ask", `{"command": "git status; curl swordfish"}`, gate.Ask, "p.toml:2, `curl …` matches no pattern", "curl swordfish"},
		{"allow", `{"command": "git $A"}`, gate.Deny, "`$A` in `git …` is not known from the text, so `git push *`", "git $A"},
		{"allow", `{"cmd": "ls"}`, gate.Deny, `no text in an argument "command"`, ""},
		{"allow", `{"command": "rm a", "n": 1}`, gate.Allow, "", "its condition is false"},
		{"allow", `{"command": "rm a"}`, gate.Deny, "condition failed", ""},
		{"deny", `{"command": "rm a", "n": 2}`, gate.Ask, "it runs `rm …`", ""},
		{"deny", `{"command": "ls", "n": 2}`, gate.Deny, "the default is deny", `commands = ["ls *"]`},
	} {
		p, err := policy.Parse(".", "p.toml", []byte("default = '"+c.fallback+"'"+commandRules))
		if err != nil {
			t.Fatal(err)
		}
		r := gate.Request{Tool: gate.Tool{Name: "shell"}, Args: []byte(c.args)}
		e := p.Explain(r)
		reason := e.Decision.Reason
		if e.Decision.Effect != c.want || !strings.Contains(reason, c.reason) || strings.Contains(reason, "swordfish") {
			t.Errorf("%s: %v", c.args, e.Decision)
		}
		if !strings.Contains(fmt.Sprint(e.Rules, e.Changes), c.note) {
			t.Errorf("%s: %v", c.args, e.Rules)
		}
		r.AnyArgs = true
		if _, isHidden := p.Screen(r); isHidden || p.Decide(r).Effect != gate.Allow {
			t.Errorf("under %s, a listing gets %v", c.fallback, p.Decide(r))
		}
	}
}

func TestAPatternThatCanMatchNothingIsAnErrorAtItsLine(t *testing.T) {
	for _, list := range []string{`[]`, `[""]`, `["git * push"]`, `["ls", "a && b"]`, `["eval *"]`, `"ls"`} {
		_, err := policy.Parse(".", "p.toml", []byte("[[rule]]\neffect = 'allow'\ntools = ['shell']\ncommands = "+list))
		if err == nil || !strings.HasPrefix(err.Error(), "p.toml:4: ") {
			t.Errorf("%s: %v", list, err)
		}
	}
}

func TestTheLawsReachTheCommandsThatAPolicyMentions(t *testing.T) {
	p, err := policy.Parse(".", "p.toml", []byte(commandRules))
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]bool{}
	requests := contracttest.RequestsFor(p)
	for seed := range 500 {
		if r := requests.Example(seed); !r.AnyArgs && !strings.Contains(p.Decide(r).Reason, "no text") {
			sources[p.Decide(r).Source] = true
		}
	}
	if !sources["p.toml:2"] || !sources["p.toml:6"] || !sources["p.toml:10"] {
		t.Errorf("only these decide: %v", sources)
	}
}
