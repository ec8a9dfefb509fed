package rules

import (
	"encoding/json"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Samples pairs each argument in the condition with the literals nearest to it.
func (cond *Condition) Samples() (samples []json.RawMessage) {
	for _, e := range cond.Nodes() {
		if e.Kind() != ast.IdentKind || e.AsIdent() != "args" {
			continue
		}
		path, whole := argumentAt(e)
		if len(path) == 0 {
			continue
		}
		for _, value := range valuesBeside(whole) {
			for _, key := range slices.Backward(path) {
				value = map[string]any{key: value}
			}
			if sample, err := json.Marshal(value); err == nil {
				samples = append(samples, sample)
			}
		}
	}
	return samples
}

// argumentAt follows the variable args out through args.a["b"], and returns the keys and that whole expression.
func argumentAt(e ast.NavigableExpr) (path []string, whole ast.NavigableExpr) {
	for {
		outer, nested := e.Parent()
		if !nested {
			return path, e
		}
		key, isKey := "", outer.Kind() == ast.SelectKind
		if isKey {
			key = outer.AsSelect().FieldName()
		} else if outer.Kind() == ast.CallKind && outer.AsCall().FunctionName() == operators.Index {
			literal, isText := outer.AsCall().Args()[1].AsLiteral().(types.String)
			key, isKey = string(literal), isText
		}
		if !isKey {
			return path, e
		}
		path, e = append(path, key), outer
	}
}

// valuesBeside returns the literals in the smallest test that holds an argument, as lists
// if that test ranges over it. An argument that is a test by itself gets true.
func valuesBeside(argument ast.NavigableExpr) (values []any) {
	if argument.Kind() == ast.SelectKind && argument.AsSelect().IsTestOnly() {
		return []any{"present"} // has()
	}
	for e, nested := argument.Parent(); nested && len(values) == 0 && !JoinsTests(e); e, nested = e.Parent() {
		ranged := e.Kind() == ast.ComprehensionKind
		for _, literal := range ast.MatchDescendants(e, ast.KindMatcher(ast.LiteralKind)) {
			value := literal.AsLiteral().Value()
			if _, isFlag := value.(bool); !ranged {
				values = append(values, value)
			} else if !isFlag { // a macro's own true or false
				values = append(values, []any{value})
			}
		}
	}
	if len(values) == 0 {
		return []any{true}
	}
	return values
}

// JoinsTests reports whether e is an && or an ||.
func JoinsTests(e ast.Expr) bool {
	return IsCall(e, operators.LogicalAnd) || IsCall(e, operators.LogicalOr)
}
