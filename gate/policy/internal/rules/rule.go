package rules

import (
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Rule is one [[rule]] table. Its Ruling is what it answers when it decides.
type Rule struct {
	Ruling
	Order      int // its place in the file, which settles only whose reason is given
	Tools      []string
	Principals []string // names and patterns; nil for everyone
	Keys       []Selector
	Cells      Cells // where its keys match
	Opens      Cells // of those, where it overrides the default and plan mode
	When       *Condition
	Commands   []cmdline.Pattern // nil if it does not have the key
}

// A Selector is one key of a rule, with the cells that it lets through.
type Selector struct {
	Key   string
	Cells Cells
}

// Names reports whether one of the rule's patterns matches the tool.
func (r *Rule) Names(tool string) bool { return text.MatchAny(r.Tools, tool) }

// Covers reports whether the rule is for the principal, which is "" for none.
func (r *Rule) Covers(principal string) bool {
	if r.Principals == nil {
		return true
	}
	return principal != "" && text.MatchAny(r.Principals, principal)
}

// A Role is one thing that a matching rule does to a call.
type Role uint8

const (
	Denies      Role = iota
	Fails            // its condition fails, which denies
	Insists          // it asks, and no grant answers
	Asks             // it asks about a call that would otherwise run
	OpensAsking      // it lets a call that the default denies go on to a question
	Allows
	RoleCount
)

// A Roles is a set of them.
type Roles uint8

func (s Roles) Has(r Role) bool { return s&(1<<r) != 0 }

// Roles returns what the rule does to a call in the cell, given the value of its condition.
// A condition that may hold is read against the call, unless the answer is to be hopeful,
// as that for a listing is.
func (r *Rule) Roles(c Cell, holds Truth, hopeful bool) (s Roles) {
	if holds == Failure {
		return 1 << Fails
	}
	restricts, permits := holds == True, holds == True
	if holds == Maybe {
		restricts, permits = !hopeful, hopeful
	}
	opens := permits && r.Opens.Has(c)
	switch {
	case !restricts:
	case r.Effect == gate.Deny:
		s = 1 << Denies
	case r.EveryTime:
		s = 1 << Insists
	case r.Effect == gate.Ask:
		s = 1 << Asks
	}
	switch {
	case !opens:
	case r.Effect == gate.Ask:
		s |= 1 << OpensAsking
	case r.Effect == gate.Allow:
		s |= 1 << Allows
	}
	return s
}

// A Tally holds, for each role, the first rule in the file that has it.
type Tally [RoleCount]*Rule

// Add counts a matching rule in each of its roles.
func (t *Tally) Add(r *Rule, s Roles) {
	for role := range RoleCount {
		if s.Has(role) && (t[role] == nil || r.Order < t[role].Order) {
			t[role] = r
		}
	}
}

// Settle is the order of precedence among the rules and the default.
func (f *File) Settle(t *Tally, c Cell, requiresApproval bool) *Ruling {
	closed := f.Fallback.Effect == gate.Deny && t[Allows] == nil
	switch {
	case t[Denies] != nil:
		return &t[Denies].Ruling
	case t[Fails] != nil:
		return ConditionFails
	case closed && t[OpensAsking] == nil && c.held():
		return f.planDenies
	case closed && t[OpensAsking] == nil:
		// This comes before requires_approval: a tool's own claim never turns a denial into a question.
		return f.Fallback
	case t[Insists] != nil:
		return &t[Insists].Ruling
	case closed:
		return &t[OpensAsking].Ruling
	case t[Asks] != nil:
		return &t[Asks].Ruling
	case requiresApproval:
		return NeedsApproval
	case t[Allows] != nil:
		return &t[Allows].Ruling
	case c.ReadOnly():
		return trustedReadOnly
	case c.Plan():
		return planAsks
	}
	return f.Fallback
}
