package diff

import (
	"fmt"
	"math/bits"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A formula is a condition taken apart: an operator over formulas, or an atom.
type formula struct {
	operator string
	operands []*formula
	atom     *atom
}

// The operators that stand for the limit on cost.
const (
	unlessOverrun = "unless" // it is cut short if its second operand holds, and is otherwise its first
	failsIfCut    = "whole"  // it fails if its operand is cut short, and is otherwise that
)

// cutShort is the value of a part at which the evaluation ends. No && or || outside it can hide that.
const cutShort truths = 1 << (rules.Failure + 1)

// An atom is a part of a condition that diff does not take apart. Both files share it.
type atom struct {
	text   string
	parts  [2]*rules.Condition // nil on a side that lacks it; on both, for an overrun
	nodes  []ast.NavigableExpr
	values []rules.Truth // those that it can have

	label      rules.LabelKind
	labelOf    string // "tool" or "session", if it is just that label
	shifts     bool   // one call can give it different values on the two sides
	settleable bool   // it reads tool or mode, so the cell may settle it
	inCell     map[rules.Cell]rules.Truth

	// What it says, if it is of a family: one of the four.
	family  family
	probe   *probe
	folders []folder
	loop    *loop
	rule    *rules.Rule // it is the commands of this rule

	options []pair // what is still possible, for the kind of call in hand
}

// A pair is an atom's values on the two sides.
type pair [2]rules.Truth

// formulaOf takes a condition apart.
func (d *Comparison) formulaOf(s side, cond *rules.Condition) *formula {
	whole := d.takeApart(place{side: s, cond: cond}, ast.NavigateAST(cond.Checked))
	return &formula{operator: failsIfCut, operands: []*formula{d.withOverruns(whole)}}
}

// withOverruns lets a huge argument take a condition past the limit on cost, at each atom that goes through it.
// The size at which it does is taken to be the same in every such atom.
func (d *Comparison) withOverruns(f *formula) *formula {
	if f.atom == nil {
		for i, operand := range f.operands {
			f.operands[i] = d.withOverruns(operand)
		}
		return f
	}
	for _, subject := range f.atom.goesThrough() {
		key := "the size of " + subject
		if d.atoms[key] == nil {
			d.atoms[key] = &atom{text: key, values: []rules.Truth{rules.False, rules.True}}
		}
		f = &formula{operator: unlessOverrun, operands: []*formula{f, {atom: d.atoms[key]}}}
	}
	return f
}

// A place is where a part of a condition stands.
type place struct {
	side  side
	cond  *rules.Condition
	loops string // those that it is in the body of, which give their variables a meaning
	item  string // the variable of the innermost, if that goes through an argument
}

func (d *Comparison) takeApart(at place, e ast.NavigableExpr) *formula {
	if rules.JoinsTests(e) || rules.IsCall(e, operators.LogicalNot) {
		f := &formula{operator: e.AsCall().FunctionName()}
		for _, operand := range e.Children() {
			f.operands = append(f.operands, d.takeApart(at, operand))
		}
		return f
	}
	if l := readLoop(e); l != nil {
		if bodies, ok := l.unroll(at.cond); ok {
			f := d.takeApart(at, l.ifEmpty)
			for _, at.cond = range bodies {
				body := d.takeApart(at, ast.NavigateAST(at.cond.Checked))
				f = &formula{operator: l.operator, operands: []*formula{f, body}}
			}
			return f
		}
	}
	text := at.loops + spell(e, at.cond)
	a := d.atoms[text]
	if a == nil {
		a = d.newAtom(text, e, at.loops != "")
		d.atoms[text] = a
		if !a.shifts {
			d.findFamily(a, at, e)
		}
	}
	if a.parts[at.side] == nil {
		a.parts[at.side] = at.cond.Part(e, text)
	}
	return &formula{atom: a}
}

// spell returns the same text for two expressions only if they are the same.
func spell(e ast.NavigableExpr, cond *rules.Condition) string {
	text, err := cel.ExprToString(e, cond.Checked.SourceInfo())
	if err != nil { // then it is shared only by conditions that are the same throughout
		return fmt.Sprintf("part %d of %s", e.ID(), cond.Source)
	}
	return text
}

// findFamily reads what the atom says, if it is of a form that implies something of others.
func (d *Comparison) findFamily(a *atom, at place, e ast.NavigableExpr) {
	if a.probe, a.family = readProbe(e, at.cond); a.probe != nil {
		if a.probe.count != nil {
			a.probe.count = d.shareCount(a.probe.count)
		}
		if at.item != "" && a.family.of == at.item {
			a.probe.domain = items
		}
		return
	}
	name := func(value ast.NavigableExpr) string {
		if path, ok := pathOf(value); ok {
			return path
		}
		return spell(value, at.cond)
	}
	if a.folders = readFolders(e, d.files[at.side].Root); a.folders != nil {
		a.family = family{folderFamily, name(e.Children()[0])}
		return
	}
	if a.loop = readLoop(e); a.loop != nil {
		a.family = family{loopFamily, a.loop.variable + " in " + name(a.loop.items)}
		at.loops += "for " + a.family.of + ": "
		at.item = ""
		if _, isArgument := pathOf(a.loop.items); isArgument {
			at.item = a.loop.variable
		}
		a.loop.formula = d.takeApart(at, a.loop.body)
	}
}

func (d *Comparison) newAtom(text string, e ast.NavigableExpr, inLoop bool) *atom {
	a := &atom{
		text:   text,
		nodes:  ast.MatchDescendants(e, ast.AllMatcher()),
		values: []rules.Truth{rules.False, rules.True},
		inCell: map[rules.Cell]rules.Truth{},
	}
	if e.Kind() == ast.LiteralKind && e.Type().IsExactType(types.BoolType) {
		a.values = []rules.Truth{rules.False}
		if e.AsLiteral() == types.True {
			a.values = []rules.Truth{rules.True}
		}
		return a
	}
	mayBeUnknown := func(e ast.NavigableExpr) bool {
		return rules.IsCall(e, "within") || rules.IsCall(e, "calls") || rules.IsCall(e, "typed")
	}
	if slices.ContainsFunc(a.nodes, mayBeUnknown) {
		a.values = append(a.values, rules.Maybe)
	}
	if inLoop || slices.ContainsFunc(a.nodes, mayFail) { // an item can be of any type
		a.values = append(a.values, rules.Failure)
	}
	for _, node := range a.nodes {
		l, isLabel := rules.LabelNamed(rules.FieldOf(node, rules.ToolType, rules.SessionType))
		if isLabel && node.ID() == e.ID() && !node.AsSelect().IsTestOnly() && node.Children()[0].Kind() == ast.IdentKind {
			a.label, a.labelOf = l, node.Children()[0].AsIdent()
		}
		a.settleable = a.settleable || rules.IsVariable(node, "tool") || rules.IsVariable(node, "mode")
		relabelled := isLabel && len(d.relabelled[l]) > 0
		rootMoved := rules.IsCall(node, "within") && d.files[older].Root != d.files[newer].Root
		a.shifts = a.shifts || relabelled || rootMoved
	}
	return a
}

var (
	comparisons = []string{
		operators.Equals, operators.NotEquals, operators.In,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	}
	// These can't fail on values of the right types.
	totalFunctions = append([]string{
		"startsWith", "endsWith", "contains",
		operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional,
	}, comparisons...)
)

// mayFail is false only for a node that is sure to have a value if those under it do.
func mayFail(e ast.NavigableExpr) bool {
	switch e.Kind() {
	case ast.LiteralKind, ast.ListKind:
		return false
	case ast.IdentKind:
		parent, ok := e.Parent()
		onlyTested := false
		if ok {
			_, onlyTested = pathTested(parent)
		}
		return rules.IsVariable(e, "args") && !onlyTested
	case ast.SelectKind:
		testsArgument := e.AsSelect().IsTestOnly() && rules.IsVariable(e.Children()[0], "args")
		return rules.FieldOf(e, rules.ToolType, rules.ClaimsType, rules.ReachType, rules.SessionType) == "" && !testsArgument
	case ast.CallKind:
		if rules.IsCall(e, "calls") {
			return slices.ContainsFunc(e.AsCall().Args(), func(arg ast.Expr) bool { return arg.Kind() != ast.LiteralKind })
		}
		return !slices.Contains(totalFunctions, e.AsCall().FunctionName())
	}
	return true
}

// goesThrough returns the variables whose size the atom's cost can grow with.
func (a *atom) goesThrough() []string {
	if !slices.Contains(a.values, rules.Failure) || !slices.ContainsFunc(a.nodes, isCostly) {
		return nil
	}
	subjects := slices.DeleteFunc(a.subjects(), func(s string) bool { return !isArgument(s) })
	if len(subjects) == 0 {
		return []string{a.text}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

// isCostly is false only for a node whose own cost has a bound that no call can move.
func isCostly(e ast.NavigableExpr) bool {
	if e.Kind() != ast.CallKind {
		return e.Kind() == ast.ComprehensionKind
	}
	_, isConstant := constantOf(e)
	_, isDuration := converted(e, overloads.TypeConvertDuration)
	_, isPresence := pathTested(e)
	if isConstant || isDuration || isPresence {
		return false
	}
	if p, _ := readCall(e); p != nil {
		return slices.Contains([]relation{contains, matchesRegexp, hasMember}, p.relation)
	}
	last := e.Children()[len(e.Children())-1]
	if slices.Contains(comparisons, e.AsCall().FunctionName()) {
		return last.Kind() != ast.LiteralKind && last.Kind() != ast.ListKind
	}
	return !slices.Contains(flatFunctions, e.AsCall().FunctionName())
}

// flatFunctions cost CEL one step, whatever they are given.
var flatFunctions = []string{
	operators.Index, "size", "host", "calls", "getHours", "getMinutes", "getDayOfWeek", "getDate", "getMonth",
}

// anyOptions returns the values that the atom can have, whatever the call.
func (a *atom) anyOptions() (options []pair) {
	for _, before := range a.values {
		for _, after := range a.values {
			if before == after || a.shifts {
				options = append(options, pair{before, after})
			}
		}
	}
	return options
}

// evaluate returns the atom's value on one side. A side that lacks it does not care.
func (a *atom) evaluate(s side, in *rules.Input) rules.Truth {
	part := a.parts[s]
	if part == nil {
		return rules.False
	}
	if err := part.Plan(); err != nil {
		return rules.Maybe // which settles nothing; but the whole was planned, so a part can be
	}
	return part.Evaluate(in).Truth
}

// settledBy returns True or False if the atom is so for every call in the cell, and otherwise Maybe.
func (a *atom) settledBy(c rules.Cell) rules.Truth {
	s := side(slices.IndexFunc(a.parts[:], func(part *rules.Condition) bool { return part != nil }))
	if !a.settleable || a.parts[s].Opaque || slices.Contains(a.values, rules.Failure) {
		return rules.Maybe
	}
	if _, known := a.inCell[c]; !known {
		a.inCell[c] = a.evaluate(s, rules.VagueInput(c))
	}
	return a.inCell[c]
}

func (f *formula) atoms() (atoms []*atom) {
	if f.atom != nil {
		return []*atom{f.atom}
	}
	for _, operand := range f.operands {
		atoms = append(atoms, operand.atoms()...)
	}
	return atoms
}

// String is the same for two conditions that differ only in spaces, quotes and comments.
func (f *formula) String() string {
	switch {
	case f == nil:
		return ""
	case f.atom != nil:
		return fmt.Sprintf("%q", f.atom.text)
	}
	return fmt.Sprint(f.operator, f.operands)
}

// A truths is a set of them.
type truths uint8

func (s truths) has(t rules.Truth) bool { return s&(1<<t) != 0 }

// negation gives CEL's !.
var negation = [...]rules.Truth{
	rules.False:   rules.True,
	rules.True:    rules.False,
	rules.Maybe:   rules.Maybe,
	rules.Failure: rules.Failure,
}

// precedence gives CEL's && and ||: of the operands' values, the one that is first here is the result.
var precedence = map[string][4]rules.Truth{
	operators.LogicalAnd: {rules.False, rules.Maybe, rules.Failure, rules.True},
	operators.LogicalOr:  {rules.True, rules.Maybe, rules.Failure, rules.False},
}

// values returns what the formula can still come to on one side. It may return too many, never too few.
func (f *formula) values(s side) (values truths) {
	switch {
	case f == nil:
		return 1 << rules.True
	case f.atom != nil:
		for _, option := range f.atom.options {
			values |= 1 << option[s]
		}
		return values
	}
	first := f.operands[0].values(s)
	switch {
	case f.operator == operators.LogicalNot:
		return first.negated() | first&cutShort
	case f.operator == failsIfCut && first&cutShort != 0:
		return first&^cutShort | only(rules.Failure)
	case f.operator == failsIfCut:
		return first
	}
	second := f.operands[1].values(s)
	if f.operator == unlessOverrun {
		if second.has(rules.False) {
			values = first
		}
		if second.has(rules.True) {
			values |= cutShort
		}
		return values
	}
	// The second operand is evaluated only if the first neither settles the result nor is cut short.
	order := precedence[f.operator]
	ending := only(order[0]) | cutShort
	values = first & ending
	if first&^ending != 0 {
		values |= second & cutShort
	}
	// A value is the result if one operand has it, and the other has it or one that comes later.
	var later truths
	for _, t := range slices.Backward(order[:]) {
		later |= 1 << t
		fromFirst := first.has(t) && second&later != 0
		fromSecond := second.has(t) && first&later != 0
		if fromFirst || fromSecond {
			values |= 1 << t
		}
	}
	return values
}

// openAtom returns an atom that keeps the formula from having one value on a side, or nil.
func (f *formula) openAtom(s side) *atom {
	if bits.OnesCount8(uint8(f.values(s))) <= 1 {
		return nil
	}
	for _, operand := range f.operands {
		if a := operand.openAtom(s); a != nil {
			return a
		}
	}
	return f.atom
}

// A relabelling is a tool that has a label on one side alone.
type relabelling struct {
	tool    string
	byFacts bool // whether its facts leave it the label
	value   pair
}

// labelPair returns a tool's label on the two sides.
func (d *Comparison) labelPair(l rules.LabelKind, tool string, byFacts bool) (p pair) {
	for s, f := range d.files {
		if (rules.Labelling{Own: f}).Has(l, tool, gate.Labels{Private: byFacts, Untrusted: byFacts, Sends: byFacts}) {
			p[s] = rules.True
		}
	}
	return p
}

// compareLabels finds each way in which the two files' [[label]] tables disagree.
func (d *Comparison) compareLabels() {
	var patterns, names nameSet
	for _, f := range d.files {
		for _, table := range f.Labels.All {
			for _, pattern := range table.Tools {
				patterns.add(pattern)
				d.toolPatterns.Add(pattern, struct{}{})
			}
		}
	}
	d.labelPatterns = patterns.names
	names.add("*")
	names.split(d.labelPatterns)
	d.incomplete = names.incomplete
	for l := range rules.LabelCount {
		for _, name := range names.names {
			for _, byFacts := range []bool{true, false} {
				if p := d.labelPair(l, name, byFacts); p[older] != p[newer] {
					d.relabelled[l] = append(d.relabelled[l], relabelling{name, byFacts, p})
				}
			}
		}
	}
}
