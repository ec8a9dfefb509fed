package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func parse(t Failer, text string) *policy.Policy {
	t.Helper()
	return parseIn(t, ".", text)
}

func request(name, args string) gate.Request {
	return gate.Request{Tool: gate.Tool{Name: name, Risk: contract.High}, Args: []byte(args)}
}

func ruleFor(effect, tool, more string) string {
	return fmt.Sprintf("[[rule]]\neffect = %q\ntools = [%q]\n%s\n", effect, tool, more)
}

func TestWhatDoesNotLoad(t *testing.T) {
	for lines, says := range map[string]string{
		"effect = \"allow\"\ntols = [\"peek\"]":                                 "tools",
		"tools = [\"peek\"]\neffect = \"denny\"":                                "deny",
		"effect = \"deny\"\ntools = [\"pe":                                      "",
		"effect = \"deny\"\ntoo":                                                "",
		"effect = \"deny\"\ntools = []":                                         "empty",
		"effect = \"deny\"\nwhen = 'tool.title == \"x\"'\ntools = [\"*\"]":      "title",
		"effect = \"deny\"\nwhen = 'tool.name'\ntools = [\"*\"]":                "true or false",
		"effect = \"deny\"\nwhen = 'tool.risk == \"hihg\"'\ntools = [\"*\"]":    "hihg",
		"effect = \"deny\"\nwhen = 'args.a.matches(\"(\")'\ntools = [\"peek\"]": "when",
	} {
		_, err := policy.Parse(".", "policy.toml", []byte("[[rule]]\n"+lines))
		Says(t, err, "policy.toml:3", says)
	}
}

func TestGlobs(t *testing.T) {
	p := parse(t, ruleFor("allow", "shop__*", ""))
	for name, want := range map[string]gate.Effect{"shop__a.b": gate.Allow, "shop__x/y": gate.Allow, "shop2__a": gate.Ask, "Shop__a": gate.Ask} {
		if got := p.Decide(request(name, "")).Effect; got != want {
			t.Errorf("%s gets %s", name, got)
		}
	}
}

func TestPatternsOfPrincipals(t *testing.T) {
	p := parse(t, `default = "ask"
[principals."tenant-*"]
ceiling = "high"
[principals."*-audit"]
read_only = true
[principals.tenant-7]
`+ruleFor("allow", "*", `principals = ["tenant-1*"]`)+ruleFor("deny", "x", `principals = ["*"]`))
	for principal, want := range map[string]gate.Effect{"tenant-12": gate.Allow, "tenant-7": gate.Ask, "tenant-1-audit": gate.Deny, "guest": gate.Deny, "": gate.Deny} {
		r := request("a", "")
		r.Principals = []string{principal}
		if got := p.Decide(r); got.Effect != want {
			t.Errorf("%q gets %s: %s", principal, got.Effect, got)
		}
	}
	if got := p.Decide(request("x", "")); got.Effect != gate.Ask {
		t.Errorf("a call with no principal gets %s: %s", got.Effect, got)
	}
	if got := p.Limits([]string{"tenant-7-audit"}); got != (gate.Limits{Ceiling: contract.High, ReadOnly: true}) {
		t.Errorf("the limits of two tables are %+v", got)
	}
	if got := p.Lint([]gate.Tool{{Name: "x"}}); len(got) > 0 {
		t.Errorf("lint finds %v", got)
	}
}

func TestConditions(t *testing.T) {
	root := t.TempDir()
	OK(t, os.Mkdir(filepath.Join(root, "box"), 0o755))
	if err := os.Symlink(t.TempDir(), filepath.Join(root, "box", "out")); err != nil {
		t.Skip(err)
	}
	const inBox = `within(args.path, "box")`
	for _, c := range []struct {
		when, args string
		want       gate.Effect
	}{
		{inBox, `{"path":"box/new/f"}`, gate.Allow},
		{inBox, `{"path":"box2/f"}`, gate.Ask},
		{inBox, `{"path":"box/../f"}`, gate.Ask},
		{inBox, `{"path":"box/..f"}`, gate.Allow},
		{inBox, `{"path":"box/out/f"}`, gate.Ask},
		{inBox, `{"path":"box/out/../f"}`, gate.Deny},
		{inBox, `{"path":7}`, gate.Deny},
		{inBox, `{}`, gate.Deny},
		{inBox, `{"path":"box","path":"/"}`, gate.Deny},
		{`args.id == 4611686018427387904`, `{"id":4611686018427387905}`, gate.Ask},
		{`args.n < 10 && tool.provenance == "declared" && !tool.confined && !has(tool.claims.read_only)`, `{"n":9.5}`, gate.Allow},
		{`args.l.all(a, args.l.all(b, args.l.all(c, true)))`, `{"l":[` + strings.Repeat("1,", 500) + `1]}`, gate.Deny},
	} {
		p, err := policy.Parse(root, "policy.toml", []byte(ruleFor("allow", "*", "when = '"+c.when+"'")))
		OK(t, err)
		if got := p.Decide(request("x", c.args)); got.Effect != c.want {
			t.Errorf("%s with %.50s gets %s: %s", c.when, c.args, got.Effect, got)
		}
	}
}

func TestADenyRuleOnAFolderDeniesOrDoesNotLoad(t *testing.T) {
	root := t.TempDir()
	load := func(when string) (*policy.Policy, error) {
		return policy.Parse(root, "policy.toml", []byte("default = \"allow\"\n"+ruleFor("deny", "*", "when = '"+when+"'")))
	}
	for when, public := range map[string]gate.Effect{
		`within(args.path, "${workspace}/private")`: gate.Allow,
		`within(args.path, "./private/")`:           gate.Allow,
		`within(args.path, "$" + "PWD/private")`:    gate.Deny, // only a call shows this folder
	} {
		p, err := load(when)
		OK(t, err)
		for path, want := range map[string]gate.Effect{"private/a": gate.Deny, filepath.Join(root, "private"): gate.Deny, "public/a": public} {
			if got := p.Decide(request("x", fmt.Sprintf(`{"path":%q}`, path))); got.Effect != want {
				t.Errorf("%s with %s gets %s: %s", when, path, got.Effect, got)
			}
		}
	}
	for when, says := range map[string]string{
		`within(args.path, "${HOME}/.ssh")`:            "a variable",
		`within(args.path, "${workspaceFolder}/a")`:    "a variable",
		`within(args.path, "$HOME/.ssh")`:              "a variable",
		`within(args.path, "/home/$USER/.ssh")`:        "a variable",
		`within(args.path, "%USERPROFILE%/.ssh")`:      "a variable",
		`within(args.path, "~ann/.ssh")`:               "another user",
		`within(args.path, "private/**")`:              "a wildcard",
		`within(args.path, "{private,keys}")`:          "a wildcard",
		`within(args.path, "private ")`:                "space",
		`within(args.url, "https://a.test/")`:          "a URL",
		`args.path.startsWith("${workspace}/private")`: "has a value only",
	} {
		_, err := load(when)
		Says(t, err, "policy.toml:5", says)
	}
}

func TestEditsToARunningPolicy(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	_, err := policy.Watch(dir, "own.toml", "")
	Says(t, err, "missing")
	const open = "default = \"allow\"\n"
	write("own.toml", open+ruleFor("deny", "a", ""))
	p, err := policy.Watch(dir, "own.toml", "operator.toml")
	OK(t, err)
	for _, step := range []struct{ file, text, want string }{
		{"own.toml", open, "deny allow"},
		{"own.toml", open + ruleFor("ask", "b", ""), "deny ask"},
		{"own.toml", "default = \"all", "deny deny"},
		{"own.toml", "", "deny deny"},
		{"own.toml", open, "deny allow"},
		{"operator.toml", open + `ceiling = "low"`, "deny deny"},
		{"operator.toml", open, "deny allow"},
	} {
		write(step.file, step.text)
		if got := fmt.Sprint(p.Decide(request("a", "")).Effect, p.Decide(request("b", "")).Effect); got != step.want {
			t.Errorf("with %s as %q: %s", step.file, step.text, got)
		}
	}
	OK(t, os.Remove(filepath.Join(dir, "operator.toml")))
	if d := p.Decide(request("b", "")); d.Effect != gate.Deny || !strings.Contains(d.Reason, "operator.toml is missing") {
		t.Errorf("once the operator's file is gone: %s", d)
	}
}

func TestLint(t *testing.T) {
	known := []gate.Tool{request("peek", "").Tool}
	outranked := parse(t, ruleFor("allow", "peek", "")+ruleFor("deny", "p*", ""))
	if got := fmt.Sprint(outranked.Lint(known)); !strings.Contains(got, "can never decide") {
		t.Errorf("a rule that another outranks: %s", got)
	}
	if got := parse(t, workspace.StarterPolicy).Lint(known); len(got) > 0 {
		t.Errorf("the starter policy: %v", got)
	}
}

func TestADecisionAllocatesNothing(t *testing.T) {
	p := parse(t, "ceiling = \"high\"\n[principals.p]\n"+ruleFor("allow", "a*b", "")+ruleFor("deny", "c", "")+ruleFor("ask", "d", "when = 'args.x'"))
	for _, g := range []gate.Gate{p, gate.Basic{Ceiling: contract.Low, Principals: map[string]gate.Limits{"p": {}}}} {
		for _, name := range []string{"axb", "c", "e"} {
			r := request(name, "{}")
			r.Principals = []string{"p"}
			if n := testing.AllocsPerRun(100, func() { g.Decide(r) }); n != 0 {
				t.Errorf("%T on %s: %v allocations", g, name, n)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(workspace.StarterPolicy))
	f.Add([]byte(ruleFor("allow", "a*", "modes = [\"plan\"]\nwhen = 'within(args.p, \"x\") || has(tool.claims.risk)'") + "[[test]]\ntool = \"ab\"\nargs = {p = \"x\"}\nexpect = \"ask\""))
	f.Add([]byte(flowRule + "[[label]]\ntools = ['a*']\nsends = false\n" + ruleFor("deny", "*b", `when = 'session.calls("a*", "1h") > 2 && host(args.u) == "a.test"'`)))
	starter := parse(f, workspace.StarterPolicy)
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := policy.Parse(".", "policy.toml", data)
		if err != nil {
			Says(t, err, "policy.toml")
			return
		}
		if got := policy.Diff(p, p).Verdict; got == policy.Wider || got == policy.Narrower {
			t.Errorf("it is %s than itself", got)
		}
		policy.Diff(p, starter)
		policy.Diff(starter, p)
		r := request("ab", `{"p":"x"}`)
		p.Lint([]gate.Tool{r.Tool})
		if _, err := p.Test(nil); err != nil || p.Explain(r).Decision.Effect != p.Decide(r).Effect {
			t.Errorf("its tests or its explanation are amiss: %v", err)
		}
	})
}
