package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

const flowRule = `
[[rule]]
effect = "ask"
tools = ["*"]
always = true
when = 'session.private && session.untrusted && tool.sends'
`

var allLabels = gate.Labels{Private: true, Untrusted: true, Sends: true}

// passes runs the [[test]] tables of a policy.
func passes(t Failer, text string) {
	t.Helper()
	results, err := parse(t, text).Test(nil)
	OK(t, err)
	if len(results) != strings.Count(text, "[[test]]") {
		t.Fatalf("%d tests ran", len(results))
	}
	for _, r := range results {
		if !r.Passed() {
			t.Fatalf("%s gets %s: %s\n%s", r.Source, r.Got.Decision.Effect, r.Got.Decision, text)
		}
	}
}

func testOf(expect string, lines ...string) string {
	return fmt.Sprintf("[[test]]\nexpect = %q\n%s\n", expect, strings.Join(lines, "\n"))
}

func TestLabelsComeFromFacts(t *testing.T) {
	none := contract.Reach{Network: contract.NetworkNone, Writes: contract.WritesNone}
	closed := contract.Claims{ReadOnly: contract.Yes, OpenWorld: contract.No}
	for name, c := range map[string]struct {
		tool gate.Tool
		want gate.Labels
	}{
		"unconfined":         {gate.Tool{TrustedReadOnly: true, Claims: closed}, allLabels},
		"offline reader":     {gate.Tool{Reach: none}, gate.Labels{Private: true}},
		"reads nothing":      {gate.Tool{Reach: contract.Reach{Network: none.Network, Writes: none.Writes, ReadsNothing: true}}, gate.Labels{}},
		"offline writer":     {gate.Tool{Reach: contract.Reach{Network: none.Network, Writes: contract.WritesListed}}, gate.Labels{Private: true, Sends: true}},
		"only GETs":          {gate.Tool{Reach: contract.Reach{Network: contract.NetworkReads, Writes: none.Writes, ReadsNothing: true}}, allLabels},
		"built-in, closed":   {gate.Tool{Builtin: true, TrustedReadOnly: true, Claims: closed}, gate.Labels{Private: true}},
		"built-in, unstated": {gate.Tool{Builtin: true, TrustedReadOnly: true}, allLabels},
	} {
		if got := c.tool.Labels(); got != allLabels {
			t.Errorf("%s, while Declared: %+v", name, got)
		}
		c.tool.Provenance = provenance.Trusted
		if got := c.tool.Labels(); got != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestNoClaimClearsALabel(t *testing.T) {
	Check(t, 300, func(t *rapid.T) {
		tool := contracttest.Tools().Draw(t, "tool")
		tool.Builtin = false
		silent := tool
		silent.Claims, silent.TrustedReadOnly = contract.Claims{}, false
		if tool.Labels() != silent.Labels() {
			t.Fatalf("its claims change its labels to %+v", tool.Labels())
		}
	})
}

func TestAFlow(t *testing.T) {
	const offline = `reach = { network = "none", writes = "none" }`
	const notes, web = `{ tool = "notes", ` + offline + ` }`, `{ tool = "web" }`
	passes(t, `default = "allow"`+flowRule+"[[label]]\ntools = ['web']\nprivate = false\n"+
		testOf("ask", `tool = "mail"`, "session = ["+notes+", "+web+"]", "always = true")+
		testOf("ask", `tool = "web"`, "session = ["+web+", "+notes+"]")+
		testOf("ask", `tool = "mail"`, "session_unknown = true")+
		testOf("ask", `tool = "liar"`, "claims = { read_only = true, open_world = false }", "session_unknown = true")+
		testOf("allow", `tool = "notes"`, offline, "session = ["+notes+", "+web+"]")+
		testOf("allow", `tool = "mail"`, "session = ["+notes+"]")+
		testOf("allow", `tool = "mail"`, "session = ["+web+"]")+
		testOf("allow", `tool = "mail"`))
}

func TestWhatConditionsSee(t *testing.T) {
	const mails = `session = [{ tool = "mail__a", times = 2, ago = "2h" }, { tool = "mail__b" }, { tool = "other" }]`
	for _, c := range []struct{ when, holds, not string }{
		{`session.calls("mail__*") == 3`, mails, ""},
		{`session.calls("mail__*", "1h") == 1`, mails, ""},
		{`session.calls("mail__*", duration("3h")) == 3`, mails, ""},
		{`session.calls("mail__*") < 3`, "", "session_unknown = true"},
		{`principal == "a"`, `principals = ["a"]`, `principals = ["a", "b"]`},
		{`principal == ""`, "", `principal = "a"`},
		{`mode == "default"`, "", `mode = "plan"`},
		{`now.getHours("Europe/Paris") == 10`, "now = 2027-01-04T09:30:00Z", `now = "2027-01-04T09:30:00+01:00"`},
		{`tool.reach.network == "reads" && tool.reach.writes == "any"`, `reach = { network = "reads" }`, ""},
		{`!tool.sends && tool.private`, "builtin = true\ntrusted_read_only = true\nclaims = { open_world = false }", "trusted_read_only = true\nclaims = { open_world = false }"},
		{`host(args.u) == "shop.test"`, `args = { u = "HTTPS://Shop.Test.:8443/a@b" }`, `args = { u = "https://shop.test.evil.test/shop.test" }`},
		{`host(args.u) == "::1"`, `args = { u = "http://[0::1]:80/" }`, `args = { u = "http://127.0.0.1/" }`},
		{`within(args.p, ["src", "docs"])`, `args = { p = ["src/a", "docs/b"] }`, `args = { p = ["src/a", "b"] }`},
		{`!within(args.p, "private")`, `args = { p = ["a", "b"] }`, `args = { p = ["a", "private/b"] }`},
		{`within(args.p, "src")`, `args = { p = "src" }`, `args = { p = [] }`},
		{`args.l.all(mode, mode == "r")`, `args = { l = ["r"] }`, `args = { l = ["w"] }`},
	} {
		passes(t, "default = 'deny'\n[principals.a]\n[principals.b]\n"+ruleFor("allow", "x", "modes = ['default', 'plan']\nwhen = '"+c.when+"'")+
			testOf("allow", `tool = "x"`, c.holds)+testOf("deny", `tool = "x"`, c.not))
	}
}

func TestDoubtIsReadAgainstTheCall(t *testing.T) {
	for when, call := range map[string]string{
		`within(args.p, "private")`: `args = { p = ["a", "private/b"] }`,
		`!within(args.p, "src")`:    `args = { p = ["src/a", "b"] }`,
		`session.calls("x") >= 20`:  "session_unknown = true",
	} {
		passes(t, "default = 'allow'\n"+ruleFor("deny", "x", "when = '"+when+"'")+ruleFor("ask", "y", "when = '"+when+"'")+
			testOf("deny", `tool = "x"`, call)+testOf("ask", `tool = "y"`, call))
	}
	for _, url := range []string{"evil.test", "https://shop.test@evil.test/", `https://evil.test\\.shop.test/`, "https://evil%2etest/", "http://0x7f.1/", "http://2130706433/", "https://ev\u212Al.test/", " https://evil.test/", "https:///evil.test"} {
		passes(t, "default = 'allow'\n"+ruleFor("deny", "x", `when = 'host(args.u) == "other.test"'`)+testOf("deny", `tool = "x"`, `args = { u = "`+url+`" }`))
	}
}

func TestWhatANewKeyRefuses(t *testing.T) {
	when := func(condition string) string { return ruleFor("deny", "x", "when = '"+condition+"'") }
	for text, says := range map[string]string{
		when(`session.privat`):                                                   "privat",
		when(`mode == "planning"`):                                               "default, plan",
		when(`tool.reach.network == "off"`):                                      "none",
		when(`host(args.u) == "https://shop.test"`):                              "bare name",
		when(`host(args.u) in ["*.shop.test"]`):                                  "endsWith",
		when(`session.calls("x", "1d") > 1`):                                     "24h",
		when(`within(1, "src")`):                                                 "of type int",
		ruleFor("allow", "x", "always = true"):                                   "ask rule",
		"[[label]]\ntools = ['x']":                                               "says nothing",
		testOf("ask", "tool = 'x'", "now = 2027-01-04T09:30:00"):                 "offset",
		testOf("ask", "tool = 'x'", "session = [{ tool = 'x', times = 99999 }]"): "out of range",
	} {
		_, err := policy.Parse(".", "policy.toml", []byte(text))
		Says(t, err, "policy.toml:", says)
	}
}

func TestAlwaysOutranksAnotherQuestion(t *testing.T) {
	always := ruleFor("ask", "x", "always = true\nprincipals = ['b']")
	for _, head := range []string{"default = 'deny'", "default = 'allow'"} {
		passes(t, head+"\n[principals.a]\n[principals.b]\n"+ruleFor("ask", "*", "")+always+
			testOf("ask", "tool = 'x'", "principals = ['a', 'b']", "always = true")+testOf("ask", "tool = 'x'", "principal = 'a'", "always = false"))
	}
}

func TestARefusalNamesTheEarlierCalls(t *testing.T) {
	r := request("mail", "")
	r.Session = new(gate.History).With("notes", gate.Labels{Private: true}, time.Now()).With("web", gate.Labels{Untrusted: true}, time.Now())
	for text, says := range map[string]string{
		"default = 'allow'" + flowRule:                                                   "in this session: private from notes; untrusted from web",
		ruleFor("deny", "*", `when = 'session.calls("w*") >= 1'`):                        "in this session: 1 × web",
		"default = 'deny'\n" + ruleFor("allow", "*", `when = 'session.calls("w*") < 1'`): "the default is deny; in this session: 1 × web",
	} {
		p := parse(t, text)
		if got := p.Decide(r).Reason; !strings.Contains(got, says) {
			t.Errorf("the reason is %q", got)
		}
		if got := fmt.Sprint(p.Explain(r).Changes); !strings.Contains(got, "in a new session, the answer is") {
			t.Errorf("the changes are %s", got)
		}
		if got := p.Decide(gate.Request{Tool: r.Tool, AnyArgs: true}); got.Effect == gate.Deny {
			t.Errorf("a listing hides the tool: %s", got)
		}
	}
}

func TestWhoseLabelsCount(t *testing.T) {
	const open, clears, sets = "default = 'allow'\n", "[[label]]\ntools = ['m*']\nsends = false\n", "[[label]]\ntools = ['mail']\nsends = true\n"
	for _, c := range []struct {
		operator, workspace string
		want                gate.Effect
		because             string
	}{
		{flowRule, clears, gate.Ask, "own.toml:2; for the operator's policy it is true"},
		{clears, flowRule, gate.Allow, "operator.toml:2"},
		{flowRule + clears, sets, gate.Allow, "for the operator's policy it is false"},
		{sets, clears + flowRule, gate.Ask, "operator.toml:2"},
		{"", sets + clears + flowRule, gate.Ask, "own.toml:2"},
		{"", flowRule, gate.Ask, "claims rule nothing out"},
	} {
		dir := t.TempDir()
		OK(t, os.WriteFile(filepath.Join(dir, "operator.toml"), []byte(open+c.operator), 0o644))
		OK(t, os.WriteFile(filepath.Join(dir, "own.toml"), []byte(open+c.workspace), 0o644))
		p, err := policy.Watch(dir, "own.toml", "operator.toml")
		OK(t, err)
		if e := p.Explain(request("mail", "")); e.Decision.Effect != c.want || !strings.Contains(e.Labels[2].Because, c.because) {
			t.Errorf("%+v: %s, with %+v", c, e.Decision.Effect, e.Labels[2])
		}
	}
}

func TestALongSessionNeverCountsTooFew(t *testing.T) {
	start, h := time.Unix(1e9, 0), new(gate.History)
	for i := range 5000 {
		h = h.With("x", allLabels, start.Add(time.Duration(i+1)*time.Second))
	}
	for use := range h.Uses() {
		for want := 0; want <= 5000; want += 125 {
			if got := use.After(start.Add(time.Duration(5000-want) * time.Second)); got < want || want <= 1000 && got != want {
				t.Errorf("%d calls are counted as %d", want, got)
			}
		}
	}
}

func TestLintFindsWaysRoundAPathRule(t *testing.T) {
	reads := contract.Claims{ReadOnly: contract.Yes}
	known := []gate.Tool{
		{Name: "fs__read", Server: "fs", Claims: reads}, {Name: "fs__search", Server: "fs", Claims: reads},
		{Name: "fs__write", Server: "fs"}, {Name: "fs__move", Server: "fs"}, {Name: "mail__send", Server: "mail"},
	}
	const out, in = `when = 'within(args.path, "a/private")'`, `when = '!within(args.path, "src")'`
	for text, want := range map[string][]string{
		ruleFor("deny", "fs__read", out):                                                      {"not name fs__search, fs__write, fs__move, which", `parent folder "a"`},
		ruleFor("deny", "fs__*", out):                                                         {`parent folder "a"`},
		ruleFor("allow", "fs__*", `when = '!within(args.path, "a")'`):                         nil, // the default allows it anyway
		ruleFor("deny", "fs__write", in):                                                      {"not name fs__move, which"},
		ruleFor("deny", "fs__write", in) + ruleFor("deny", "fs__move", ""):                    nil,
		ruleFor("deny", "fs__*", `when = 'within(args.path, "a") || within("a", args.path)'`): nil,
	} {
		got := parse(t, "default = 'allow'\n"+text).Lint(known)
		if len(got) != len(want) {
			t.Fatalf("%s: %v", text, got)
		}
		for i, f := range got {
			byKernel := "to hide"
			if strings.Contains(text, in) {
				byKernel = `writes = ["src"]`
			}
			if !strings.Contains(f.Message, want[i]) || !strings.Contains(f.Hint, byKernel) {
				t.Errorf("%s: %v", text, f)
			}
		}
	}
}
