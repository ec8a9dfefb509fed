package policy

import (
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A rule is one [[rule]] table. Its verdict is what it answers when it decides.
type rule struct {
	verdict
	order      int // its place in the file, which settles only whose reason is given
	tools      []string
	principals []string // names and patterns; nil for everyone
	keys       []selector
	cells      cells // where its keys match
	opens      cells // of those, where it overrides the default and plan mode
	when       *condition
}

// A selector is one key of a rule, with the cells that it lets through.
type selector struct {
	key   string
	cells cells
}

func (r *rule) names(tool string) bool { return text.MatchAny(r.tools, tool) }

func (r *rule) covers(principal string) bool {
	return r.principals == nil || principal != "" && text.MatchAny(r.principals, principal)
}

// A role is one thing that a matching rule does to a call.
type role uint8

const (
	denies      role = iota
	fails            // its condition fails, which denies
	insists          // it asks, and no grant answers
	asks             // it asks about a call that would otherwise run
	opensAsking      // it lets a call that the default denies go on to a question
	allows
	roleCount
)

// A roles is a set of them.
type roles uint8

func (s roles) has(r role) bool { return s&(1<<r) != 0 }

// roles returns what the rule does to a call in the cell, given the value of its condition.
// A condition that may hold is read against the call, unless the answer is to be hopeful,
// as that for a listing is.
func (r *rule) roles(c cell, holds truth, hopeful bool) (s roles) {
	if holds == failure {
		return 1 << fails
	}
	restricts := holds == yes || holds == maybe && !hopeful
	opens := (holds == yes || holds == maybe && hopeful) && r.opens.has(c)
	switch {
	case !restricts:
	case r.Effect == gate.Deny:
		s = 1 << denies
	case r.EveryTime:
		s = 1 << insists
	case r.Effect == gate.Ask:
		s = 1 << asks
	}
	switch {
	case !opens:
	case r.Effect == gate.Ask:
		s |= 1 << opensAsking
	case r.Effect == gate.Allow:
		s |= 1 << allows
	}
	return s
}

// A tally holds, for each role, the first rule in the file that has it.
type tally [roleCount]*rule

func (t *tally) add(r *rule, s roles) {
	for role := range roleCount {
		if s.has(role) && (t[role] == nil || r.order < t[role].order) {
			t[role] = r
		}
	}
}

// settle is the order of precedence among the rules and the default.
func (f *file) settle(t *tally, c cell, requiresApproval bool) *verdict {
	closed := f.fallback.Effect == gate.Deny && t[allows] == nil
	switch {
	case t[denies] != nil:
		return &t[denies].verdict
	case t[fails] != nil:
		return conditionFails
	case closed && t[opensAsking] == nil && c.held():
		return f.planDenies
	case closed && t[opensAsking] == nil: // before requires_approval: a tool's own claim never turns a denial into a question
		return f.fallback
	case t[insists] != nil:
		return &t[insists].verdict
	case closed:
		return &t[opensAsking].verdict
	case t[asks] != nil:
		return &t[asks].verdict
	case requiresApproval:
		return needsApproval
	case t[allows] != nil:
		return &t[allows].verdict
	case c.readOnly():
		return trustedReadOnly
	case c.plan():
		return planAsks
	}
	return f.fallback
}
