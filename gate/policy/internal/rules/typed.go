package rules

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	maxTypedValues = 1000 // in one list
	typedCost      = 100  // of one value, in CEL's units
)

// The notes never hold the value: a reason goes to the audit log, which has no arguments.
const (
	notTyped      = "the user did not type a value"
	notKnownTyped = "it is unknown whether the user typed a value"
)

// typed is typed(x). It is unknown, and so is read against the call, for an empty list, and for a
// value that may be among words that the session has lost.
func (in *Input) typed(_ string, operands ...ref.Val) ref.Val {
	if in.vague {
		return unknown()
	}
	values := valuesOf(operands[0])
	if len(values) > maxTypedValues {
		return types.NewErr("typed: the list is longer than the limit of %d", maxTypedValues)
	}
	words := in.Request.Session.Words()
	all := True
	if len(values) == 0 { // to a tool, no target may mean every target
		all = Maybe
	}
	for _, value := range values {
		spellings, ok := spellingsOf(value)
		if !ok {
			return types.NewErr("typed: it takes a string or a number, or a list of them")
		}
		all = min(all, hasAny(words, spellings))
	}
	switch all {
	case True:
		return types.True
	case False:
		in.earlier = append(in.earlier, notTyped)
		return types.False
	}
	in.earlier = append(in.earlier, notKnownTyped)
	return unknown()
}

func hasAny(words gate.Words, spellings []string) Truth {
	answer := False
	for _, spelling := range spellings {
		switch has, sure := words.Has(spelling); {
		case has:
			return True
		case !sure:
			answer = Maybe
		}
	}
	return answer
}

// valuesOf returns the elements of a list, or else the one value.
func valuesOf(v ref.Val) (values []ref.Val) {
	list, ok := v.(traits.Lister)
	if !ok {
		return []ref.Val{v}
	}
	for it := list.Iterator(); it.HasNext() == types.True; {
		values = append(values, it.Next())
	}
	return values
}

// spellingsOf returns the ways in which a user may have typed a value.
func spellingsOf(v ref.Val) (spellings []string, ok bool) {
	switch v := v.(type) {
	case types.String:
		return []string{string(v)}, true
	case types.Null:
		return nil, true
	case types.Int:
		return numberSpellings(strconv.FormatInt(int64(v), 10)), true
	case types.Uint:
		return numberSpellings(strconv.FormatUint(uint64(v), 10)), true
	case types.Double:
		if math.Abs(float64(v)) >= 1<<53 { // it may have been rounded, so the tool may get another number
			return nil, true
		}
		return numberSpellings(strconv.FormatFloat(float64(v), 'f', -1, 64)), true
	}
	return nil, false
}

// numberSpellings returns a decimal as it is, with commas between its thousands, and with zeros up to two places.
func numberSpellings(decimal string) (spellings []string) {
	whole, fraction, _ := strings.Cut(decimal, ".")
	grouped := whole
	for i := len(whole) - 3; i > 0 && whole[i-1] != '-'; i -= 3 {
		grouped = grouped[:i] + "," + grouped[i:]
	}
	for _, whole := range slices.Compact([]string{whole, grouped}) {
		spellings = append(spellings, strings.TrimSuffix(whole+"."+fraction, "."))
		for padded := fraction + "0"; len(padded) <= 2; padded += "0" {
			spellings = append(spellings, whole+"."+padded)
		}
	}
	return spellings
}

// checkTyped refuses an operand that can never be a value which typed() takes.
func checkTyped(operand *types.Type) error {
	switch operand.Kind() {
	case types.DynKind, types.StringKind, types.IntKind, types.UintKind, types.DoubleKind, types.ListKind:
		return nil
	}
	err := fmt.Errorf("typed() is given a value of type %s", operand)
	return hint.Wrap(err, "give it a string or a number, or a list of them, as in typed(args.to)")
}

// costOfTyped counts each value, which is looked for in all of the session's words, and each byte.
func costOfTyped(args []ref.Val, _ ref.Val) *uint64 {
	total := 0
	for _, value := range valuesOf(args[0]) {
		text, _ := value.(types.String)
		total += typedCost + len(text)
	}
	return new(uint64(total))
}

// ReadsTyped reports whether a condition in the file calls typed().
func (f *File) ReadsTyped() bool {
	return slices.ContainsFunc(f.Rules, func(r *Rule) bool {
		return r.When != nil && slices.ContainsFunc(r.When.Nodes(), isTyped)
	})
}

func isTyped(e ast.NavigableExpr) bool { return IsCall(e, "typed") }

// typedSamples returns values for an argument that typed() is given, or that a loop with typed() in it ranges over.
func typedSamples(argument ast.NavigableExpr, path []string) []any {
	test, nested := argument.Parent()
	if !nested || JoinsTests(test) || len(ast.MatchDescendants(test, isTyped)) == 0 {
		return nil
	}
	word := "some-" + strings.Join(path, "-")
	return []any{[]any{word, "other-" + word}, word}
}
