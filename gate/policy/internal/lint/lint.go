// Package lint finds rules that load, but probably do not do what their author meant.
//
// Its advice is safe to follow: a step that would let more through says so, and no step takes out a
// rule that may stop a call.
package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// warning is for a rule that loads, but probably does not do what its author meant.
func warning(source, message, next string) contract.Problem {
	return contract.Problem{Severity: contract.SeverityWarning, Source: source, Message: message, Hint: next}
}

// maxSuggestions bounds the searches for a near name, each of which reads every tool.
const maxSuggestions = 20

// Check returns the warnings about a set of files. The decider answers by just those files.
func Check(
	s *rules.FileSet, decider gate.Gate, known []gate.Tool, contracts []contract.ToolContract,
) []contract.Problem {
	var findings []contract.Problem
	commandless := withoutCommand(contracts)
	paths := &prober{gate: decider, known: known}
	for _, f := range s.Files {
		if f == s.Superseded {
			continue
		}
		paths.root = f.Root
		unmatched := unmatchedIn(f, known)
		for _, table := range f.Labels.All {
			if f != s.Operator {
				findings = append(findings, unmatched(table.Source, table.Tools, "writing it gives that tool these labels")...)
			}
		}
		for _, r := range f.Rules {
			if f != s.Operator {
				findings = append(findings, unmatched(r.Source, r.Tools, ifMeant(f, r))...)
				findings = append(findings, unmatched(r.Source, counted(r), addBeside)...)
			}
			findings = append(findings, undeclared(s, f, r)...)
			findings = append(findings, commandFaults(r)...)
			findings = append(findings, patternFaults(f, r)...)
			findings = append(findings, roundByReadShell(f, r, known)...)
			findings = append(findings, misplacedCommands(r, commandless)...)
			findings = append(findings, paths.waysRound(f, r)...)
			if why := neverDecides(f, r); why != "" {
				message := fmt.Sprintf("this %s rule can never decide: %s", r.Effect, why)
				findings = append(findings, warning(r.Source, message, forDead(r)))
			} else if restsOnClaim(r) {
				findings = append(findings, warning(r.Source,
					fmt.Sprintf("this allow rule rests on tool.claims.%s, which a declared tool can set as it likes", r.When.Claim),
					`add provenance = "trusted" or trusted_read_only = true to the rule`))
			}
		}
	}
	return findings
}

// addBeside keeps a name that seems wrong, since its tool may be a host's, or that of a server that is down.
const addBeside = "if you meant that tool, add it, and keep this name until you are sure that nothing has it"

// ifMeant says what to do with the nearest name to one of the rule's tools.
func ifMeant(f *rules.File, r *rules.Rule) string {
	if r.Effect == gate.Allow {
		return "writing it allows that tool"
	}
	return addBeside + mayOpen(f, r)
}

// mayOpen goes with advice to name another tool in a rule that seems only to restrict.
func mayOpen(f *rules.File, r *rules.Rule) string {
	if r.Effect == gate.Ask && f.Fallback.Effect == gate.Deny {
		return " (which lets a person approve calls that the default now denies)"
	}
	return ""
}

// forDead says what to do with a rule that never decides. Most can still stop a call: a condition
// that fails denies, a deny rule keeps its tools from an unconfined witness, and under a client
// no ceiling and no rule for every tool comes before a rule on a tool that is not served.
func forDead(r *rules.Rule) string {
	if r.Effect == gate.Allow && !r.Conditional() {
		return "remove it, or correct its keys"
	}
	return "correct it or leave it, since it may still stop a call in other ways"
}

// counted returns the patterns that the rule's condition gives to session.calls.
func counted(r *rules.Rule) (patterns []string) {
	if r.When == nil {
		return nil
	}
	for _, e := range r.When.Nodes() {
		if rules.IsCall(e, "calls") {
			patterns = append(patterns, rules.StringsIn(e.AsCall().Args()[0])...)
		}
	}
	return patterns
}

// A nameCheck warns of patterns that match no known tool. ifMeant is the advice that goes with a near name.
type nameCheck func(source string, patterns []string, ifMeant string) []contract.Problem

func unmatchedIn(f *rules.File, known []gate.Tool) nameCheck {
	var all []string
	for _, r := range f.Rules {
		all = append(append(all, r.Tools...), counted(r)...)
	}
	for _, table := range f.Labels.All {
		all = append(all, table.Tools...)
	}
	var byName rules.Index[string]
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(all))) {
		byName.Add(pattern, pattern)
	}
	used, names, suggestions := map[string]bool{}, make([]string, len(known)), 0
	for i, t := range known {
		names[i] = t.Name
		byName.Visit(t.Name, func(pattern string) { used[pattern] = true })
	}
	return func(source string, patterns []string, ifMeant string) (findings []contract.Problem) {
		for _, pattern := range patterns {
			unknowable := known == nil || toolname.Under(toolname.Client, pattern)
			if pattern == "*" || used[pattern] || unknowable {
				continue
			}
			pattern = text.Clip(pattern, 200)
			next := "check it against the names of the tools"
			if strings.ContainsAny(pattern, "?[{|^$,") {
				next = "only * is special in a pattern: list each name or pattern as a string of its own"
			} else if adds := toolname.WhatAdds(pattern); adds != "" {
				next = adds
			} else if suggestions < maxSuggestions {
				suggestions++
				if nearest := text.Nearest(pattern, names); nearest != "" {
					next = fmt.Sprintf("the nearest name is %q: %s", nearest, ifMeant)
				}
			}
			next += "; if a host supplies the tool, name it to lint as a builtin"
			findings = append(findings, warning(source, fmt.Sprintf("%q matches no known tool", pattern), next))
		}
		return findings
	}
}

func undeclared(s *rules.FileSet, f *rules.File, r *rules.Rule) (findings []contract.Problem) {
	for _, name := range r.Principals {
		if !s.Knows(f, name) && !declaresSome(s, name) {
			name = text.Clip(name, 80)
			message := fmt.Sprintf("the rule can never decide for %q, which is not a declared principal", name)
			next := fmt.Sprintf("correct the name; that caller is now denied every call, "+
				"and adding [principals.%q] allows it all that its limits and the rules do", name)
			findings = append(findings, warning(r.Source, message, next))
		}
	}
	return findings
}

// declaresSome reports whether a rule's pattern shares a name with a declared principal.
func declaresSome(s *rules.FileSet, pattern string) bool {
	if !strings.Contains(pattern, "*") {
		return false
	}
	shares := func(declared string) bool { return text.Overlap(pattern, declared) }
	return slices.ContainsFunc(s.Files, func(f *rules.File) bool { return slices.ContainsFunc(f.Declared, shares) })
}

// neverDecides returns why no call can reach r, or "" if it finds no proof of that.
func neverDecides(f *rules.File, r *rules.Rule) string {
	if r.Cells == 0 {
		return "no tool fits all of its keys (a declared tool is graded high at least, and is never trusted read-only)"
	}
	if r.When != nil && !r.When.MayHold(r.Cells) {
		return "its condition is false for every tool that fits its keys"
	}
	principals := r.Principals
	if principals == nil {
		principals = []string{""}
	}
	if len(principals)*len(r.Tools) > 10_000 { // more pairs than is quick to prove
		return ""
	}
	var sources []string
	for _, principal := range principals {
		for _, pattern := range r.Tools {
			if r.Effect != gate.Allow && toolname.Under(toolname.Client, pattern) {
				return "" // no ceiling and no rule for every tool applies to a client's own
			}
			open := r.Cells
			outranking(f, r, pattern, principal, func(taken rules.Cells, source string) {
				if open&taken != 0 && len(sources) < 5 && !slices.Contains(sources, source) {
					sources = append(sources, source)
				}
				open &^= taken
			})
			if open != 0 {
				return ""
			}
		}
	}
	return "every call that it matches is settled by " + strings.Join(sources, ", ")
}

// outranking reports each limit and unconditional rule that comes before r for every
// name that pattern matches.
func outranking(f *rules.File, r *rules.Rule, pattern, principal string, found func(rules.Cells, string)) {
	for c := range r.Cells.All() {
		if refusal := f.Refusal(principal, c); refusal != nil {
			found(1<<c, "the limit at "+refusal.Source)
		}
	}
	f.ByTool.Visit(pattern, func(other *rules.Rule) {
		if other.Conditional() || other.Effect >= r.Effect || !other.Covers(principal) {
			return
		}
		taken := other.Cells
		if other.Effect == gate.Ask && f.Fallback.Effect == gate.Deny {
			taken &^= r.Opens &^ other.Opens // there r turns a denial into a question
		}
		found(taken, "the "+other.Effect.String()+" rule at "+other.Source)
	})
}

func restsOnClaim(r *rules.Rule) bool {
	return r.Effect == gate.Allow && r.When != nil && r.When.Claim != "" &&
		r.When.MayHold(r.Cells.Where(func(c rules.Cell) bool { return !c.Trusted() }))
}
