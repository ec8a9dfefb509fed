package diff

import (
	"fmt"
	"math"
	"regexp/syntax"
	"slices"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A probe is an atom that tests one value against constants.
type probe struct {
	relation  relation
	constants []sample
	negated   bool
	ofSize    bool       // it tests the size of the value
	domain    domain     // of the value
	count     *callCount // what the value counts, if it is session.calls
}

type relation int

const (
	isOneOf relation = iota
	isBelow
	isAtMost
	startsWith
	endsWith
	contains
	matchesRegexp
	hasMember // "a" in value
	isPresent // has(value)
	isTrue    // the value is the whole atom
)

// A domain is what a value can be, if it does not fail.
type domain int

const (
	anything domain = iota
	strs
	integers
	items // of an argument that a loop goes through: anything, but it never fails
)

var (
	// orderings give each operator as a relation, with the constant on the right.
	orderings = map[string]probe{
		operators.Less:          {relation: isBelow},
		operators.LessEquals:    {relation: isAtMost},
		operators.Greater:       {relation: isAtMost, negated: true},
		operators.GreaterEquals: {relation: isBelow, negated: true},
	}
	mirrored = map[string]string{
		operators.Equals: operators.Equals, operators.NotEquals: operators.NotEquals,
		operators.Less: operators.Greater, operators.Greater: operators.Less,
		operators.LessEquals: operators.GreaterEquals, operators.GreaterEquals: operators.LessEquals,
	}
	stringTests = map[string]relation{
		overloads.StartsWith: startsWith, overloads.EndsWith: endsWith,
		overloads.Contains: contains, overloads.Matches: matchesRegexp,
	}
)

// readProbe returns the test that e is, and the family of the value that it tests. It returns nil for any other e.
func readProbe(e ast.NavigableExpr, cond *rules.Condition) (*probe, family) {
	if path, ok := pathOf(e); ok {
		return &probe{relation: isTrue}, family{valueFamily, path}
	}
	if path, ok := pathTested(e); ok {
		return &probe{relation: isPresent}, family{valueFamily, path}
	}
	p, value := readCall(e)
	if p == nil {
		return nil, family{}
	}
	if p.count = readCount(value); p.count != nil {
		return p, family{kind: countFamily}
	}
	if rules.IsCall(value, overloads.Size) {
		if path, ok := pathOf(value.Children()[0]); ok {
			p.ofSize = true
			return p, family{valueFamily, path}
		}
	}
	if path, ok := pathOf(value); ok {
		return p, family{valueFamily, path}
	}
	p.domain = domainOf(value)
	return p, family{valueFamily, spell(value, cond)}
}

// readCall reads a comparison or a test of a string, and returns the operand that is not constant.
func readCall(e ast.NavigableExpr) (p *probe, value ast.NavigableExpr) {
	if e.Kind() != ast.CallKind || len(e.Children()) != 2 {
		return nil, nil
	}
	function, value, other := e.AsCall().FunctionName(), e.Children()[0], e.Children()[1]
	if left, ok := constantOf(value); ok {
		if function == operators.In && left.kind == aString {
			return &probe{relation: hasMember}, other
		}
		function = mirrored[function]
		value, other = other, value
	}
	if function == operators.In {
		if constants, ok := constantsOf(other); ok {
			return &probe{relation: isOneOf, constants: constants}, value
		}
		return nil, nil
	}
	constant, ok := constantOf(other)
	if !ok {
		return nil, nil
	}
	ordering, isOrdering := orderings[function]
	stringTest, isStringTest := stringTests[function]
	switch {
	case function == operators.Equals, function == operators.NotEquals:
		p = &probe{relation: isOneOf, negated: function == operators.NotEquals}
	case isOrdering && (constant.kind == aNumber || constant.kind == aTime):
		p = &ordering
	case function == overloads.Matches && !isSmallRegexp(constant.text):
		return nil, nil
	case isStringTest && constant.kind == aString:
		p = &probe{relation: stringTest}
	default:
		return nil, nil
	}
	p.constants = []sample{constant}
	return p, value
}

// isSmallRegexp reports whether matches() is sure to accept the expression. Only one that is
// written in its place is checked at load.
func isSmallRegexp(expression string) bool {
	const maxInstructions = 1000
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return false
	}
	program, err := syntax.Compile(parsed.Simplify())
	return err == nil && len(program.Inst) <= maxInstructions
}

// maxExact bounds the constants that are read. Past it, CEL rounds an int that it compares with a
// double, so that the numbers are in no one order.
const maxExact = 1<<53 - 1

// constantOf returns the value that e spells.
func constantOf(e ast.NavigableExpr) (sample, bool) {
	number := func(kind sampleKind, n float64) (sample, bool) {
		return sample{kind: kind, number: n}, math.Abs(n) < maxExact
	}
	switch v := e.AsLiteral().(type) {
	case types.String:
		return stringSample(string(v)), true
	case types.Bool:
		return sample{kind: aBool, holds: bool(v)}, true
	case types.Null:
		return sample{kind: aNull}, true
	case types.Int:
		return number(aNumber, float64(v))
	case types.Uint:
		return number(aNumber, float64(v))
	case types.Double:
		return number(aNumber, float64(v))
	}
	if rules.IsCall(e, operators.Add) { // as "." + domain is, in a loop over constants
		left, okLeft := constantOf(e.Children()[0])
		right, okRight := constantOf(e.Children()[1])
		return stringSample(left.text + right.text), okLeft && okRight && left.kind == aString && right.kind == aString
	}
	if word, ok := converted(e, overloads.TypeConvertTimestamp); ok {
		at, err := time.Parse(time.RFC3339, word)
		return sample{kind: aTime, number: float64(at.Unix())}, err == nil && at.Nanosecond() == 0
	}
	return sample{}, false
}

// constantsOf returns the values in the list that e spells.
func constantsOf(e ast.NavigableExpr) (constants []sample, ok bool) {
	if e.Kind() != ast.ListKind {
		return nil, false
	}
	for _, element := range e.Children() {
		constant, ok := constantOf(element)
		if !ok {
			return nil, false
		}
		constants = append(constants, constant)
	}
	return constants, true
}

// converted returns the string in a call such as duration("1h").
func converted(e ast.NavigableExpr, function string) (string, bool) {
	if !rules.IsCall(e, function) {
		return "", false
	}
	word, ok := e.Children()[0].AsLiteral().(types.String)
	return string(word), ok
}

// pathOf returns one spelling for args.a.b and args["a"]["b"].
func pathOf(e ast.NavigableExpr) (string, bool) {
	switch {
	case e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly():
		return memberOf(e.Children()[0], e.AsSelect().FieldName())
	case rules.IsCall(e, operators.Index):
		if name, ok := e.Children()[1].AsLiteral().(types.String); ok {
			return memberOf(e.Children()[0], string(name))
		}
	}
	return "args", rules.IsVariable(e, "args")
}

// pathTested returns the path that has(args.a) or "a" in args asks after.
func pathTested(e ast.NavigableExpr) (string, bool) {
	if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
		return memberOf(e.Children()[0], e.AsSelect().FieldName())
	}
	if rules.IsCall(e, operators.In) && rules.IsVariable(e.Children()[1], "args") {
		if name, ok := e.Children()[0].AsLiteral().(types.String); ok {
			return memberOf(e.Children()[1], string(name))
		}
	}
	return "", false
}

func memberOf(owner ast.NavigableExpr, name string) (string, bool) {
	path, ok := pathOf(owner)
	return fmt.Sprintf("%s[%q]", path, name), ok
}

// domainOf believes the checker's type only of a function's result. It takes ([1] + args.list)[1] for an int.
func domainOf(e ast.NavigableExpr) domain {
	if e.Kind() != ast.CallKind {
		return anything
	}
	function := e.AsCall().FunctionName()
	_, isOperator := operators.FindReverse(function)
	switch {
	case isOperator || slices.Contains([]string{operators.Conditional, operators.Index}, function):
		return anything
	case e.Type().IsExactType(types.StringType):
		return strs
	case e.Type().IsExactType(types.IntType):
		return integers
	}
	return anything
}
