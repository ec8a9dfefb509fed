package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// vocabularies are the words that each of these fields can be.
var vocabularies = map[string][]string{
	"risk":       riskNames,
	"provenance": levelNames,
	"network":    networkNames,
	"writes":     writesNames,
}

// checkComparison refuses what type-checks but can't mean what it says: risks put in
// alphabetical order, and a comparison with a word that the other side never is.
func checkComparison(e ast.NavigableExpr) error {
	if e.Kind() != ast.CallKind || len(e.Children()) != 2 {
		return nil
	}
	for i, side := range e.Children() {
		name := FieldOf(side, ToolType, ClaimsType, ReachType)
		words := vocabularies[name]
		if IsVariable(side, "mode") {
			name, words = "mode", modeNames
		}
		switch e.AsCall().FunctionName() {
		case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
			if words != nil {
				err := fmt.Errorf("it compares %s in alphabetical order", name)
				return hint.Wrap(err, "use == or in; for a risk, the rule's min_risk and max_risk")
			}
		case operators.Equals, operators.NotEquals, operators.In:
			for _, word := range StringsIn(e.Children()[1-i]) {
				if words != nil && word != "" && !slices.Contains(words, word) {
					err := fmt.Errorf("it compares %s with %q", name, text.Clip(word, 80))
					return hint.Wrap(err, "write one of %s", strings.Join(words, ", "))
				}
				if host, _ := hostOf(UrlOf(word)); IsCall(side, "host") && (host != word || word == "") {
					err := fmt.Errorf("it compares a host with %q", text.Clip(word, 80))
					return hint.Wrap(err, `write a bare name in lower case, as in "api.shop.test"; `+
						`for a whole domain, host(args.url).endsWith(".shop.test")`)
				}
			}
		}
	}
	return nil
}

// UrlOf returns a URL with the host.
func UrlOf(host string) string {
	if strings.Count(host, ":") > 1 {
		host = "[" + host + "]"
	}
	return "https://" + host + "/"
}

// checkCall checks what the signatures of within(), typed() and session.calls() leave open.
func checkCall(e ast.NavigableExpr) error {
	if IsCall(e, "within") {
		for _, arg := range e.Children() {
			kind := arg.Type().Kind()
			if !types.StringType.IsAssignableType(arg.Type()) && kind != types.DynKind && kind != types.ListKind {
				err := fmt.Errorf("within() is given a value of type %s", arg.Type())
				return hint.Wrap(err, "give it a path or a list of paths, then a folder or a list of folders")
			}
		}
	}
	if IsCall(e, "typed") {
		return checkTyped(e.Children()[0].Type())
	}
	if !IsCall(e, "calls") {
		return nil
	}
	args := e.AsCall().Args()
	if args[0].AsLiteral() == types.String("") {
		return hint.Wrap(errors.New("session.calls is given no name"), `write session.calls("*") to count every call`)
	}
	if len(args) > 1 && args[1].Kind() == ast.LiteralKind {
		_, err := windowOf(args[1].AsLiteral())
		return err
	}
	return nil
}

// IsCall reports whether e is a call of the function or operator.
func IsCall(e ast.Expr, function string) bool {
	return e.Kind() == ast.CallKind && e.AsCall().FunctionName() == function
}

// FieldOf returns the field that e selects from a value of one of the types, or "".
func FieldOf(e ast.NavigableExpr, owners ...*types.Type) string {
	if e.Kind() == ast.SelectKind && slices.ContainsFunc(owners, e.Children()[0].Type().IsExactType) {
		return e.AsSelect().FieldName()
	}
	return ""
}

// IsVariable reports whether e is the condition's variable of that name, and not a loop's.
func IsVariable(e ast.NavigableExpr, name string) bool {
	if e.Kind() != ast.IdentKind || e.AsIdent() != name {
		return false
	}
	for outer, ok := e.Parent(); ok; outer, ok = outer.Parent() {
		if outer.Kind() == ast.ComprehensionKind && outer.AsComprehension().IterVar() == name {
			return false
		}
	}
	return true
}

// StringsIn returns the string that e spells, or those that it lists.
func StringsIn(e ast.Expr) (words []string) {
	if word, ok := e.AsLiteral().(types.String); ok {
		return []string{string(word)}
	}
	for _, element := range e.AsList().Elements() {
		words = append(words, StringsIn(element)...)
	}
	return words
}
