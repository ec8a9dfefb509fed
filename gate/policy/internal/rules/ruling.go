package rules

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Ruling is a decision with the kind of its cause. Nearly all are made at load.
type Ruling struct {
	gate.Decision
	Cause Cause
	Rule  *Rule // the one that decided, if one did
}

// A Cause says which part of a policy gave a verdict, so that an explanation can name the edit that lifts it.
type Cause uint8

// The causes.
const (
	ByFault Cause = iota
	ByPrincipal
	ByCeiling
	ByFence
	ByCondition
	ByRule
	ByApproval
	ByTrust
	ByPlan
	ByDefault
)

// NewRuling returns a ruling that no rule gave.
func NewRuling(c Cause, e gate.Effect, reason, source string) *Ruling {
	return &Ruling{Decision: gate.Decision{Effect: e, Reason: reason, Source: source}, Cause: c}
}

// The rulings that are the same in every file.
var (
	ConditionFails  = NewRuling(ByCondition, gate.Deny, "a rule's condition failed", "")
	NeedsApproval   = NewRuling(ByApproval, gate.Ask, "the tool requires approval", "")
	trustedReadOnly = NewRuling(ByTrust, gate.Allow, "the tool is trusted read-only", "")
	planAsks        = NewRuling(ByPlan, gate.Ask, "plan mode asks for a tool that is not trusted read-only", "")
)

// Leniency orders answers: deny, a question that no grant answers, any other question, allow.
func Leniency(d gate.Decision) int {
	if d.EveryTime {
		return 2*int(d.Effect) - 1
	}
	return 2 * int(d.Effect)
}

// After returns v with the earlier calls that led to it in its reason.
func (v *Ruling) After(earlier []string) *Ruling {
	if len(earlier) == 0 {
		return v
	}
	told := *v
	told.Reason += "; in this session: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(earlier))), "; ")
	return &told
}

// List joins names for a message.
func List(names []string) string { return text.Line(text.Clip(strings.Join(names, ", "), 200)) }
