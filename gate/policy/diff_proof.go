package policy

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A callKind is the calls that differ only in what conditions see: one stand-in for
// the name, one caller and one cell.
type callKind struct {
	*differ
	from, to side
	tool     string
	who      caller
	cell     cell
	matches  []match
	atoms    []*atom // those that can tell the sides apart come first
}

// A match is a clause that applies to a kind of call, on one side or on both.
type match struct {
	*clause
	on [2]bool
}

func (d *differ) newCallKind(from, to side, tool string, who caller, c cell, clauses [2][]*clause) *callKind {
	k := &callKind{differ: d, from: from, to: to, tool: tool, who: who, cell: c}
	places := map[string]int{}
	for _, s := range sides {
		for _, clause := range clauses[s] {
			if !clause.cells.has(c) || !who.open[s].has(c) {
				continue
			}
			i, known := places[clause.shape]
			if !known {
				i = len(k.matches)
				places[clause.shape] = i
				k.matches = append(k.matches, match{clause: clause})
			}
			k.matches[i].on[s] = true
		}
	}
	var shifting, oneSided, shared []*atom
	for _, m := range k.matches {
		for _, a := range m.atoms {
			switch {
			case a.shifts:
				shifting = append(shifting, a)
			case m.on[older] != m.on[newer]:
				oneSided = append(oneSided, a)
			default:
				shared = append(shared, a)
			}
		}
	}
	seen := map[*atom]bool{}
	for _, a := range slices.Concat(shifting, oneSided, shared) {
		if !seen[a] {
			seen[a] = true
			a.options = k.optionsOf(a)
			k.atoms = append(k.atoms, a)
		}
	}
	return k
}

// optionsOf returns the values that calls of this kind may give an atom.
func (k *callKind) optionsOf(a *atom) (options []pair) {
	switch a.labelOf {
	case "tool":
		options = []pair{k.labelPair(a.label, k.tool, true)}
		if k.cell.trusted() {
			options = append(options, k.labelPair(a.label, k.tool, false))
		}
		return slices.Compact(options)
	case "session":
		options = []pair{{no, no}, {yes, yes}}
		for _, r := range k.relabelled[a.label] {
			if !slices.Contains(options, r.value) {
				options = append(options, r.value)
			}
		}
		return options
	}
	if settled := a.settledBy(k.cell); settled == yes || settled == no {
		return []pair{{settled, settled}}
	}
	for _, before := range a.values {
		for _, after := range a.values {
			if before == after || a.shifts {
				options = append(options, pair{before, after})
			}
		}
	}
	return options
}

// maxProofSteps bounds the clauses that are weighed while values of atoms are tried.
// Past it, what is not ruled out at a glance counts as possible.
const maxProofSteps = 2_000_000

// mayWiden reports whether some values of the atoms give a more lenient answer on the second side.
func (k *callKind) mayWiden() bool {
	if !k.stillMayWiden() {
		return false
	}
	i := slices.IndexFunc(k.atoms, func(a *atom) bool { return len(a.options) > 1 })
	if i < 0 || k.proofSteps > maxProofSteps {
		return true
	}
	a, options := k.atoms[i], k.atoms[i].options
	defer func() { a.options = options }()
	for i := range options {
		k.proofSteps += len(k.matches)
		a.options = options[i : i+1]
		if k.mayWiden() {
			return true
		}
	}
	return false
}

// stillMayWiden is false if no widening is left among the atoms' options. It lets each
// rule pick its own values, so it can be wrongly true until every atom has one option.
func (k *callKind) stillMayWiden() bool {
	outcomes := [][2]roles{{}}
	// extend combines the outcomes so far with each that one rule can have, on the given sides.
	extend := func(m match, from side, on [2]bool) {
		var next [][2]roles
		values := m.formula.values(from)
		for t := no; t <= failure; t++ {
			if !values.has(t) {
				continue
			}
			added := m.roles(k.cell, t, false)
			for _, outcome := range outcomes {
				for _, s := range sides {
					if on[s] {
						outcome[s] = outcome[s].with(added)
					}
				}
				if !slices.Contains(next, outcome) {
					next = append(next, outcome)
				}
			}
		}
		outcomes = next
	}
	for _, m := range k.matches {
		if m.on[older] && m.on[newer] && !slices.ContainsFunc(m.atoms, (*atom).mayDiffer) {
			extend(m, older, m.on)
			continue
		}
		if m.on[older] {
			extend(m, older, [2]bool{older: true})
		}
		if m.on[newer] {
			extend(m, newer, [2]bool{newer: true})
		}
	}
	return slices.ContainsFunc(outcomes, func(outcome [2]roles) bool {
		return k.leniency(k.to, outcome[k.to]) > k.leniency(k.from, outcome[k.from])
	})
}

// with adds roles. Once a call is denied nothing else matters, which keeps the outcomes few.
func (s roles) with(added roles) roles {
	s |= added
	if s.has(denies) || s.has(fails) {
		return 1 << denies
	}
	return s
}

func (a *atom) mayDiffer() bool {
	return slices.ContainsFunc(a.options, func(p pair) bool { return p[older] != p[newer] })
}

// ruleWith holds a rule that has each role, to put before [file.settle].
var ruleWith = func() (rules tally) {
	for role, d := range [roleCount]gate.Decision{
		insists: {Effect: gate.Ask, EveryTime: true}, asks: {Effect: gate.Ask}, opensAsking: {Effect: gate.Ask}, allows: {Effect: gate.Allow},
	} {
		rules[role] = &rule{verdict: verdict{Decision: d}}
	}
	return rules
}()

// leniency is that of one side's answer, given the roles of its rules. A tool that requires
// approval has "allow" turned into "ask" on both sides, which can hide a widening but makes none.
func (k *callKind) leniency(s side, present roles) int {
	if !k.who.open[s].has(k.cell) {
		return leniency(gate.Decision{Effect: gate.Deny})
	}
	var t tally
	for role := range roleCount {
		if present.has(role) {
			t[role] = ruleWith[role]
		}
	}
	return leniency(k.files[s].settle(&t, k.cell, false).Decision)
}

// doubt names the conditions that left a kind of call unsettled.
func (k *callKind) doubt() string {
	var changed, others []string
	for _, m := range k.matches {
		if m.when != nil && m.changed {
			changed = append(changed, m.Source)
		} else if m.when != nil {
			others = append(others, m.Source)
		}
	}
	if len(changed) == 0 {
		changed = others
	}
	return fmt.Sprintf("for %s, it depends on what the conditions at %s mean", text.Line(text.Clip(k.tool, 80)), list(changed))
}
