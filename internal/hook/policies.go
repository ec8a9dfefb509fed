package hook

import (
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// policies are the one that setup recorded and the present one, with the operator's. The
// stricter counts, so an edit can only tighten until setup has shown it.
type policies []*policy.Policy

// loadPolicies returns those that load, beside any error.
func loadPolicies(p workspace.Places, recorded string) (policies, error) {
	shown, err := policy.Parse(p.Root, workspace.PolicyFile+" as setup recorded it", []byte(recorded))
	if err != nil {
		return nil, err
	}
	present, err := policy.Watch(p.Root, filepath.FromSlash(workspace.PolicyFile), p.State.OperatorPolicy())
	if err != nil {
		return policies{shown}, err
	}
	return policies{shown, present}, nil
}

// present is the one that serve decides by. Call it only if all have loaded.
func (ps policies) present() *policy.Policy { return ps[len(ps)-1] }

func (ps policies) allow(r gate.Request) bool {
	return !slices.ContainsFunc(ps, func(p *policy.Policy) bool { return p.Decide(r).Effect != gate.Allow })
}

// allowByName reports whether each policy has an allow rule that names the tool. A default,
// or a rule for every tool, says what may run, and not what needs no prompt.
func (ps policies) allowByName(r gate.Request) bool {
	return !slices.ContainsFunc(ps, func(p *policy.Policy) bool { return !AllowsByName(p, r) })
}

// AllowsByName reports whether a policy has an allow rule that names the tool, and matches the call.
func AllowsByName(p *policy.Policy, r gate.Request) bool {
	allows := func(m policy.Match) bool { return m.Matched && m.Effect == gate.Allow }
	return slices.ContainsFunc(naming(p, r, toolname.Join("any", "tool")), allows)
}

// restrict returns the strictest deny or ask rule that names one of the client's own tools, or nil.
func (ps policies) restrict(r gate.Request, ownName string) (strictest *Answer, source string) {
	for _, p := range ps {
		belowEveryCeiling := r
		belowEveryCeiling.Tool.Risk = contract.Low
		d := p.Decide(belowEveryCeiling)
		for _, m := range naming(p, r, toolname.Join("any", ownName)) {
			switch {
			case d.Effect == gate.Deny && d.Source == m.Source: // which a condition that fails does too
				return &Answer{gate.Deny, d.String()}, m.Source
			case m.Matched && m.Effect == gate.Deny:
				return &Answer{gate.Deny, "a deny rule matches (" + m.Source + ")"}, m.Source
			case m.Matched && m.Effect == gate.Ask:
				strictest, source = &Answer{gate.Ask, "an ask rule matches (" + m.Source + ")"}, m.Source
			}
		}
	}
	return strictest, source
}

// naming returns the rules whose tools match a call's name, and not the name other.
func naming(p *policy.Policy, r gate.Request, other string) []policy.Match {
	rules := p.Explain(r).Rules
	r.Tool.Name = other
	general := p.Explain(r).Rules
	return slices.DeleteFunc(rules, func(m policy.Match) bool {
		return slices.ContainsFunc(general, func(g policy.Match) bool { return g.Source == m.Source })
	})
}
