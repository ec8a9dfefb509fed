package diff

import (
	"slices"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A family is the atoms that speak of one thing, so that the value of one rules out values of others.
// Every implication that a proof uses comes from here. Atoms of different families count as independent,
// which can leave a verdict unknown, but can't make one wrong.
type family struct {
	kind familyKind
	of   string // the value that its atoms read
}

type familyKind int

const (
	noFamily      familyKind = iota
	valueFamily              // tests of one value against constants: see samples.go
	countFamily              // tests of session.calls: see counts.go
	folderFamily             // within() of one value: see folders.go
	loopFamily               // all() and exists() over one value: see loops.go
	commandFamily            // the commands of rules: see commands.go
)

// anyTruth rules nothing out.
const anyTruth truths = 1<<rules.False | 1<<rules.Maybe | 1<<rules.True | 1<<rules.Failure

func only(t rules.Truth) truths { return 1 << t }

func truthOf(holds bool) truths {
	if holds {
		return only(rules.True)
	}
	return only(rules.False)
}

// negated returns what CEL's ! makes of each.
func (s truths) negated() (result truths) {
	for from, to := range negation {
		if s.has(rules.Truth(from)) {
			result |= only(to)
		}
	}
	return result
}

// open returns the values that are left to an atom of a family, which are the same on both sides.
func (a *atom) open() (values truths) {
	for _, option := range a.options {
		values |= only(option[older])
	}
	return values
}

// A goal is something that the values of some atoms may bring about.
type goal struct {
	atoms  []*atom
	holds  func() bool  // it may be wrongly true while next has an atom to give
	next   func() *atom // one with several options, or nil if the rest don't matter
	weight int          // the steps that one look at it costs
}

// firstOpen returns the first of the atoms that has several options, or nil.
func firstOpen(atoms []*atom) *atom {
	if i := slices.IndexFunc(atoms, func(a *atom) bool { return len(a.options) > 1 }); i >= 0 {
		return atoms[i]
	}
	return nil
}

// canHold reports whether some values of the atoms, in keeping with their families, leave the goal true.
func (k *callKind) canHold(g goal) bool {
	if !g.holds() {
		return false
	}
	chosen := g.next()
	if chosen == nil || k.proofSteps > maxProofSteps {
		return true
	}
	kin := []*atom{chosen}
	for _, a := range g.atoms {
		if a != chosen && a.family == chosen.family && a.family.kind != noFamily {
			kin = append(kin, a)
		}
	}
	before := make([][]pair, len(kin))
	for i, a := range kin {
		before[i] = a.options
	}
	for _, option := range before[0] {
		k.proofSteps += g.weight
		chosen.options = []pair{option}
		holds := k.narrow(kin) && k.canHold(g)
		for i, a := range kin {
			a.options = before[i]
		}
		if holds {
			return true
		}
	}
	return false
}

// narrow takes from the atoms of one family each option that the others rule out.
// It reports false if that leaves one of them with none.
func (k *callKind) narrow(kin []*atom) bool {
	for changed := true; changed; {
		changed = false
		k.proofSteps += len(kin) * len(kin) / pairsPerStep
		var possible []truths
		switch kin[0].family.kind {
		case noFamily:
			return true
		case valueFamily:
			possible = possibleOfValue(kin)
		case countFamily:
			possible = possibleOfCounts(kin)
		case folderFamily:
			possible = possibleOfFolders(kin, k.mayBeServers())
		case loopFamily:
			possible = k.possibleOfLoops(kin)
		case commandFamily:
			possible = k.possibleOfCommands(kin)
		}
		for i, a := range kin {
			if a.open()&^possible[i] == 0 {
				continue
			}
			ruledOut := func(p pair) bool { return !possible[i].has(p[older]) }
			a.options = slices.DeleteFunc(slices.Clone(a.options), ruledOut)
			if len(a.options) == 0 {
				return false
			}
			changed = true
		}
	}
	return true
}

// pairsPerStep is how many pairs of atoms are compared for one step of [maxProofSteps].
const pairsPerStep = 64
