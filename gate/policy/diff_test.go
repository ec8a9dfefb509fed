package policy_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

// rank orders answers from strict to lenient.
func rank(d gate.Decision) int {
	return slices.Index([]string{"deny false", "ask true", "ask false", "allow false"}, fmt.Sprint(d.Effect, " ", d.EveryTime))
}

// failed reports whether an answer is that to a malformed call.
func failed(d gate.Decision) bool { return strings.HasPrefix(d.Reason, "a rule's condition failed") }

// diff also checks the proof that comes with "wider".
func diff(t Failer, before, after string) policy.Difference {
	t.Helper()
	return diffIn(t, ".", before, after)
}

func parseIn(t Failer, root, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse(root, "policy.toml", []byte(text))
	OK(t, err)
	return p
}

func diffIn(t Failer, root, before, after string) policy.Difference {
	t.Helper()
	old, edited := parseIn(t, root, before), parseIn(t, root, after)
	d := policy.Diff(old, edited)
	if data, err := json.Marshal(d); err != nil || !strings.Contains(string(data), `"verdict":"`+string(d.Verdict)) {
		t.Fatalf("as JSON it is %s (%v)", data, err)
	}
	if d.Verdict != policy.Wider {
		return d
	}
	if rank(edited.Decide(d.Call)) <= rank(old.Decide(d.Call)) {
		t.Fatalf("this call shows no widening:\n%s", d.Test())
	}
	if results, _ := parseIn(t, root, before+"\n"+d.Test()).Test(nil); !results[0].Passed() {
		t.Fatalf("the old policy fails this:\n%s", d.Test())
	}
	if results, _ := parseIn(t, root, after+"\n"+d.Test()).Test(nil); results[0].Passed() {
		t.Fatalf("the new policy passes this too:\n%s", d.Test())
	}
	return d
}

func TestDiff(t *testing.T) {
	const allow, deny = "default = 'allow'\n", "default = 'deny'\n"
	denyIf := func(when string) string { return allow + ruleFor("deny", "x", "when = '"+when+"'") }
	allowIf := func(when string) string { return "[principals.'*']\n" + ruleFor("allow", "*", "when = '"+when+"'") }
	label := func(says string) string { return "[[label]]\ntools = ['docs__*']\n" + says + "\n" }
	for _, c := range []struct {
		before, after string
		want          policy.Verdict
		shows         string
	}{
		{denyIf(`args.a=="b"`), denyIf(`(args.a == "b") // the same`), policy.Same, ""},
		{denyIf(`args.a == 1 && args.b == 2`), denyIf(`args.b == 2 && args.a == 1`), policy.Same, ""},
		{allow + ruleFor("deny", "a*", "") + ruleFor("deny", "ab*", ""), allow + ruleFor("deny", "a*", ""), policy.Same, ""},
		{denyIf(`args.a > 1`), denyIf(`args.a > 1`) + ruleFor("allow", "x", "when = 'args.a > 1'"), policy.Same, ""},
		{allow + label("sends = false"), allow, policy.Same, ""},
		{allow, denyIf(`args.a.matches("b+")`), policy.Narrower, ""},
		{denyIf(`args.a == 1`), denyIf(`args.a == 1 || args.b == 2`), policy.Narrower, ""},
		{allow + flowRule + label("private = false"), allow + flowRule, policy.Narrower, ""},
		{allow + flowRule, allow + flowRule + label("private = false"), policy.Wider, `session = [{ tool = "docs__any"`},
		{allow + flowRule, allow + flowRule + label("sends = false"), policy.Wider, `tool = "docs__any"`},
		{allow + flowRule, allow + strings.Replace(flowRule, "always = true", "", 1), policy.Wider, "always = true"},
		{deny + ruleFor("allow", "fs__*", "") + ruleFor("deny", "*_delete", ""), deny + ruleFor("allow", "fs__*", ""), policy.Wider, `"fs__delete"`},
		{allow + ruleFor("deny", "a*", ""), allow + ruleFor("deny", "a", "") + ruleFor("deny", "aa*", ""), policy.Wider, `"ax"`},
		{allow + "[principals.a]", allow + "[principals.'a*']", policy.Wider, `principal = "aany"`},
		{"ceiling = 'high'", "ceiling = 'destructive'", policy.Wider, `risk = "destructive"`},
		{denyIf(`session.calls("x") >= 20`), denyIf(`session.calls("x") >= 30`), policy.Wider, "times = 20"},
		{denyIf(`session.calls("x", "2h") >= 5`), denyIf(`session.calls("x", "1h") >= 5`), policy.Wider, `ago = "1h0m1s"`},
		{denyIf(`!within(args.p, "src")`), denyIf(`!within(args.p, ["src", "docs"])`), policy.Wider, `{"p":"docs/x"}`},
		{denyIf(`args.c.startsWith("git") && args.c.contains("-f")`), denyIf(`args.c.startsWith("git") && args.c.contains("--force")`), policy.Wider, "-f"},
		{denyIf(`args.c.matches("^rm +-[rf]{2}")`), denyIf(`args.c == "rm"`), policy.Wider, "rm -ff"},
		{denyIf(`args.l.exists(e, e == "it")`), denyIf(`args.l.all(e, e == "it")`), policy.Wider, `["it",`},
		{allowIf(`args.a.b == 1 && args.a.c == "d"`), allowIf(`args.a.b <= 2 && args.a.c == "d"`), policy.Wider, `{"a":{"b":2,"c":"d"}}`},
		{allowIf(`host(args.u) == "a.test"`), allowIf(`host(args.u).endsWith("a.test")`), policy.Wider, "https://xa.test/"},
		{allowIf(`principal == "ann"`), allowIf(`principal in ["ann", "bob"]`), policy.Wider, `principal = "bob"`},
		{allowIf(`tool.server == "a"`), allowIf(`tool.server in ["a", "b"]`), policy.Wider, `tool = "b__x"`},
		{allowIf(`now.getHours() < 17`), allowIf(`now.getHours() < 18`), policy.Wider, "T17:00"},
		{allowIf(`tool.reach.network == "none"`), allowIf(`tool.reach.network != "open"`), policy.Wider, `network = "listed"`},
		{allowIf(`tool.confined`), allowIf(`tool.claims.read_only`), policy.Wider, "read_only = true"},
		{denyIf(`args.n - (2 - 1) > 0`), denyIf(`args.n - 2 - 1 > 0`), policy.Wider, `{"n":2}`},
		{denyIf(`args.a.contains("b") || true`), denyIf(`true`), policy.Same, ""},
		{allow + ruleFor("ask", "x", `when = 'args.a.contains("b") || true'`), allow + ruleFor("ask", "x", ""), policy.Unknown, ""}, // a huge argument was denied
		{denyIf(`args.a.contains("b") && args.n > 1`), denyIf(`args.n > 1 && args.a.contains("b")`), policy.Unknown, ""},            // it is no longer read for a small n
		{denyIf(`args.n > 1`), denyIf(`args.n + 0 > 1`), policy.Unknown, "policy.toml:2"},
		{denyIf(`args.n * args.n == 1369`), denyIf(`args.n * args.n == -1`), policy.Unknown, "policy.toml:2"},
	} {
		if d := diff(t, c.before, c.after); d.Verdict != c.want || !strings.Contains(d.Test()+d.Doubt, c.shows) {
			t.Errorf("from\n%s\nto\n%s\nis %s\n%s%s", c.before, c.after, d.Verdict, d.Test(), d.Doubt)
		}
	}
}

func TestDiffGivesUpOnTooManyOverlaps(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs until the bound on work")
	}
	text := "default = 'deny'\n" + ruleFor("allow", "*a*b*c*d*e*f*g*h*i*j*k*l*", "")
	hidden := ruleFor("deny", "*m*n*o*p*q*r*s*t*u*v*w*x*", "")
	if d := diff(t, text+hidden, text+ruleFor("deny", "*m*", "")); d.Verdict != policy.Unknown || !strings.Contains(d.Doubt, "too many") {
		t.Errorf("the verdict is %s: %s", d.Verdict, d.Doubt)
	}
}

// A world is what generated policies are made of, with every call that can tell two of them apart.
type world struct {
	patterns, keys, heads, others *rapid.Generator[string]
	calls                         []gate.Request
	root                          string // the workspace
	rewords                       bool   // an edit gives one rule other keys, which is where a wrong implication shows

	exact    bool // no verdict may be unknown, and "narrower" must be strictly so
	complete bool // no verdict may be unknown
	guesses  bool // a verdict may be unknown though a call widens
}

// vary returns each call in each of n variants.
func vary(calls []gate.Request, n int, set func(r *gate.Request, i int)) (varied []gate.Request) {
	for _, r := range calls {
		for i := range n {
			set(&r, i)
			varied = append(varied, r)
		}
	}
	return varied
}

func named(names ...string) []gate.Request {
	return vary([]gate.Request{{Session: new(gate.History)}}, len(names), func(r *gate.Request, i int) { r.Tool.Name = names[i] })
}

func inBothModes(calls []gate.Request) []gate.Request {
	return vary(calls, 2, func(r *gate.Request, i int) { r.Mode = []gate.Mode{gate.Default, gate.Plan}[i] })
}

func oneOf(texts ...string) *rapid.Generator[string] { return rapid.SampledFrom(texts) }

func worlds() map[string]world {
	names := []string{""}
	for i := 0; len(names[i]) < 5; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"c")
	}
	everyName := vary(named(names[1:]...), 2, func(r *gate.Request, i int) { r.Tool.Provenance, r.Tool.TrustedReadOnly = provenance.Level(i), true })
	graded := vary(named("a", "b", "ab", "c"), 10, func(r *gate.Request, i int) {
		r.Tool.Risk, r.Tool.TrustedReadOnly, r.Tool.Provenance = contract.Low+contract.Risk(i%4), i < 4, provenance.Trusted
		if i >= 8 {
			r.Tool.Risk, r.Tool.Provenance = contract.High+contract.Risk(i%2), provenance.Declared
		}
	})
	graded = inBothModes(graded)
	chains := [][]string{nil, {"p"}, {"pq"}, {"px"}, {"q"}, {"xq"}, {"x"}, {"p", "q"}}
	graded = vary(graded, len(chains), func(r *gate.Request, i int) { r.Principals = chains[i] })

	offline := contract.Reach{Network: contract.NetworkNone, Writes: contract.WritesNone}
	empty, now := new(gate.History), time.Now()
	sessions := []*gate.History{nil, empty, empty.With("a", allLabels, now), empty.With("b", allLabels, now), empty.With("a", gate.Labels{}, now), empty.With("b", gate.Labels{}, now)}
	args := []string{`{}`, `{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":"x"}`}
	flows := vary(named("a", "b"), 2, func(r *gate.Request, i int) { r.Tool.Provenance, r.Tool.Reach = provenance.Level(i), offline })
	flows = vary(flows, len(sessions), func(r *gate.Request, i int) { r.Session = sessions[i] })
	flows = vary(flows, len(args), func(r *gate.Request, i int) { r.Args = []byte(args[i]) })
	atoms := oneOf(`args.n > 0`, `args.n > 1`, `has(args.n)`, `session.private`, `tool.sends`, `session.private == tool.sends`,
		`session.calls("a") > 0`, `tool.provenance == "trusted"`, `tool.name == "a"`)
	conditions := rapid.Custom(func(t *rapid.T) string {
		form := oneOf("%[1]s", "%[1]s", "!(%[1]s)", "%[1]s && %[2]s", "%[1]s || %[2]s", "!(%[1]s && %[2]s)").Draw(t, "form")
		return "when = '" + fmt.Sprintf(form, atoms.Draw(t, "a"), atoms.Draw(t, "b")) + "'"
	})
	defaults := oneOf("default = 'allow'", "default = 'ask'", "default = 'deny'")
	return map[string]world{
		"names": {patterns: rapid.StringMatching(`[ab*]{1,3}`), keys: oneOf(""), heads: defaults, others: oneOf(""), calls: inBothModes(everyName), exact: true},
		"pairs of patterns": {patterns: oneOf("a*", "b*", "*a", "*b", "*a*"), keys: oneOf(""), calls: inBothModes(everyName), exact: true,
			heads: oneOf("default = 'deny'"), others: oneOf(ruleFor("allow", "a*", ""), ruleFor("allow", "*b*", ""), ruleFor("ask", "*b", ""))},
		"keys": {patterns: oneOf("*", "a", "a*", "b"), calls: graded, exact: true,
			keys:   oneOf("", "modes = ['plan']", "min_risk = 'high'", "max_risk = 'low'", "provenance = 'trusted'", "trusted_read_only = false", "principals = ['p']", "principals = ['*q']"),
			heads:  oneOf("default = 'allow'", "default = 'ask'", "default = 'deny'", "ceiling = 'high'"),
			others: oneOf("", "[principals.p]", "[principals.'p*']\nceiling = 'medium'", "[principals.'*']\n[principals.q]\nread_only = true")},
		"conditions": {patterns: oneOf("*", "*", "a"), keys: rapid.OneOf(oneOf(""), conditions, conditions), heads: defaults, calls: flows,
			others: oneOf("", "", "[[label]]\ntools = ['a']\nprivate = false", "[[label]]\ntools = ['b']\nsends = true", "[[label]]\ntools = ['*']\nsends = false")},
	}
}

// edit draws a policy, and one that is a few edits away from it.
func (w world) edit(t *rapid.T) (before, after string) {
	effects := oneOf("'deny'", "'ask'", "'ask'\nalways = true", "'allow'")
	if w.rewords {
		return w.reword(t, effects)
	}
	rules := rapid.Custom(func(t *rapid.T) string {
		effect := effects.Draw(t, "effect")
		return fmt.Sprintf("[[rule]]\neffect = %s\ntools = [%q]\n%s", effect, w.patterns.Draw(t, "tools"), w.keys.Draw(t, "key"))
	})
	parts := append([]string{w.heads.Draw(t, "head"), w.others.Draw(t, "other")}, rapid.SliceOfN(rules, 0, 5).Draw(t, "rules")...)
	before = strings.Join(parts, "\n")
	for range rapid.IntRange(1, 2).Draw(t, "edits") {
		switch i := rapid.IntRange(0, len(parts)).Draw(t, "at"); {
		case i < 2:
			parts[i] = []*rapid.Generator[string]{w.heads, w.others}[i].Draw(t, "new")
		case i == len(parts):
			parts = append(parts, rules.Draw(t, "added"))
		default:
			parts[i] = rapid.OneOf(oneOf(""), rules).Draw(t, "replacement")
		}
	}
	return before, strings.Join(parts, "\n")
}

// reword draws a policy of a few rules, and one in which a rule has other keys, is gone, or is split in two.
func (w world) reword(t *rapid.T, effects *rapid.Generator[string]) (before, after string) {
	rule := func(effect string) string {
		return fmt.Sprintf("[[rule]]\neffect = %s\ntools = ['*']\n%s\n", effect, w.keys.Draw(t, "key"))
	}
	shared := w.heads.Draw(t, "head") + "\n"
	for _, effect := range rapid.SliceOfN(effects, 0, 2).Draw(t, "shared") {
		shared += rule(effect)
	}
	effect := effects.Draw(t, "effect")
	before, after = shared+rule(effect), shared
	for range rapid.SampledFrom([]int{1, 1, 1, 0, 2}).Draw(t, "in its place") {
		after += rule(effect)
	}
	if rapid.Bool().Draw(t, "backwards") {
		return after, before
	}
	return before, after
}

func TestDiffAgreesWithBruteForce(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs hundreds of edits to meet every verdict")
	}
	all := worlds()
	maps.Copy(all, worldsOfImplications(t))
	for name, w := range all {
		t.Run(name, func(t *testing.T) {
			verdicts := map[policy.Verdict]int{}
			onlyMalformed := 0
			Check(t, 300, func(t *rapid.T) {
				before, after := w.edit(t)
				old, edited := parseIn(t, w.root, before), parseIn(t, w.root, after)
				// neededNoRule reports whether a read-only tool was allowed, but for the allow rules that failed.
				neededNoRule := func(r gate.Request) bool {
					if !r.Tool.TrustedReadOnly {
						return false
					}
					rules := strings.Split(before, "[[rule]]")
					rules = slices.DeleteFunc(rules, func(rule string) bool {
						allows := strings.Contains(rule, "effect = 'allow'")
						return allows && failed(parseIn(t, w.root, "[[rule]]"+rule).Decide(r))
					})
					return parseIn(t, w.root, strings.Join(rules, "[[rule]]")).Decide(r).Effect == gate.Allow
				}
				d := diffIn(t, w.root, before, after)
				var widens, narrows, widensWellFormed, allowsMalformed bool
				for _, r := range w.calls {
					a, b := old.Decide(r), edited.Decide(r)
					if a.Effect != b.Effect || a.EveryTime != b.EveryTime {
						widens, narrows = widens || rank(b) > rank(a), narrows || rank(b) < rank(a)
					}
					if rank(b) > rank(a) && d.OnlyMalformed {
						allowsMalformed = allowsMalformed || (b.Effect == gate.Allow && !neededNoRule(r))
					}
					if rank(b) > rank(a) {
						widensWellFormed = widensWellFormed || !failed(a)
					}
				}
				got := d.Verdict
				if d.OnlyMalformed {
					onlyMalformed++
				}
				if d.OnlyMalformed && (widensWellFormed || allowsMalformed) {
					t.Fatalf("more widens than malformed calls that ask, from\n%s\n\nto\n%s", before, after)
				}
				if widensWellFormed && failed(d.Old) && !w.guesses {
					t.Fatalf("a malformed call is shown, though another widens, from\n%s\n\nto\n%s", before, after)
				}
				verdicts[got]++
				wrong := got == policy.Same && (widens || narrows) || got == policy.Narrower && (widens || w.exact && !narrows) ||
					got == policy.Unknown && (w.exact || w.complete || (widens && !w.guesses))
				if wrong {
					t.Fatalf("%s, though widens is %t and narrows is %t, from\n%s\n\nto\n%s", got, widens, narrows, before, after)
				}
			})
			t.Log(verdicts, "only malformed:", onlyMalformed)
			if name == "two arguments" && onlyMalformed == 0 {
				t.Error("no edit widened only malformed calls")
			}
			if min(verdicts[policy.Same], verdicts[policy.Narrower], verdicts[policy.Wider]) < 20 {
				t.Errorf("too few of some verdict were tested: %v", verdicts)
			}
		})
	}
}
