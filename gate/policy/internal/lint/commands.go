package lint

import (
	"regexp/syntax"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// commandFaults finds a rule that takes a command line for plain text, or asks for one of every tool.
func commandFaults(r *rules.Rule) []contract.Problem {
	switch {
	case r.Effect == gate.Allow && r.Commands == nil && r.When != nil && slices.ContainsFunc(r.When.Nodes(), testsPart):
		return []contract.Problem{warning(r.Source,
			"this allow rule tests a part of the text of args.command, and a shell runs the rest too, "+
				"as in `git status && git push -f`",
			`write commands = ["git status *"] in its place, which must match every command in the text`)}
	case r.Effect != gate.Allow && r.Commands != nil && r.When == nil && slices.Contains(r.Tools, "*"):
		return []contract.Problem{warning(r.Source,
			`this rule has commands and names every tool, so it matches each call that has no argument "command"`,
			`add when = 'has(args.command)', which allows more: the rule then leaves the other calls alone`)}
	}
	return nil
}

// testsPart reports whether e is args.command, in a test that may hold whatever else the text has.
func testsPart(e ast.NavigableExpr) bool {
	test, isNested := e.Parent()
	if !isNested || !isCommand(e) || test.Kind() != ast.CallKind {
		return false
	}
	operands := test.Children()
	switch test.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals, operators.In, "size", "typed":
		return false
	case "matches":
		return !slices.ContainsFunc(rules.StringsIn(operands[len(operands)-1]), holdsToOneCommand)
	}
	return true
}

func isCommand(e ast.NavigableExpr) bool {
	operands := e.Children()
	if len(operands) == 0 || !rules.IsVariable(operands[0], "args") {
		return false
	}
	if rules.IsCall(e, operators.Index) {
		return slices.Contains(rules.StringsIn(operands[1]), "command")
	}
	return e.AsSelect().FieldName() == "command" && !e.AsSelect().IsTestOnly()
}

// holdsToOneCommand reports whether a regular expression covers the whole text, and no class in it has shell syntax.
func holdsToOneCommand(expression string) bool {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil || re.Op != syntax.OpConcat {
		return false
	}
	isWhole := re.Sub[0].Op == syntax.OpBeginText && re.Sub[len(re.Sub)-1].Op == syntax.OpEndText
	return isWhole && !admitsSyntax(re)
}

func admitsSyntax(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			if strings.ContainsFunc(";&|<>$`\n", func(c rune) bool { return bounds[0] <= c && c <= bounds[1] }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(re.Sub, admitsSyntax)
}
