package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// warning is for a rule that loads, but probably does not do what its author meant.
func warning(source, message, next string) contract.Problem {
	return contract.Problem{Severity: contract.Warning, Source: source, Message: message, Hint: next}
}

// maxSuggestions bounds the searches for a near name, each of which reads every tool.
const maxSuggestions = 20

// Lint finds patterns that match none of the known tools, rules that can never
// decide, allow rules that rest on a Declared tool's own claim, and path rules that
// another tool or a parent folder gets around. The operator's
// policy serves many workspaces, so its patterns need not match a tool of this one.
func (p *Policy) Lint(known []gate.Tool) []contract.Problem {
	s := p.current()
	if s.fault != nil {
		return []contract.Problem{warning(s.refusal.Source, s.refusal.Reason, hint.Terminal.Next(s.fault))}
	}
	var findings []contract.Problem
	paths := &prober{stack: s, known: known}
	for _, f := range s.files {
		if f == s.superseded {
			continue
		}
		unmatched := f.unmatched(known)
		for _, table := range f.labels.all {
			if f != s.operator {
				findings = append(findings, unmatched(table.source, table.tools)...)
			}
		}
		for _, r := range f.rules {
			if f != s.operator {
				findings = append(findings, unmatched(r.Source, r.tools)...)
				findings = append(findings, unmatched(r.Source, r.counted())...)
			}
			findings = append(findings, s.undeclared(f, r)...)
			findings = append(findings, paths.waysRound(r)...)
			if why := f.neverDecides(r); why != "" {
				findings = append(findings, warning(r.Source, fmt.Sprintf("this %s rule can never decide: %s", r.Effect, why), "correct or remove it"))
			} else if r.restsOnClaim() {
				findings = append(findings, warning(r.Source,
					fmt.Sprintf("this allow rule rests on tool.claims.%s, which a declared tool can set as it likes", r.when.claim),
					`add provenance = "trusted" or trusted_read_only = true to the rule`))
			}
		}
	}
	return findings
}

// counted returns the patterns that the rule's condition gives to session.calls.
func (r *rule) counted() (patterns []string) {
	if r.when == nil {
		return nil
	}
	for _, e := range r.when.nodes() {
		if calls(e, "calls") {
			patterns = append(patterns, stringsIn(e.AsCall().Args()[0])...)
		}
	}
	return patterns
}

// unmatched returns the check for patterns that match no known tool.
func (f *file) unmatched(known []gate.Tool) func(source string, patterns []string) []contract.Problem {
	var all []string
	for _, r := range f.rules {
		all = append(append(all, r.tools...), r.counted()...)
	}
	for _, table := range f.labels.all {
		all = append(all, table.tools...)
	}
	var byName index[string]
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(all))) {
		byName.add(pattern, pattern)
	}
	used, names, suggestions := map[string]bool{}, make([]string, len(known)), 0
	for i, t := range known {
		names[i] = t.Name
		byName.visit(t.Name, func(pattern string) { used[pattern] = true })
	}
	return func(source string, patterns []string) (findings []contract.Problem) {
		for _, pattern := range patterns {
			if pattern == "*" || used[pattern] {
				continue
			}
			pattern = text.Clip(pattern, 200)
			next := "`toolgrade list` shows the names"
			if strings.ContainsAny(pattern, "?[{|^$,") {
				next = "only * is special in a pattern: list each name or pattern as a string of its own"
			} else if len(names) > 0 && suggestions < maxSuggestions {
				suggestions++
				next = fmt.Sprintf("the nearest name is %q", text.Nearest(pattern, names))
			}
			next += "; if a host supplies the tool, run lint with --builtin " + text.Word(pattern)
			findings = append(findings, warning(source, fmt.Sprintf("%q matches no known tool", pattern), next))
		}
		return findings
	}
}

func (s *stack) undeclared(f *file, r *rule) (findings []contract.Problem) {
	for _, name := range r.principals {
		if !s.knows(f, name) && !s.declaresSome(name) {
			name = text.Clip(name, 80)
			findings = append(findings, warning(r.Source, fmt.Sprintf("the rule can never decide for %q, which is not a declared principal", name),
				fmt.Sprintf("correct the name, or add [principals.%q]", name)))
		}
	}
	return findings
}

// declaresSome reports whether a rule's pattern shares a name with a declared principal.
func (s *stack) declaresSome(pattern string) bool {
	shares := func(declared string) bool { return overlap(pattern, declared) }
	return strings.Contains(pattern, "*") && slices.ContainsFunc(s.files, func(f *file) bool { return slices.ContainsFunc(f.declared, shares) })
}

// neverDecides returns why no call can reach r, or "" if it finds no proof of that.
func (f *file) neverDecides(r *rule) string {
	if r.cells == 0 {
		return "no tool fits all of its keys (a declared tool is graded high at least, and is never trusted read-only)"
	}
	if r.when != nil && !r.when.mayHold(r.cells) {
		return "its condition is false for every tool that fits its keys"
	}
	principals := r.principals
	if principals == nil {
		principals = []string{""}
	}
	if len(principals)*len(r.tools) > 10_000 { // more pairs than is quick to prove
		return ""
	}
	var sources []string
	for _, principal := range principals {
		for _, pattern := range r.tools {
			open := r.cells
			f.outranking(r, pattern, principal, func(taken cells, source string) {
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
func (f *file) outranking(r *rule, pattern, principal string, found func(cells, string)) {
	for c := range r.cells.all() {
		if refusal := f.refusal(principal, c); refusal != nil {
			found(1<<c, "the limit at "+refusal.Source)
		}
	}
	f.byTool.visit(pattern, func(other *rule) {
		if other.when != nil || other.Effect >= r.Effect || !other.covers(principal) {
			return
		}
		taken := other.cells
		if other.Effect == gate.Ask && f.fallback.Effect == gate.Deny {
			taken &^= r.opens &^ other.opens // there r turns a denial into a question
		}
		found(taken, "the "+other.Effect.String()+" rule at "+other.Source)
	})
}

func (r *rule) restsOnClaim() bool {
	return r.Effect == gate.Allow && r.when != nil && r.when.claim != "" &&
		r.when.mayHold(r.cells.where(func(c cell) bool { return !c.trusted() }))
}
