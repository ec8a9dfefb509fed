package rules

import (
	"fmt"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// parseCommands returns nil for a rule that does not have the key.
func parseCommands(t tomlfile.Table, effect gate.Effect) (patterns []cmdline.Pattern) {
	parse := cmdline.ParsePattern
	if effect == gate.Allow {
		parse = cmdline.ParseAllowing
	}
	for _, source := range names(t, "commands") {
		pattern, err := parse(source)
		if err != nil {
			t.Fail("commands", fmt.Errorf("commands: %w", err))
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// Conditional reports whether the rule asks more of a call than its tool, cell and principal.
func (r *Rule) Conditional() bool { return r.When != nil || r.Commands != nil }

// MatchCommands returns how the rule's commands stand to the call, and what in its text decides that.
// It is never Failure. For a call with arguments, it is Maybe only for an ask or deny rule.
func (c *Call) MatchCommands(r *Rule) (holds Truth, why string) {
	switch {
	case r.Commands == nil:
		return True, ""
	case c.AnyArgs:
		return Maybe, ""
	case c.line == nil:
		c.line = cmdline.OfCall(c.Args)
	}
	if r.Effect == gate.Allow {
		if why := c.line.Outside(r.Commands); why != "" {
			return False, why
		}
		return True, ""
	}
	switch finding, found := c.line.Find(r.Commands); {
	case !found:
		return False, "no command in the text matches a pattern"
	case finding.Sure:
		return True, finding.What
	default:
		return Maybe, finding.What
	}
}

// Holds returns the value of `commands && when`, as CEL's && would give it.
func (c *Call) Holds(r *Rule, from Viewpoint) Result {
	commands, _ := c.MatchCommands(r)
	if commands == False {
		return Result{Truth: False}
	}
	value := c.Evaluate(r.When, from)
	if commands == Maybe && value.Truth != False {
		value.Truth = Maybe
	}
	return value
}

// Because returns v with the part of the call's command that led to it in its reason.
func (v *Ruling) Because(why string) *Ruling {
	if why == "" {
		return v
	}
	told := *v
	told.Reason += "; " + why
	return &told
}
