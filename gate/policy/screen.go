package policy

import (
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// Screen implements [gate.Screener]. It denies for a broken file, an unknown principal,
// a deny rule that asks nothing of the tool but its name, and a default of deny that no
// rule could override for that name.
func (p *Policy) Screen(r gate.Request) (gate.Decision, bool) {
	s := p.current()
	if s.fault != nil {
		return s.refusal.Decision, true
	}
	principals := r.Principals
	if len(principals) == 0 {
		principals = []string{""}
	}
	for _, f := range s.Files {
		for _, principal := range r.Principals {
			if !s.Knows(f, principal) {
				return unknownPrincipal.Decision, true
			}
		}
		for _, principal := range principals {
			if d, denied := screen(f, r.Tool.Name, r.Mode, principal); denied {
				return d, true
			}
		}
	}
	return gate.Decision{}, false
}

func screen(f *rules.File, called string, mode gate.Mode, principal string) (gate.Decision, bool) {
	all := rules.PossibleCells.Where(func(c rules.Cell) bool { return c.Plan() == mode.IsPlan() })
	closed := f.Fallback.Effect == gate.Deny
	covers := func(pattern string) bool { return toolname.Covers(pattern, called) }
	overlaps := func(pattern string) bool { return toolname.Overlaps(pattern, called) }
	for _, r := range f.Rules {
		if r.Effect != gate.Deny {
			closed = closed && (!r.Covers(principal) || !slices.ContainsFunc(r.Tools, overlaps))
		} else if !r.Conditional() && r.Cells&all == all && r.Covers(principal) && slices.ContainsFunc(r.Tools, covers) {
			return r.Decision, true
		}
	}
	return f.Fallback.Decision, closed
}
