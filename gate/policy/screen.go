package policy

import (
	"slices"

	"github.com/toolgrade/toolgrade/gate"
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
	for _, f := range s.files {
		for _, principal := range r.Principals {
			if !s.knows(f, principal) {
				return unknownPrincipal.Decision, true
			}
		}
		for _, principal := range principals {
			if d, denied := f.screen(r.Tool.Name, r.Mode, principal); denied {
				return d, true
			}
		}
	}
	return gate.Decision{}, false
}

// inMode holds every cell that a call can be in: outside plan mode, then in it.
var inMode = [2]cells{possible.where(func(c cell) bool { return !c.plan() }), possible.where(cell.plan)}

func (f *file) screen(called string, mode gate.Mode, principal string) (gate.Decision, bool) {
	all := inMode[0]
	if mode.IsPlan() {
		all = inMode[1]
	}
	closed := f.fallback.Effect == gate.Deny
	covers := func(pattern string) bool { return toolname.Covers(pattern, called) }
	overlaps := func(pattern string) bool { return toolname.Overlaps(pattern, called) }
	for _, r := range f.rules {
		if r.Effect != gate.Deny {
			closed = closed && (!r.covers(principal) || !slices.ContainsFunc(r.tools, overlaps))
		} else if r.when == nil && r.cells&all == all && r.covers(principal) && slices.ContainsFunc(r.tools, covers) {
			return r.Decision, true
		}
	}
	return f.fallback.Decision, closed
}
