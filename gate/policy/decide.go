package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
)

// A verdict is a decision with the kind of its cause. Nearly all are made at load.
type verdict struct {
	gate.Decision
	cause cause
	rule  *rule // the one that decided, if one did
}

// A cause says which part of a policy gave a verdict, so that an explanation can name the edit that lifts it.
type cause uint8

const (
	byFault cause = iota
	byPrincipal
	byCeiling
	byFence
	byCondition
	byRule
	byApproval
	byTrust
	byPlan
	byDefault
)

func newVerdict(c cause, e gate.Effect, reason, source string) *verdict {
	return &verdict{Decision: gate.Decision{Effect: e, Reason: reason, Source: source}, cause: c}
}

var (
	unknownPrincipal = newVerdict(byPrincipal, gate.Deny, "the principal is unknown", "")
	conditionFails   = newVerdict(byCondition, gate.Deny, "a rule's condition failed", "")
	needsApproval    = newVerdict(byApproval, gate.Ask, "the tool requires approval", "")
	trustedReadOnly  = newVerdict(byTrust, gate.Allow, "the tool is trusted read-only", "")
	planAsks         = newVerdict(byPlan, gate.Ask, "plan mode asks for a tool that is not trusted read-only", "")
)

// leniency orders answers: deny, a question that no grant answers, any other question, allow.
func leniency(d gate.Decision) int {
	if d.EveryTime {
		return 2*int(d.Effect) - 1
	}
	return 2 * int(d.Effect)
}

// stricter keeps the earlier of two equal refusals, which is the harder to lift, and the
// later of two allowances, which is the more specific.
func stricter(a, b *verdict) *verdict {
	if a == nil || leniency(b.Decision) < leniency(a.Decision) || a.Effect == gate.Allow {
		return b
	}
	return a
}

// A file is one compiled policy.toml. It never changes.
type file struct {
	name       string
	root       string // where within() starts a relative path
	limits     limits
	principals index[*limits] // under the names and patterns in declared
	declared   []string
	fallback   *verdict // the default
	planDenies *verdict // the default, if it is deny, for a call that plan mode holds
	rules      []*rule
	byTool     index[*rule]
	labels     labelTables
	tests      []test
}

// limits are a ceiling and a fence, with their refusal of each cell.
type limits struct {
	gate.Limits
	refusals [cellCount]*verdict
}

// declares reports whether a [principals.NAME] table of f matches the principal.
func (f *file) declares(principal string) (found bool) {
	f.principals.visit(principal, func(*limits) { found = true })
	return found && principal != ""
}

// refusal returns how the limits of the file, and of each table that matches the
// principal, refuse a call in the cell. It is nil if none does.
func (f *file) refusal(principal string, c cell) (refusal *verdict) {
	if principal != "" {
		f.principals.visit(principal, func(own *limits) { refusal = cmp.Or(refusal, own.refusals[c]) })
	}
	return cmp.Or(refusal, f.limits.refusals[c])
}

// A call is a request on its way through the files.
type call struct {
	gate.Request
	cell  cell
	input *input // made for the first condition
}

func newCall(r gate.Request) *call { return &call{Request: r, cell: cellOf(&r.Tool, r.Mode)} }

// decide returns the strictest of the files' answers.
func (s *stack) decide(c *call) *verdict {
	if s.fault != nil {
		return s.refusal
	}
	var strictest *verdict
	for _, f := range s.files {
		strictest = stricter(strictest, s.decideIn(f, c))
	}
	return strictest
}

// knows reports whether f may decide for a principal. The operator's file and the
// workspace's share their principals, since one that a file does not declare gets
// from it only what every caller gets.
func (s *stack) knows(f *file, principal string) bool {
	if f == s.operator {
		return slices.ContainsFunc(s.files, func(g *file) bool { return g.declares(principal) })
	}
	return f.declares(principal) || s.operator != nil && s.operator.declares(principal)
}

// decideIn returns one file's answer: the strictest of those for each principal.
func (s *stack) decideIn(f *file, c *call) *verdict {
	if len(c.Principals) == 0 {
		return s.decideFor(f, c, "")
	}
	for _, name := range c.Principals {
		if !s.knows(f, name) {
			return unknownPrincipal
		}
	}
	var strictest *verdict
	for _, name := range c.Principals {
		strictest = stricter(strictest, s.decideFor(f, c, name))
	}
	return strictest
}

// decideFor applies a file's limits, rules and default for one principal, or "" for none.
func (s *stack) decideFor(f *file, c *call, principal string) *verdict {
	if refusal := f.refusal(principal, c.cell); refusal != nil {
		return refusal
	}
	var t tally
	var unmet []string // the earlier calls that conditions of allow rules saw, and did not accept
	who := viewpoint{s.labelling(f), principal}
	f.byTool.visit(c.Tool.Name, func(r *rule) {
		if !r.cells.has(c.cell) || !r.covers(principal) {
			return
		}
		if r.when == nil {
			t.add(r, r.roles(c.cell, yes, c.AnyArgs))
			return
		}
		value := c.evaluate(r.when, who)
		t.add(r, r.roles(c.cell, value.truth, c.AnyArgs))
		if r.Effect == gate.Allow && value.truth != yes {
			unmet = append(unmet, value.earlier...)
		}
	})
	switch v := f.settle(&t, c.cell, c.Tool.Claims.RequiresApproval); {
	case v == conditionFails:
		return newVerdict(byCondition, gate.Deny, v.Reason+": "+c.evaluate(t[fails].when, who).err.Error(), t[fails].Source)
	case c.input == nil || v.Effect == gate.Allow || v == needsApproval: // no earlier call is the cause
		return v
	case v.rule != nil:
		return v.after(c.evaluate(v.rule.when, who).earlier)
	default:
		return v.after(unmet)
	}
}

// after returns v with the earlier calls that led to it in its reason.
func (v *verdict) after(earlier []string) *verdict {
	if len(earlier) == 0 {
		return v
	}
	told := *v
	told.Reason += "; in this session: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(earlier))), "; ")
	return &told
}
