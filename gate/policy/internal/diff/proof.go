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
	sought   scope
	tool     string
	who      caller
	cell     rules.Cell
	matches  []match // those that can tell the sides apart come first
	atoms    []*atom // in the order of matches

	fromOthers [][2]rules.Roles // the roles that rules which are not among matches may have, on the two sides
}

// A match is a clause that applies to a kind of call, on one side or on both.
type match struct {
	*clause
	on [2]bool
}

// urgency is least for a match that is likeliest to tell the sides apart.
func (m match) urgency() int {
	switch {
	case slices.ContainsFunc(m.atoms, func(a *atom) bool { return a.shifts }):
		return 0
	case m.on[older] != m.on[newer]:
		return 1
	}
	return 2
}

func (d *Comparison) newCallKind(from, to side, tool string, who caller, c rules.Cell, clauses [2][]*clause) *callKind {
	k := &callKind{Comparison: d, from: from, to: to, tool: tool, who: who, cell: c, fromOthers: [][2]rules.Roles{{}}}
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
	slices.SortStableFunc(k.matches, func(a, b match) int { return a.urgency() - b.urgency() })
	seen := map[*atom]bool{}
	for _, m := range k.matches {
		for _, a := range m.atoms {
			if !seen[a] {
				seen[a] = true
				a.options = k.optionsOf(a)
				k.atoms = append(k.atoms, a)
			}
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
	return a.anyOptions()
}

// maxProofSteps bounds the clauses that are weighed while values of atoms are tried.
// Past it, what is not ruled out at a glance counts as possible.
const maxProofSteps = 2_000_000

// mayWiden reports whether some values of the atoms give a more lenient answer on the second side.
func (k *callKind) mayWiden() bool {
	if !k.stillMayWiden() {
		return false
	}
	key := fmt.Sprint(k.sought, " ", k.proofKey())
	may, known := k.weighed[key]
	if !known {
		may = !k.tightensRuleByRule() && k.canHold(k.widening())
		k.weighed[key] = may
	}
	return may
}

func (k *callKind) widening() goal {
	return goal{atoms: k.atoms, holds: k.stillMayWiden, next: k.nextAtom, weight: len(k.matches)}
}

// tightensRuleByRule reports whether the edit only puts rules in place of others, one for one, and
// none of those steps can widen, whatever the other rules do. It spares an edit of many rules a search of them all.
func (k *callKind) tightensRuleByRule() bool {
	var own [2][]match
	for _, m := range k.matches {
		switch {
		case slices.ContainsFunc(m.atoms, (*atom).mayDiffer):
			return false
		case !m.on[newer]:
			own[older] = append(own[older], m)
		case !m.on[older]:
			own[newer] = append(own[newer], m)
		}
	}
	sameDefault := k.files[older].Fallback.Effect == k.files[newer].Fallback.Effect
	if !sameDefault || len(own[older]) != len(own[newer]) || len(own[older]) == 0 {
		return false
	}
	for _, s := range sides {
		slices.SortFunc(own[s], func(a, b match) int { return a.Order - b.Order })
	}
	step := *k
	step.sought = everyWidening // or one step could make a call malformed, and the next lift its denial unseen
	step.fromOthers = nil
	for roles := range rules.Roles(1 << rules.RoleCount) {
		if roles == withRoles(roles, 0) {
			step.fromOthers = append(step.fromOthers, [2]rules.Roles{roles, roles})
		}
	}
	for i, before := range own[older] {
		after := own[newer][i]
		step.matches = []match{before, after}
		step.atoms = nil
		for _, a := range slices.Concat(before.atoms, after.atoms) {
			if !slices.Contains(step.atoms, a) {
				step.atoms = append(step.atoms, a)
			}
		}
		if step.canHold(step.widening()) {
			return false
		}
	}
	return true
}

// proofKey is the same for two kinds of call only if all that mayWiden reads of them is, the scope aside.
func (k *callKind) proofKey() string {
	key := fmt.Append(nil, k.from, k.mayBeServers(), k.cell.ReadOnly(), k.cell.Plan())
	for _, s := range sides {
		key = fmt.Append(key, k.who.open[s].Has(k.cell))
	}
	for _, m := range k.matches {
		key = fmt.Appendf(key, "%s%t%t", m.shape, m.on, m.Opens.Has(k.cell))
	}
	for _, a := range k.atoms {
		key = fmt.Append(key, a.options)
	}
	return string(key)
}

// nextAtom returns an atom on which the value of some rule still depends, or nil.
func (k *callKind) nextAtom() *atom {
	for _, m := range k.matches {
		for _, s := range sides {
			if a := m.formula.openAtom(s); a != nil && m.on[s] {
				return a
			}
		}
	}
	return nil
}

// stillMayWiden is false if no widening is left among the atoms' options. It lets each
// rule pick its own values, so it can be wrongly true until every atom has one option.
func (k *callKind) stillMayWiden() bool {
	outcomes := k.fromOthers
	// extend combines the outcomes so far with each that one rule can have, on the given sides.
	extend := func(m match, from side, on [2]bool) {
		var next [][2]rules.Roles
		values := m.formula.values(from)
		for t := rules.False; t <= rules.Failure; t++ {
			if !values.has(t) {
				continue
			}
			added := m.Roles(k.cell, t, false)
			if t == rules.Failure && m.Effect == gate.Allow && k.sought == unlessMalformed {
				added = allowFails
			}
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
	return slices.ContainsFunc(outcomes, k.isSought)
}

// allowFails is [rules.Fails] for an allow rule. It is kept apart since a trusted read-only tool runs
// without such a rule, whose failure then holds back a call by accident.
const allowFails rules.Roles = 1 << rules.RoleCount

// isSought reports whether rules with these roles, on the two sides, make a widening in the scope.
func (k *callKind) isSought(roles [2]rules.Roles) bool {
	if k.cell.ReadOnly() && k.answer(k.from, roles[k.from]).Effect == gate.Allow {
		return false // nothing held it back, unless allowFails did
	}
	for _, s := range sides {
		if roles[s]&allowFails != 0 {
			roles[s] = withRoles(roles[s], 1<<rules.Fails)
		}
	}
	before, after := k.answer(k.from, roles[k.from]), k.answer(k.to, roles[k.to])
	malformed := roles[k.from].Has(rules.Fails)
	return rules.Leniency(after) > rules.Leniency(before) && k.sought.has(malformed, after.Effect)
}

// withRoles adds roles. Once a call is denied only the cause matters, which keeps the outcomes few.
func withRoles(s, added rules.Roles) rules.Roles {
	switch s |= added; {
	case s.Has(rules.Denies):
		return 1 << rules.Denies
	case s.Has(rules.Fails):
		return 1 << rules.Fails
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

// answer returns one side's answer, given the roles of its rules. A tool that requires
// approval has "allow" turned into "ask" on both sides, which can hide a widening but makes none.
func (k *callKind) answer(s side, present rules.Roles) gate.Decision {
	if !k.who.open[s].Has(k.cell) {
		return gate.Decision{Effect: gate.Deny}
	}
	var t rules.Tally
	for role := range rules.RoleCount {
		if present.Has(role) {
			t[role] = ruleWith[role]
		}
	}
	return k.files[s].Settle(&t, k.cell, false).Decision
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
