package diff

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A loop is all() or exists(): it joins the values of its body, one for each item, with && or ||.
type loop struct {
	operator    string
	items, body ast.NavigableExpr
	variable    string
	ifEmpty     ast.NavigableExpr

	formula *formula // of the body, for one item
}

// variables are those of a condition. A loop that hides one is not looked into.
var variables = []string{"args", "tool", "session", "principal", "mode", "now"}

// readLoop returns the loop that e is, or nil.
func readLoop(e ast.NavigableExpr) *loop {
	if e.Kind() != ast.ComprehensionKind || slices.Contains(variables, e.AsComprehension().IterVar()) {
		return nil
	}
	parts := e.Children()
	items, start, step := parts[0], parts[1], parts[3]
	isAll := start.AsLiteral() == types.True && rules.IsCall(step, operators.LogicalAnd)
	isExists := start.AsLiteral() == types.False && rules.IsCall(step, operators.LogicalOr)
	if !isAll && !isExists {
		return nil
	}
	return &loop{
		operator: step.AsCall().FunctionName(),
		items:    items,
		body:     step.Children()[1],
		variable: e.AsComprehension().IterVar(),
		ifEmpty:  start,
	}
}

// maxUnrolled bounds the nodes that are made of one loop.
const maxUnrolled = 10_000

// unroll returns the body once for each item, with the item in place of the variable.
// It reports false unless the items are literals of one type, and the body has no loop of its own.
func (l *loop) unroll(cond *rules.Condition) (bodies []*rules.Condition, ok bool) {
	nodes := ast.MatchDescendants(l.body, ast.AllMatcher())
	items := l.items.Children()
	isLikeTheFirst := func(item ast.NavigableExpr) bool {
		return item.Kind() == ast.LiteralKind && item.Type().IsExactType(items[0].Type())
	}
	switch {
	case l.items.Kind() != ast.ListKind, !every(items, isLikeTheFirst):
		return nil, false
	case len(nodes)*len(items) > maxUnrolled, slices.ContainsFunc(nodes, ast.KindMatcher(ast.ComprehensionKind)):
		return nil, false
	}
	factory := ast.NewExprFactory()
	for i, item := range items {
		body := factory.CopyExpr(l.body)
		ast.PostOrderVisit(body, ast.NewExprVisitor(func(e ast.Expr) {
			if e.Kind() == ast.IdentKind && e.AsIdent() == l.variable {
				e.SetKindCase(factory.NewLiteral(e.ID(), item.AsLiteral()))
			}
		}))
		// The source's record of macros would spell has(args[key].x) alike for every item.
		unchecked := ast.NewAST(body, ast.NewSourceInfo(nil))
		part := cond.Part(body, fmt.Sprintf("item %d of %s", i, cond.Source))
		part.Checked = ast.NewCheckedAST(unchecked, cond.Checked.TypeMap(), cond.Checked.ReferenceMap())
		bodies = append(bodies, part)
	}
	return bodies, true
}

// allowedOfItem returns what the body can give for an item, if the whole loop gives one of these.
func (l *loop) allowedOfItem(whole truths) truths {
	var allowed truths
	for _, t := range precedence[l.operator] {
		if allowed != 0 || whole.has(t) {
			allowed |= only(t)
		}
	}
	return allowed
}

// possibleOfLoops returns what each loop over one value can give. Any value but that of an empty list
// comes from some item, and the other loops meet that item too.
func (k *callKind) possibleOfLoops(kin []*atom) []truths {
	var atoms []*atom
	notItems := only(rules.Failure) | only(rules.Maybe) // what all give if there is no list to go through
	for _, a := range kin {
		notItems &= a.open()
		for _, inner := range a.loop.formula.atoms() {
			if !slices.Contains(atoms, inner) {
				inner.options = inner.anyOptions()
				atoms = append(atoms, inner)
			}
		}
	}
	suitsAll := func() bool {
		return every(kin, func(a *atom) bool { return a.loop.formula.values(older)&a.loop.allowedOfItem(a.open()) != 0 })
	}
	possible := make([]truths, len(kin))
	for i, a := range kin {
		order := precedence[a.loop.operator]
		possible[i] = notItems | only(order[len(order)-1])
		for _, t := range order {
			if !a.open().has(t) || possible[i].has(t) {
				continue
			}
			someItem := goal{
				atoms:  atoms,
				holds:  func() bool { return a.loop.formula.values(older).has(t) && suitsAll() },
				next:   func() *atom { return firstOpen(atoms) },
				weight: len(kin),
			}
			if k.canHold(someItem) {
				possible[i] |= only(t)
			}
		}
	}
	return possible
}
