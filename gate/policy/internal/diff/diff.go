// Package diff proves that an edit of a policy allows nothing new, or finds a call that it does allow.
//
// diff.go sorts all calls into kinds, proof.go rules kinds out, and search.go looks for a real
// call of a kind that is left. Only a call that both policies have answered is reported.
// formula.go takes conditions apart into atoms, and family.go says what one atom implies of another.
package diff

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
)

// A Widening is a call that is answered more leniently after the edit.
type Widening struct {
	Call     gate.Request
	Old, New gate.Decision

	scene     rules.Scene // Call, as a test supposes it
	malformed bool
}

// A scope is the widenings that are sought. Each includes the next.
//
// A call is malformed if the only rules that denied it before the edit are those whose conditions failed.
type scope int

const (
	everyWidening   scope = iota
	unlessMalformed       // all but those of a malformed call that now asks, or that needed no rule: see allowFails
	wellFormed
)

// has is false if the answer after the edit puts a widening outside the scope.
func (s scope) has(malformed bool, after gate.Effect) bool {
	switch s {
	case unlessMalformed:
		return !malformed || after == gate.Allow
	case wellFormed:
		return !malformed
	}
	return true
}

// A Finding is what is known of the widenings. If it is zero, it is proved that there is none.
type Finding struct {
	Widening      *Widening // of the narrowest scope in which one was found
	Doubt         string    // if none was found, what keeps them from being ruled out
	OnlyMalformed bool      // it is proved that none is in the scope unlessMalformed
}

// FindWidening looks for a widening, and then for one that says more of the edit.
func (d *Comparison) FindWidening() (f Finding) {
	for sought := everyWidening; sought <= wellFormed; sought++ {
		if f.Widening != nil && !f.Widening.malformed {
			break
		}
		switch found, doubt := d.findIn(sought); {
		case found != nil:
			f = Finding{Widening: found}
		case doubt == "":
			f.OnlyMalformed = sought == unlessMalformed
			return f
		case sought == everyWidening:
			f.Doubt = doubt
		}
	}
	return f
}

// findIn returns a widening in the scope or, if it can neither find one nor rule it out, what is
// in doubt. If it returns neither, it has proved that there is none.
func (d *Comparison) findIn(sought scope) (found *Widening, doubt string) {
	// Each name is first tried once, so that the kinds of one name don't use up the search.
	tried := map[string]bool{}
	for kind := range d.mayWiden(older, newer, sought) {
		if tried[kind.tool] {
			continue
		}
		tried[kind.tool] = true
		if found := d.findCall(kind); found != nil {
			return found, ""
		}
		if doubt == "" {
			doubt = kind.doubt()
		}
	}
	if doubt != "" {
		for kind := range d.mayWiden(older, newer, sought) {
			if found := d.findCall(kind); found != nil {
				return found, ""
			}
		}
	}
	if doubt == "" && d.incomplete {
		doubt = "the patterns overlap in too many ways to try them all"
	}
	return nil, doubt
}

// MayNarrow is false only if it has proved that no call is answered more strictly after the edit.
func (d *Comparison) MayNarrow() bool {
	for range d.mayWiden(newer, older, everyWidening) {
		return true
	}
	return d.incomplete
}

// A side is one of the two policies.
type side int

const (
	older side = iota
	newer
)

var sides = [...]side{older, newer}

// A Judge decides a call by one file alone.
type Judge func(*rules.Call) *rules.Ruling

// A Comparison holds two policies in the form in which they are compared.
type Comparison struct {
	judges  [2]Judge
	files   [2]*rules.File
	clauses [2][]*clause // one for each rule, in its order
	callers []caller
	atoms   map[string]*atom
	counts  []*callCount
	lines   map[string]*cmdline.Line // those that have been parsed

	labelPatterns []string
	relabelled    [rules.LabelCount][]relabelling

	toolPatterns, principalPatterns rules.Index[struct{}] // of both files, for plainName

	incomplete  bool            // some names were left out
	proofSteps  int             // spent on the values of conditions
	searchSteps int             // spent on calls
	weighed     map[string]bool // what mayWiden has found, by proofKey
	searched    map[string]bool // the cases in which no call was found, and so none would be in a narrower scope
}

// A clause is a rule, ready to compare.
type clause struct {
	*rules.Rule
	shape   string   // the same for two rules that do the same to a call that they both name
	formula *formula // nil if it has no condition
	atoms   []*atom
	callers []int // the places in Comparison.callers that its principals match

	// changed is false if the other file has a rule that does the same to each of its tools and principals.
	changed bool
}

// A caller stands for every principal that the same patterns match.
type caller struct {
	name string         // "" for none
	open [2]rules.Cells // where the principal is known and no limit refuses it
}

// New prepares to compare two files.
func New(before, after *rules.File, judgeBefore, judgeAfter Judge) *Comparison {
	d := &Comparison{
		judges:   [2]Judge{judgeBefore, judgeAfter},
		files:    [2]*rules.File{before, after},
		atoms:    map[string]*atom{},
		lines:    map[string]*cmdline.Line{},
		weighed:  map[string]bool{},
		searched: map[string]bool{},
	}
	d.compareLabels()
	d.listCallers()
	type use struct{ shape, principals, tool string }
	uses := [2]map[use]bool{{}, {}}
	for _, s := range sides {
		for _, r := range d.files[s].Rules {
			c := d.newClause(s, r)
			d.clauses[s] = append(d.clauses[s], c)
			for _, pattern := range r.Tools {
				uses[s][use{c.shape, fmt.Sprintf("%q", r.Principals), pattern}] = true
				d.toolPatterns.Add(pattern, struct{}{})
			}
		}
	}
	for _, s := range sides {
		for _, c := range d.clauses[s] {
			principals := fmt.Sprintf("%q", c.Principals)
			c.changed = slices.ContainsFunc(c.atoms, func(a *atom) bool { return a.shifts }) ||
				slices.ContainsFunc(c.Tools, func(pattern string) bool { return !uses[1-s][use{c.shape, principals, pattern}] })
		}
	}
	return d
}

func (d *Comparison) newClause(s side, r *rules.Rule) *clause {
	c := &clause{Rule: r}
	if r.When != nil {
		c.formula = d.formulaOf(s, r.When)
	}
	if r.Commands != nil {
		c.formula = d.withCommands(r, c.formula)
	}
	if c.formula != nil {
		c.atoms = c.formula.atoms()
	}
	c.shape = fmt.Sprint(rules.Leniency(r.Decision), r.Cells, r.Opens, c.formula)
	for i := 0; r.Principals != nil && i < len(d.callers); i++ {
		if r.Covers(d.callers[i].name) {
			c.callers = append(c.callers, i)
		}
	}
	return c
}

// listCallers needs no chains: a chain gets the strictest of its members' answers, so it
// is treated more leniently only if one of them is.
func (d *Comparison) listCallers() {
	var patterns, names nameSet
	for _, f := range d.files {
		for _, pattern := range f.Declared {
			patterns.add(pattern)
		}
		for _, r := range f.Rules {
			for _, pattern := range r.Principals {
				patterns.add(pattern)
			}
		}
	}
	for _, pattern := range patterns.names {
		d.principalPatterns.Add(pattern, struct{}{})
	}
	names.add("*")
	names.split(patterns.names)
	d.incomplete = d.incomplete || names.incomplete
	for _, name := range append([]string{""}, names.names...) {
		who := caller{name: name}
		for s, f := range d.files {
			if name == "" || f.Declares(name) {
				who.open[s] = rules.PossibleCells.Where(func(c rules.Cell) bool { return f.Refusal(name, c) == nil })
			}
		}
		d.callers = append(d.callers, who)
	}
}

// standIns returns names such that if any name is treated more leniently, one of these is.
//
// A widening needs at most two rules to match: one that held the call back before and is
// gone, and one that lets it through now. Any other that matches can only spoil it. So it is
// enough to try the plainest names of each pattern, and of each such pair of patterns.
// That holds in each scope: to leave out the other rules makes no call malformed.
func (d *Comparison) standIns(from, to side) []string {
	var names, gone, opening nameSet
	for _, c := range d.clauses[from] {
		for _, pattern := range c.Tools {
			if c.changed && (c.Effect != gate.Allow || c.Conditional()) {
				gone.add(pattern)
			}
		}
	}
	for _, c := range d.clauses[to] {
		for _, pattern := range c.Tools {
			if c.Effect != gate.Deny {
				opening.add(pattern)
			}
		}
	}
	for _, pattern := range slices.Concat(gone.names, opening.names, []string{"*"}) {
		names.add(pattern)
	}
	for _, a := range gone.names {
		for _, b := range opening.names {
			names.addBoth(a, b)
		}
	}
	names.split(d.labelPatterns)
	d.incomplete = d.incomplete || names.incomplete
	return names.names
}

// mayWiden yields each kind of call that the second side may treat more leniently than the first.
func (d *Comparison) mayWiden(from, to side, sought scope) func(yield func(*callKind) bool) {
	return func(yield func(*callKind) bool) {
		for _, name := range d.standIns(from, to) {
			for who, clauses := range d.callersOf(name) {
				for c := range d.cellsToTry(from, to, who, clauses).All() {
					kind := d.newCallKind(from, to, name, who, c, clauses)
					kind.sought = sought
					if kind.mayWiden() && !yield(kind) {
						return
					}
				}
			}
		}
	}
}

// callersOf yields the callers that differ for a tool, each with the clauses of both sides that apply.
func (d *Comparison) callersOf(tool string) func(yield func(caller, [2][]*clause) bool) {
	return func(yield func(caller, [2][]*clause) bool) {
		var forAll [2][]*clause
		forSome := map[int][2][]*clause{}
		for s, f := range d.files {
			f.ByTool.Visit(tool, func(r *rules.Rule) {
				c := d.clauses[s][r.Order]
				if r.Principals == nil {
					forAll[s] = append(forAll[s], c)
				}
				for _, i := range c.callers {
					own := forSome[i]
					own[s] = append(own[s], c)
					forSome[i] = own
				}
			})
		}
		var done [][2]rules.Cells // the limits of callers that no rule names
		for i, who := range d.callers {
			own, named := forSome[i]
			if !named {
				if slices.Contains(done, who.open) {
					continue
				}
				done = append(done, who.open)
			}
			if !yield(who, [2][]*clause{slices.Concat(forAll[older], own[older]), slices.Concat(forAll[newer], own[newer])}) {
				return
			}
		}
	}
}

// cellsToTry leaves out the cells that the second side refuses, and those in which nothing has changed.
func (d *Comparison) cellsToTry(from, to side, who caller, clauses [2][]*clause) rules.Cells {
	changed := ^who.open[from]
	if d.files[from].Fallback.Effect != d.files[to].Fallback.Effect {
		changed = rules.PossibleCells
	}
	for _, s := range sides {
		for _, c := range clauses[s] {
			if c.changed {
				changed |= c.Cells
			}
		}
	}
	return changed & who.open[to]
}
