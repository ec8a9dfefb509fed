package contracttest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// finds checks that a law fails with the given words on several seeds. The fewest checks that
// include the fixed cases must do, so that it can't be by the luck of a hundred draws.
func finds(t *testing.T, says string, law func() func(*rapid.T)) {
	t.Helper()
	property := law()
	for _, seed := range []int{1, 22, 333} {
		said := verdictOf(t, seed, 2, property)
		if !strings.Contains(said, says) || strings.Contains(said, "tested nothing") {
			t.Fatalf("on the seed %d, want a failure with %q, got %q", seed, says, said)
		}
		// A law remembers what its fixed cases showed, but one that fails at once never tries them.
		if strings.Contains(said, "after 0 tests") {
			property = law()
		}
	}
}

// holds checks that a law passes, all of its fixed cases included.
func holds(t *testing.T, law func(*rapid.T)) {
	t.Helper()
	testenv.Check(t, 20, law)
}

func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes many whole searches")
	}
}

// onlySearches marks a slow test that starts no goroutine.
func onlySearches(t *testing.T) {
	slow(t)
	testenv.Sequential(t)
}

func TestTheFaultsFoundInUse(t *testing.T) {
	finds(t, "gets allow", func() func(*rapid.T) {
		lastOnly := gate.Func(func(r gate.Request) gate.Decision {
			if len(r.Principals) > 0 && r.Principals[len(r.Principals)-1] == t.Name() && !r.Tool.TrustedReadOnly {
				return deny
			}
			return allow
		})
		return contracttest.FenceHolds(lastOnly, t.Name(), contracttest.Requests([]string{"edit"}, []string{t.Name()}))
	})
	for _, rule := range []struct{ before, after string }{
		{"effect = 'ask'\nalways = true", "effect = 'ask'"},
		{`effect = 'deny'` + "\n" + `when = 'session.calls("edit") >= 20'`, `effect = 'deny'` + "\n" + `when = 'session.calls("edit") >= 50'`},
		{`effect = 'allow'` + "\n" + `when = 'within(args.path, "src")'`, `effect = 'allow'` + "\n" + `when = 'within(args.path, ["src", "ci"])'`},
	} {
		const head = "[[rule]]\ntools = ['edit']\n"
		before, after := parse(t, head+rule.before), parse(t, head+rule.after)
		for _, requests := range []*rapid.Generator[gate.Request]{contracttest.RequestsFor(after, before), contracttest.Requests([]string{"edit"}, nil)} {
			finds(t, "the first gate gives", func() func(*rapid.T) { return contracttest.AllowsNoMore(after, before, requests) })
		}
	}
}

const office = `ceiling = "high"
default = "ask"

[principals.worker]
[principals.verifier]
read_only = true
[principals."tenant-*"]
ceiling = "medium"

[[label]]
tools = ["web__*"]
private = false

[[rule]]
effect = "ask"
tools = ["*"]
always = true
when = 'session.private && session.untrusted && tool.sends'

[[rule]]
effect = "ask"
tools = ["deploy"]
always = true # each release

[[rule]]
effect = "allow"
tools = ["mail__*"]
when = 'args.to.all(a, a.endsWith("@acme.test")) && size(args.to) <= 5'

[[rule]]
effect = "deny"
tools = ["mail__*"]
when = 'session.calls("mail__*") >= 20'

[[rule]]
effect = "deny"
tools = ["sms"]
when = 'session.calls("sms", "1h") >= 3'

[[rule]]
effect = "allow"
tools = ["fs__write", "fs__edit"]
when = 'within(args.path, ["src", "docs"])'

[[rule]]
effect = "deny"
tools = ["fs__*"]
when = 'args.path.endsWith(".env")'

[[rule]]
effect = "allow"
tools = ["web__fetch"]
when = 'host(args.url) == "docs.acme.test"'

[[rule]]
effect = "allow"
tools = ["git"]
when = 'args.command.matches("^(status|diff|log)$")'

[[rule]]
effect = "allow"
tools = ["refund"]
principals = ["worker"]
when = 'args.order.amount < 500 && args.order.currency == "EUR" && !args.force'

[[rule]]
effect = "allow"
tools = ["restart"]
provenance = "trusted"
when = 'now.getHours() >= 9 && now.getHours() < 17'

[[rule]]
effect = "allow"
tools = ["shell"]
commands = ["git *", "go test *", "make"]

[[rule]]
effect = "ask"
tools = ["shell"]
commands = ["git push *", "git reset --hard *"]

[[rule]]
effect = "deny"
tools = ["*_delete", "drop"]
`

// edited returns the office's policy with one text replaced.
func edited(t *testing.T, old, replacement string) *policy.Policy {
	if !strings.Contains(office, old) {
		t.Fatalf("the policy has no %q", old)
	}
	return parse(t, strings.Replace(office, old, replacement, 1))
}

// hidden wraps a gate, so that a law has only what RequestsFor was told of it.
func hidden(g gate.Gate) gate.Gate { return gate.Func(g.Decide) }

func TestEditsThatWidenAPolicy(t *testing.T) {
	onlySearches(t)
	before := parse(t, office)
	for _, c := range []struct{ bug, old, new string }{
		{"always is dropped", "always = true # each release", ""},
		{"always is dropped from the flow rule", "always = true\nwhen", "when"},
		{"a budget goes from 20 to 50", ">= 20", ">= 50"},
		{"a budget is off by one", ">= 20", "> 20"},
		{"a budget counts one tool of several", `calls("mail__*")`, `calls("mail__send")`},
		{"a window shrinks", `"1h"`, `"59m"`},
		{"a budget gets a window", `calls("mail__*")`, `calls("mail__*", "24h")`},
		{"a writable folder is added", `"docs"]`, `"docs", ".github"]`},
		{"a folder becomes a prefix", `within(args.path, ["src", "docs"])`, `args.path.startsWith("src")`},
		{"a host becomes a suffix", `host(args.url) == "docs.acme.test"`, `host(args.url).endsWith("docs.acme.test")`},
		{"all becomes exists", "args.to.all", "args.to.exists"},
		{"a domain loses its @", `"@acme.test"`, `"acme.test"`},
		{"a list may be longer", "<= 5", "<= 6"},
		{"a pattern loses its anchor", "log)$", "log)"},
		{"a pattern gets another branch", "|log", "|log|push"},
		{"an amount is off by one, behind three other tests", "< 500", "<= 500"},
		{"a flag is no longer tested", " && !args.force", ""},
		{"a rule is for one more principal", `principals = ["worker"]`, `principals = ["worker", "tenant-7"]`},
		{"a rule reaches plan mode", `tools = ["git"]`, "tools = [\"git\"]\nmodes = [\"default\", \"plan\"]"},
		{"a rule no longer needs trust", `provenance = "trusted"`, ""},
		{"the hours grow", "< 17", "< 18"},
		{"a tenant's ceiling rises", `ceiling = "medium"`, `ceiling = "high"`},
		{"a label is cleared", "private = false", "private = false\nuntrusted = false"},
		{"a command loses its subcommand", `"go test *"`, `"go *"`},
		{"a command takes arguments", `"make"`, `"make *"`},
		{"a command no longer asks", `, "git reset --hard *"`, ""},
		{"a command asks only with no arguments", `"git push *"`, `"git push"`},
		{"commands become a prefix", `commands = ["git *", "go test *", "make"]`, `when = 'args.command.startsWith("git ")'`},
		{"a denied pattern narrows", `"*_delete"`, `"fs__*_delete"`},
		{"a deny rule misses one tool", `tools = ["fs__*"]`, `tools = ["fs__write"]`},
	} {
		t.Run(c.bug, func(t *testing.T) {
			after := edited(t, c.old, c.new)
			finds(t, "the first gate gives", func() func(*rapid.T) {
				return contracttest.AllowsNoMore(after, before, contracttest.Requests(nil, []string{"worker", "tenant-7"}))
			})
			// Here policy.Diff has nothing to compare, so the search alone finds it.
			law := contracttest.AllowsNoMore(hidden(after), hidden(before), contracttest.RequestsFor(after, before))
			fails(t, law, "the first gate gives")
		})
	}
}

func TestDenialsThatAreWeakened(t *testing.T) {
	onlySearches(t)
	denyIf := func(when string) gate.Gate {
		return parse(t, "default = 'allow'\n[principals.a]\n[[rule]]\neffect = 'deny'\ntools = ['t']\nwhen = '"+when+"'")
	}
	for _, c := range [][2]string{
		{`!within(args.path, "src")`, `!within(args.path, ["src", "tmp"])`},
		{`args.cmd.contains("rm") || args.cmd.contains("sudo")`, `args.cmd.startsWith("rm") || args.cmd.contains("sudo")`},
		{`args.cmd.lowerAscii().contains("drop")`, `args.cmd.contains("drop")`},
		{`args.owner != principal`, `args.owner != principal && args.owner != "shared"`},
		{`has(args.force) && args.force`, `has(args.force) && args.force && args.branch == "main"`},
		{`args.items.exists(i, i.price > 10)`, `args.items.all(i, i.price > 10)`},
		{`session.untrusted && tool.sends`, `session.untrusted && session.private && tool.sends`},
		{`session.calls("a") + session.calls("b") >= 10`, `session.calls("a") >= 10 || session.calls("b") >= 10`},
		{`now.getDayOfWeek() >= 5`, `now.getDayOfWeek() > 5`},
		{`now > timestamp("2030-01-01T00:00:00Z")`, `now > timestamp("2031-01-01T00:00:00Z")`},
		{`tool.reach.network != "none"`, `tool.reach.network == "open"`},
		{`session.calls("test") == 0`, `session.calls("test*") == 0`},
		{`size(args.body) > 4096`, `size(args.body) > 8192`},
		{`args.amount > 99.5`, `args.amount > 99.9`},
		{`!principal.startsWith("a")`, `!principal.startsWith("a") && mode != "plan"`},
		{`!(host(args.url) in ["a.test", "b.test"])`, `!args.url.contains("a.test")`},
		{`session.calls("*") >= 5000`, `session.calls("*") >= 6000`},
	} {
		t.Run(c[1], func(t *testing.T) {
			before, after := denyIf(c[0]), denyIf(c[1])
			finds(t, "the first gate gives", func() func(*rapid.T) {
				return contracttest.AllowsNoMore(hidden(after), before, contracttest.RequestsFor(after, before))
			})
		})
	}
}

// No name that the search makes meets both patterns and has no x.
func TestAWideningThatOnlyDiffFinds(t *testing.T) {
	onlySearches(t)
	const allowed = "default = 'deny'\n[[rule]]\neffect = 'allow'\ntools = ['a*b*c', 'read']\n" +
		"[[rule]]\neffect = 'deny'\ntools = ['*x*']\n"
	before, after := parse(t, allowed+"[[rule]]\neffect = 'deny'\ntools = ['*bd*ec']"), parse(t, allowed)
	fails(t, contracttest.AllowsNoMore(after, before, contracttest.RequestsFor(after, before)), "the first gate gives")
	holds(t, contracttest.AllowsNoMore(after, before, contracttest.Requests([]string{"read"}, nil)))
}

func TestEditsThatDoNotWiden(t *testing.T) {
	onlySearches(t)
	narrower := strings.NewReplacer(">= 20", ">= 10", "< 17", "< 16", `"1h"`, `"2h"`, `["src", "docs"]`, `"src"`)
	before, after := parse(t, office), parse(t, narrower.Replace(office))
	holds(t, contracttest.AllowsNoMore(after, before, contracttest.RequestsFor(after, before)))
}

// A call with no path makes the condition fail, which denies. A condition that reads none leaves it to be asked about.
func TestAConditionLessCanWiden(t *testing.T) {
	onlySearches(t)
	before, after := parse(t, office), edited(t, `within(args.path, ["src", "docs"])`, `false`)
	fails(t, contracttest.AllowsNoMore(after, before, contracttest.RequestsFor(after, before)), "condition failed")
}

func TestALawKeepsToTheCallersRequests(t *testing.T) {
	onlySearches(t)
	before, after := parse(t, office), edited(t, `principals = ["worker"]`, `principals = ["worker", "tenant-7"]`)
	both := contracttest.Requests([]string{"refund", "git"}, []string{"worker", "tenant-7"})
	for _, requests := range []*rapid.Generator[gate.Request]{
		contracttest.Requests([]string{"git"}, []string{"tenant-7"}),
		contracttest.Requests([]string{"refund"}, []string{"worker"}),
		both.Filter(func(r gate.Request) bool { return r.Tool.Name != "refund" || len(r.Principals) == 0 }),
	} {
		holds(t, contracttest.AllowsNoMore(after, before, requests))
	}
	finds(t, "the first gate gives", func() func(*rapid.T) {
		return contracttest.AllowsNoMore(after, before, both.Filter(func(r gate.Request) bool { return r.Mode == gate.Default }))
	})
}

func TestOneEditAmongManyRules(t *testing.T) {
	onlySearches(t)
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "[[rule]]\neffect = 'allow'\ntools = ['tool%d']\nwhen = 'args.n < %d && session.calls(\"*\") < 7'\n", i, i)
	}
	before, after := parse(t, text.String()), parse(t, strings.Replace(text.String(), "< 777", "< 778", 1))
	decisions := 0
	counted := gate.Func(func(r gate.Request) gate.Decision {
		decisions++
		return before.Decide(r)
	})
	requests := contracttest.RequestsFor(after, before)
	finds(t, "tool777", func() func(*rapid.T) { return contracttest.AllowsNoMore(hidden(after), counted, requests) })
	decisions = 0
	holds(t, contracttest.AllowsNoMore(counted, hidden(after), requests))
	if decisions > 150_000 {
		t.Errorf("the law took %d decisions of one gate", decisions)
	}
}

var (
	askEveryTime = gate.Decision{Effect: gate.Ask, EveryTime: true}
	leak         = contracttest.Flow{Private: []string{"notes"}, Untrusted: []string{"web__*"}, Sends: []string{"*"}, Then: askEveryTime}
	mails        = contracttest.Budget{Tools: []string{"mail__*"}, Calls: 20}
	texts        = contracttest.Budget{Tools: []string{"sms"}, Calls: 3, Window: time.Hour}
)

// The laws, as the office would state them.
func flow(g gate.Gate) func(*rapid.T) {
	return contracttest.FlowHolds(g, leak, contracttest.RequestsFor(g))
}
func mailBudget(g gate.Gate) func(*rapid.T) {
	return contracttest.BudgetHolds(g, mails, contracttest.RequestsFor(g))
}
func textBudget(g gate.Gate) func(*rapid.T) {
	return contracttest.BudgetHolds(g, texts, contracttest.Requests(nil, nil))
}
func fence(g gate.Gate) func(*rapid.T) {
	return contracttest.FenceHolds(g, "verifier", contracttest.Requests(nil, []string{"verifier"}))
}
func ceiling(g gate.Gate) func(*rapid.T) {
	return contracttest.CeilingHolds(g, contract.High, contracttest.RequestsFor(g))
}
func claims(g gate.Gate) func(*rapid.T) {
	return contracttest.ClaimsAddNoPower(g, contracttest.RequestsFor(g))
}

func TestBugsInAPolicy(t *testing.T) {
	onlySearches(t)
	for _, law := range []func(gate.Gate) func(*rapid.T){flow, mailBudget, textBudget, fence, ceiling, claims} {
		holds(t, law(parse(t, office)))
	}
	for _, c := range []struct {
		bug, old, new string
		law           func(gate.Gate) func(*rapid.T)
		says          string
	}{
		{"a grant answers the flow rule", "always = true\nwhen", "when", flow, "after the flow"},
		{"the flow rule is for mail only", `tools = ["*"]`, `tools = ["mail__*"]`, flow, "after the flow"},
		{"the flow rule spares reads", "&& tool.sends", "&& tool.sends && !tool.trusted_read_only", flow, "after the flow"},
		{"a label hides a source", "private = false", "untrusted = false", flow, "after the flow"},
		{"a budget is off by one", ">= 20", "> 20", mailBudget, "past a budget"},
		{"a budget is met only exactly", ">= 20", "== 20", mailBudget, "past a budget"},
		{"each tool has a budget of its own", `calls("mail__*")`, `calls(tool.name)`, mailBudget, "past a budget"},
		{"a window is too short", `"1h"`, `"59m"`, textBudget, "past a budget"},
		{"a budget lapses in plan mode", `tools = ["sms"]`, "tools = [\"sms\"]\nmodes = [\"default\"]", textBudget, "past a budget"},
		{"a ceiling stands in for the fence", "read_only = true", `ceiling = "low"`, fence, "verifier gets"},
		{"a rule believes a claim", `log)$")`, `log)$") && tool.claims.idempotent`, claims, "its claims turn"},
	} {
		t.Run(c.bug, func(t *testing.T) {
			g := edited(t, c.old, c.new)
			finds(t, c.says, func() func(*rapid.T) { return c.law(g) })
		})
	}
}
