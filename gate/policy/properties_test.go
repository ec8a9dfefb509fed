package policy_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A rule and a file are a policy as plain data. A zero field is an absent key.
type (
	rule struct {
		Effect                   gate.Effect
		Tools, Principals, Modes []string
		Min, Max                 contract.Risk
		Provenance               string
		ReadOnly                 contract.Hint
		When                     bool // args.n > 0
	}
	file struct {
		gate.Basic
		Rules []rule
	}
)

var (
	effects = rapid.SampledFrom([]gate.Effect{gate.Deny, gate.Ask, gate.Allow, gate.Allow})
	risks   = rapid.SampledFrom([]contract.Risk{0, 0, 0, 0, contract.Low, contract.Medium, contract.High, contract.Destructive})
	names   = rapid.StringMatching(`(long_name_){0,3}[ab]{1,3}`)
	rules   = rapid.Custom(func(t *rapid.T) rule {
		return rule{
			Effect:     effects.Draw(t, "effect"),
			Tools:      rapid.SliceOfN(rapid.OneOf(names, rapid.StringMatching(`[ab*]{1,4}`)), 1, 2).Draw(t, "tools"),
			Principals: rapid.SampledFrom([][]string{nil, nil, {"p"}, {"q"}, {"p", "q"}}).Draw(t, "principals"),
			Modes:      rapid.SampledFrom([][]string{nil, nil, {"plan"}, {"default"}, {"default", "plan"}}).Draw(t, "modes"),
			Min:        risks.Draw(t, "min"), Max: risks.Draw(t, "max"),
			Provenance: rapid.SampledFrom([]string{"", "", "", "declared", "trusted"}).Draw(t, "provenance"),
			ReadOnly:   rapid.SampledFrom([]contract.Hint{contract.Absent, contract.Absent, contract.Yes, contract.No}).Draw(t, "read-only"),
			When:       rapid.IntRange(0, 5).Draw(t, "when") == 5,
		}
	})
	files = rapid.Custom(func(t *rapid.T) file {
		principals := map[string]gate.Limits{"p": {Ceiling: risks.Draw(t, "p")}, "q": {}, "verifier": {ReadOnly: true}}
		return file{gate.Basic{Ceiling: risks.Draw(t, "ceiling"), Default: effects.Draw(t, "default"), Principals: principals}, rapid.SliceOfN(rules, 0, 20).Draw(t, "rules")}
	})
	requests = rapid.Custom(func(t *rapid.T) gate.Request {
		r := contracttest.Requests(nil, []string{"p", "q"}).Draw(t, "request")
		r.Tool.Name, r.AnyArgs = names.Draw(t, "name"), false
		r.Args = []byte(rapid.SampledFrom([]string{`{"n":1}`, `{"n":0}`, `{}`}).Draw(t, "args"))
		return r
	})
)

func key[T any](name string, value T, present bool) string {
	if !present {
		return ""
	}
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%s = %s\n", name, data)
}

func (f file) String() string {
	text := key("default", f.Default.String(), true) + key("ceiling", f.Ceiling, f.Ceiling != 0)
	for name, l := range f.Principals {
		text += "[principals." + name + "]\n" + key("ceiling", l.Ceiling, l.Ceiling != 0) + key("read_only", true, l.ReadOnly)
	}
	for _, r := range f.Rules {
		text += "[[rule]]\n" + key("effect", r.Effect.String(), true) + key("tools", r.Tools, true) + key("principals", r.Principals, r.Principals != nil) +
			key("modes", r.Modes, r.Modes != nil) + key("min_risk", r.Min, r.Min != 0) + key("max_risk", r.Max, r.Max != 0) +
			key("provenance", r.Provenance, r.Provenance != "") + key("trusted_read_only", r.ReadOnly, r.ReadOnly != contract.Absent) + key("when", "args.n > 0", r.When)
	}
	return text
}

func (u rule) matches(r gate.Request, principal string) bool {
	named := slices.ContainsFunc(u.Tools, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(r.Tool.Name)
	})
	return named && (u.Principals == nil || slices.Contains(u.Principals, principal)) && (u.Modes == nil || slices.Contains(u.Modes, r.Mode.String())) &&
		r.Tool.Risk >= u.Min && (u.Max == 0 || r.Tool.Risk <= u.Max) && (u.Provenance == "" || u.Provenance == r.Tool.Provenance.String()) &&
		(u.ReadOnly == contract.Absent || u.ReadOnly == contract.HintOf(r.Tool.TrustedReadOnly))
}

// naive is the order of precedence in the package's comment, read from top to bottom.
func (f file) naive(r gate.Request, principal string) gate.Effect {
	limits, known := f.Principals[principal]
	if !known && principal != "" || limits.ReadOnly && !r.Tool.TrustedReadOnly || slices.ContainsFunc([]contract.Risk{f.Ceiling, limits.Ceiling}, func(c contract.Risk) bool { return c != 0 && r.Tool.Risk > c }) {
		return gate.Deny
	}
	held := r.Mode == gate.Plan && !r.Tool.TrustedReadOnly
	var matched, reached [3]bool
	for _, u := range f.Rules {
		if !u.matches(r, principal) || u.When && string(r.Args) == `{"n":0}` {
			continue
		} else if u.Effect == gate.Deny || u.When && string(r.Args) == `{}` {
			return gate.Deny
		}
		matched[u.Effect], reached[u.Effect] = true, reached[u.Effect] || !held || slices.Contains(u.Modes, "plan")
	}
	switch {
	case f.Default == gate.Deny && !reached[gate.Allow] && !reached[gate.Ask]:
		return gate.Deny
	case matched[gate.Ask] || r.Tool.Claims.RequiresApproval:
		return gate.Ask
	case reached[gate.Allow] || r.Tool.TrustedReadOnly:
		return gate.Allow
	case held:
		return gate.Ask
	}
	return f.Default
}

// compare draws requests, and checks how the answers of two gates stand to each other.
func compare(t *rapid.T, a, b gate.Gate, holds func(a, b gate.Effect) bool) {
	for _, r := range rapid.SliceOfN(requests, 10, 10).Draw(t, "requests") {
		if x, y := a.Decide(r), b.Decide(r); !holds(x.Effect, y.Effect) {
			t.Fatalf("%+v gets %s (%s), then %s (%s)", r, x.Effect, x, y.Effect, y)
		}
	}
}

func same(a, b gate.Effect) bool   { return a == b }
func noMore(a, b gate.Effect) bool { return b <= a }

func TestProperties(t *testing.T) {
	for name, property := range map[string]func(*rapid.T, file){
		"the index equals a naive reading": func(t *rapid.T, f file) {
			compare(t, parse(t, f.String()), gate.Func(func(r gate.Request) gate.Decision {
				if len(r.Principals) == 0 {
					return gate.Decision{Effect: f.naive(r, "")}
				}
				effect := gate.Allow
				for _, principal := range r.Principals {
					effect = min(effect, f.naive(r, principal))
				}
				return gate.Decision{Effect: effect}
			}), same)
		},
		"order never matters": func(t *rapid.T, f file) {
			compare(t, parse(t, f.String()), parse(t, file{f.Basic, rapid.Permutation(f.Rules).Draw(t, "order")}.String()), same)
		},
		"a deny rule never allows more": func(t *rapid.T, f file) {
			deny := rules.Draw(t, "rule")
			deny.Effect = gate.Deny
			compare(t, parse(t, f.String()), parse(t, file{f.Basic, append(f.Rules, deny)}.String()), noMore)
		},
		"a narrower principal never gets more": func(t *rapid.T, f file) {
			before := parse(t, f.String())
			f.Principals["p"] = f.Principals["p"].Narrow(gate.Limits{Ceiling: risks.Draw(t, "ceiling"), ReadOnly: rapid.Bool().Draw(t, "fence")})
			compare(t, before, parse(t, f.String()), noMore)
		},
		"with no rules it is Basic": func(t *rapid.T, f file) { compare(t, parse(t, file{Basic: f.Basic}.String()), f.Basic, same) },
		"explain decides the same": func(t *rapid.T, f file) {
			p := parse(t, f.String())
			compare(t, p, gate.Func(func(r gate.Request) gate.Decision { return p.Explain(r).Decision }), same)
		},
		"a listing hides nothing that can run": func(t *rapid.T, f file) {
			p := parse(t, f.String())
			compare(t, gate.Func(func(r gate.Request) gate.Decision { r.AnyArgs, r.Args = true, nil; return p.Decide(r) }), p, noMore)
		},
		"no policy opens the fence": func(t *rapid.T, f file) { contracttest.FenceHolds(parse(t, f.String()), "verifier", requests)(t) },
		"a ceiling is monotone": func(t *rapid.T, f file) {
			contracttest.CeilingIsMonotone(func(c contract.Risk) gate.Gate { f.Ceiling = c; return parse(t, f.String()) }, requests)(t)
		},
	} {
		t.Run(name, func(t *testing.T) { testenv.Check(t, 200, func(t *rapid.T) { property(t, files.Draw(t, "policy")) }) })
	}
}
