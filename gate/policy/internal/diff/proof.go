package diff

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A callKind is the calls that differ only in what conditions see: one stand-in for
// the name, one caller and one cell.
type callKind struct {
	*Comparison
	from, to side
	tool     string
	who      caller
	cell     rules.Cell
	matches  []match
	atoms    []*atom // those that can tell the sides apart come first
}

// A match is a clause that applies to a kind of call, on one side or on both.
type match struct {
	*clause
	on [2]bool
}

func (d *Comparison) newCallKind(from, to side, tool string, who caller, c rules.Cell, clauses [2][]*clause) *callKind {
	k := &callKind{Comparison: d, from: from, to: to, tool: tool, who: who, cell: c}
	places := map[string]int{}
	for _, s := range sides {
		for _, clause := range clauses[s] {
			if !clause.Cells.Has(c) || !who.open[s].Has(c) {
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
		if k.cell.Trusted() {
			options = append(options, k.labelPair(a.label, k.tool, false))
		}
		return slices.Compact(options)
	case "session":
		options = []pair{{rules.False, rules.False}, {rules.True, rules.True}}
		for _, r := range k.relabelled[a.label] {
			if !slices.Contains(options, r.value) {
				options = append(options, r.value)
			}
		}
		return options
	}
	if settled := a.settledBy(k.cell); settled == rules.True || settled == rules.False {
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
	outcomes := [][2]rules.Roles{{}}
	// extend combines the outcomes so far with each that one rule can have, on the given sides.
	extend := func(m match, from side, on [2]bool) {
		var next [][2]rules.Roles
		values := m.formula.values(from)
		for t := rules.False; t <= rules.Failure; t++ {
			if !values.has(t) {
				continue
			}
			added := m.Roles(k.cell, t, false)
			for _, outcome := range outcomes {
				for _, s := range sides {
					if on[s] {
						outcome[s] = withRoles(outcome[s], added)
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
	return slices.ContainsFunc(outcomes, func(outcome [2]rules.Roles) bool {
		return k.leniency(k.to, outcome[k.to]) > k.leniency(k.from, outcome[k.from])
	})
}

// withRoles adds roles. Once a call is denied nothing else matters, which keeps the outcomes few.
func withRoles(s, added rules.Roles) rules.Roles {
	s |= added
	if s.Has(rules.Denies) || s.Has(rules.Fails) {
		return 1 << rules.Denies
	}
	return s
}

func (a *atom) mayDiffer() bool {
	return slices.ContainsFunc(a.options, func(p pair) bool { return p[older] != p[newer] })
}

// ruleWith holds a rule that has each role, to put before [rules.File.Settle].
var ruleWith = func() (t rules.Tally) {
	for role, d := range [rules.RoleCount]gate.Decision{
		rules.Insists:     {Effect: gate.Ask, EveryTime: true},
		rules.Asks:        {Effect: gate.Ask},
		rules.OpensAsking: {Effect: gate.Ask},
		rules.Allows:      {Effect: gate.Allow},
	} {
		t[role] = &rules.Rule{Ruling: rules.Ruling{Decision: d}}
	}
	return t
}()

// leniency is that of one side's answer, given the roles of its rules. A tool that requires
// approval has "allow" turned into "ask" on both sides, which can hide a widening but makes none.
func (k *callKind) leniency(s side, present rules.Roles) int {
	if !k.who.open[s].Has(k.cell) {
		return rules.Leniency(gate.Decision{Effect: gate.Deny})
	}
	var t rules.Tally
	for role := range rules.RoleCount {
		if present.Has(role) {
			t[role] = ruleWith[role]
		}
	}
	return rules.Leniency(k.files[s].Settle(&t, k.cell, false).Decision)
}

// doubt names the conditions that left a kind of call unsettled.
func (k *callKind) doubt() string {
	var changed, others []string
	for _, m := range k.matches {
		if m.Conditional() && m.changed {
			changed = append(changed, m.Source)
		} else if m.Conditional() {
			others = append(others, m.Source)
		}
	}
	if len(changed) == 0 {
		changed = others
	}
	tool := text.Line(text.Clip(k.tool, 80))
	return fmt.Sprintf("for %s, it depends on what the conditions at %s mean", tool, rules.List(changed))
}
