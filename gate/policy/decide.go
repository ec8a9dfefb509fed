package policy

import (
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

var unknownPrincipal = rules.NewRuling(rules.ByPrincipal, gate.Deny, "the principal is unknown", "")

// stricter keeps the earlier of two equal refusals, which is the harder to lift, and the
// later of two allowances, which is the more specific.
func stricter(a, b *rules.Ruling) *rules.Ruling {
	if a == nil || rules.Leniency(b.Decision) < rules.Leniency(a.Decision) || a.Effect == gate.Allow {
		return b
	}
	return a
}

// decide returns the strictest of the files' answers.
func (s *stack) decide(c *rules.Call) *rules.Ruling {
	if s.fault != nil {
		return s.refusal
	}
	var strictest *rules.Ruling
	for _, f := range s.Files {
		strictest = stricter(strictest, s.decideIn(f, c))
	}
	return strictest
}

// decideIn returns one file's answer: the strictest of those for each principal.
func (s *stack) decideIn(f *rules.File, c *rules.Call) *rules.Ruling {
	if len(c.Principals) == 0 {
		return s.decideFor(f, c, "")
	}
	for _, name := range c.Principals {
		if !s.Knows(f, name) {
			return unknownPrincipal
		}
	}
	var strictest *rules.Ruling
	for _, name := range c.Principals {
		strictest = stricter(strictest, s.decideFor(f, c, name))
	}
	return strictest
}

// decideFor applies a file's limits, rules and default for one principal, or "" for none.
func (s *stack) decideFor(f *rules.File, c *rules.Call, principal string) *rules.Ruling {
	if refusal := f.Refusal(principal, c.Cell); refusal != nil {
		return refusal
	}
	var t rules.Tally
	var unmet []string      // the earlier calls that conditions of allow rules saw, and did not accept
	var nearest *rules.Rule // the first allow rule that has commands, and does not match
	who := rules.Viewpoint{Labels: s.Labelling(f), Principal: principal}
	f.ByTool.Visit(c.Tool.Name, func(r *rules.Rule) {
		if !r.Cells.Has(c.Cell) || !r.Covers(principal) {
			return
		}
		if !r.Conditional() {
			t.Add(r, r.Roles(c.Cell, rules.True, c.AnyArgs))
			return
		}
		value := c.Holds(r, who)
		t.Add(r, r.Roles(c.Cell, value.Truth, c.AnyArgs))
		if r.Effect == gate.Allow && value.Truth != rules.True {
			unmet = append(unmet, value.Earlier...)
			if r.Commands != nil && (nearest == nil || r.Order < nearest.Order) {
				nearest = r
			}
		}
	})
	switch v := f.Settle(&t, c.Cell, c.Tool.Claims.RequiresApproval); {
	case v == rules.ConditionFails:
		failed := t[rules.Fails]
		reason := v.Reason + ": " + c.Evaluate(failed.When, who).Err.Error()
		return rules.NewRuling(rules.ByCondition, gate.Deny, reason, failed.Source)
	case v.Effect == gate.Allow || v == rules.NeedsApproval: // neither a command nor an earlier call is the cause
		return v
	case v.Rule != nil && !v.Rule.Conditional():
		return v
	case v.Rule != nil:
		_, why := c.MatchCommands(v.Rule)
		return v.Because(why.Brief).After(c.Evaluate(v.Rule.When, who).Earlier)
	case nearest != nil:
		_, why := c.MatchCommands(nearest)
		if why.Brief != "" {
			v = v.Because("for the allow rule at " + nearest.Source + ", " + why.Brief)
		}
		return v.After(unmet)
	default:
		return v.After(unmet)
	}
}
