package rules

import (
	"encoding/json"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// Topic returns what the rule speaks of.
func (r *Rule) Topic() rulebook.Topic {
	topic := rulebook.Topic{
		Text:       fmt.Sprint(r.Effect, r.EveryTime, r.Tools, r.Principals, r.Cells, r.Opens, r.Commands),
		Tools:      r.Tools,
		Principals: slices.Clone(r.Principals),
		Args:       commandSamples(r.Commands),
	}
	if r.When == nil {
		return topic
	}
	topic.Text += r.When.Source
	topic.Args = append(topic.Args, r.When.samples()...)
	var readsName, readsPrincipal bool
	for _, e := range r.When.Nodes() {
		switch literal := e.AsLiteral().(type) {
		case types.String:
			topic.Words = append(topic.Words, string(literal))
		case types.Int:
			topic.Numbers = append(topic.Numbers, float64(literal))
		}
		switch field := FieldOf(e, ToolType); {
		case field == "name", field == "server":
			readsName = true
		case IsVariable(e, "principal"):
			readsPrincipal = true
		case IsVariable(e, "session"):
			topic.ReadsSession = true
		case IsVariable(e, "now"):
			topic.ReadsClock = true
		case IsCall(e, "typed"):
			topic.ReadsSession = true
			topic.ReadsTyped = true
		case IsCall(e, "size"):
			topic.ReadsSizes = true
		case IsVariable(e, "args"):
			topic.Lengths = append(topic.Lengths, lengthsOf(e)...)
		case IsCall(e, "calls"):
			topic.Counted = append(topic.Counted, StringsIn(e.AsCall().Args()[0])...)
		}
	}
	if readsName {
		topic.Names = topic.Words
	}
	if readsPrincipal {
		topic.Principals = append(topic.Principals, topic.Words...)
	}
	return topic
}

// Topics returns what the table speaks of. It bears on a call of its tools, and on any call after one.
func (t *LabelTable) Topics() []rulebook.Topic {
	text := fmt.Sprint(t.Tools, t.says)
	return []rulebook.Topic{{Text: text, Tools: t.Tools}, {Text: "after " + text, Tools: []string{"*"}, Counted: t.Tools}}
}

// samples pairs each argument in the condition with the literals nearest to it.
func (cond *Condition) samples() (samples []json.RawMessage) {
	for _, e := range cond.Nodes() {
		if e.Kind() != ast.IdentKind || e.AsIdent() != "args" {
			continue
		}
		path, whole := argumentAt(e)
		if len(path) == 0 {
			continue
		}
		for _, value := range append(typedSamples(whole, path), valuesBeside(whole)...) {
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

// lengthsOf returns the numbers beside the size of an argument, for a use of the variable args.
func lengthsOf(args ast.NavigableExpr) (lengths []rulebook.Length) {
	path, whole := argumentAt(args)
	size, nested := whole.Parent()
	if len(path) == 0 || !nested || !IsCall(size, "size") {
		return nil
	}
	for _, value := range valuesBeside(size) {
		if n, isInt := value.(int64); isInt {
			lengths = append(lengths, rulebook.Length{Path: path, Size: n})
		}
	}
	return lengths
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
	if test, nested := argument.Parent(); nested {
		values = satisfying(test)
	}
	first := len(values)
	for e, nested := argument.Parent(); nested && len(values) == first && !JoinsTests(e); e, nested = e.Parent() {
		ranged := e.Kind() == ast.ComprehensionKind
		for _, literal := range ast.MatchDescendants(e, ast.KindMatcher(ast.LiteralKind)) {
			value := literal.AsLiteral().Value()
			if _, isFlag := value.(bool); !ranged {
				values = append(values, value)
			} else if !isFlag { // a macro's own true or false
				values = append(values, []any{itemOf(e, value)})
			}
		}
	}
	if len(values) == 0 {
		return []any{true}
	}
	return values
}

// satisfying returns a value that makes a test of an argument true, where the test's own literal would not.
// With it first, the first values of all arguments are likely to meet a whole condition.
func satisfying(test ast.NavigableExpr) []any {
	operands := test.Children()
	if IsCall(test, operators.LogicalNot) {
		return []any{false}
	}
	bound, isInt := operands[len(operands)-1].AsLiteral().(types.Int)
	switch {
	case isInt && IsCall(test, operators.Less):
		return []any{int64(bound) - 1}
	case isInt && IsCall(test, operators.Greater):
		return []any{int64(bound) + 1}
	}
	return nil
}

// itemOf returns an item for the list that a loop ranges over: the value or, if the loop
// reads members of its items, an object with the value in each.
func itemOf(loop ast.NavigableExpr, value any) any {
	members := map[string]any{}
	for _, e := range ast.MatchDescendants(loop, ast.KindMatcher(ast.SelectKind)) {
		if e.AsSelect().Operand().AsIdent() == loop.AsComprehension().IterVar() {
			members[e.AsSelect().FieldName()] = value
		}
	}
	if len(members) == 0 {
		return value
	}
	return members
}

// JoinsTests reports whether e is an && or an ||.
func JoinsTests(e ast.Expr) bool {
	return IsCall(e, operators.LogicalAnd) || IsCall(e, operators.LogicalOr)
}
