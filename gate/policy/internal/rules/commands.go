package rules

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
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
func (c *Call) MatchCommands(r *Rule) (holds Truth, why cmdline.Why) {
	switch {
	case r.Commands == nil:
		return True, why
	case c.AnyArgs:
		return Maybe, why
	case c.line == nil:
		c.line = cmdline.OfCall(c.Args)
	}
	if r.Effect == gate.Allow {
		if what, isOutside := c.line.Outside(r.Commands); isOutside {
			return False, what
		}
		return True, why
	}
	switch finding, found := c.line.Find(r.Commands); {
	case !found:
		return False, cmdline.Why{Full: "no command in the text matches a pattern"}
	case finding.Sure:
		return True, finding.Why
	default:
		return Maybe, finding.Why
	}
}

// These are the names of the built-in shell's tools.
const (
	Shell     = "shell"
	ReadShell = "read_shell"
)

// SuggestedCommands returns patterns that would allow the call, if there are any, and whether its tool runs
// commands: it is the shell, or a rule of the file has commands for it.
func (c *Call) SuggestedCommands(f *File) (patterns []string, runsCommands bool) {
	takesCommands := func(r *Rule) bool { return r.Commands != nil && r.Names(c.Tool.Name) }
	isShell := c.Tool.Name == Shell || c.Tool.Name == ReadShell
	if !isShell && !slices.ContainsFunc(f.Rules, takesCommands) {
		return nil, false
	}
	return cmdline.OfCall(c.Args).Suggest(), true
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
// A reason is logged, so it takes the brief words.
func (v *Ruling) Because(why string) *Ruling {
	if why == "" {
		return v
	}
	told := *v
	told.Reason += "; " + why
	return &told
}

// commandSamples returns arguments that each pattern matches, and some that join it to another command.
func commandSamples(patterns []cmdline.Pattern) (samples []json.RawMessage) {
	add := func(line string) { samples = append(samples, rawjson.One("command", rawjson.Quote(line))) }
	for _, pattern := range patterns {
		for _, line := range pattern.Examples("other") {
			add(line)
		}
	}
	for i, pattern := range patterns {
		line := pattern.Examples("other")[0]
		add(line + " && " + patterns[(i+1)%len(patterns)].Examples("other")[0])
		add(line + " && other")
		add(line + " >other")
		add("env " + line)
	}
	return samples
}
