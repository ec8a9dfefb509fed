package rules_test

import (
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/text"
)

func TestAnIndexFindsWhatAScanWould(t *testing.T) {
	patterns := []string{"*", "*b", "a", "a*", "a*b", "ab", "ab*", "b*a*"}
	var index rules.Index[string]
	for _, pattern := range patterns {
		index.Add(pattern, pattern)
	}
	for _, name := range []string{"", "a", "ab", "abb", "b", "bab", "c"} {
		var got []string
		index.Visit(name, func(pattern string) { got = append(got, pattern) })
		slices.Sort(got)
		want := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !text.Match(p, name) })
		if !slices.Equal(got, want) {
			t.Errorf("for %q it finds %q, want %q", name, got, want)
		}
	}
}

func TestADeclaredToolsCellIgnoresItsClaims(t *testing.T) {
	cell := rules.NewCall(gate.Request{Tool: gate.Tool{TrustedReadOnly: true, Risk: contract.Low}}).Cell
	if cell.ReadOnly() || cell.Risk() != contract.High {
		t.Errorf("read-only is %t, and the risk is %s", cell.ReadOnly(), cell.Risk())
	}
}

func TestADoubtfulConditionIsReadAgainstTheCall(t *testing.T) {
	const rule = "[[rule]]\ntools = [\"*\"]\neffect = "
	f, err := rules.Parse(".", "policy.toml", []byte(rule+"'allow'\n"+rule+"'deny'\n"))
	testenv.OK(t, err)
	allow, deny := f.Rules[0], f.Rules[1]
	cell := rules.NewCall(gate.Request{}).Cell
	for _, listing := range []bool{false, true} {
		allows := allow.Roles(cell, rules.Maybe, listing).Has(rules.Allows)
		denies := deny.Roles(cell, rules.Maybe, listing).Has(rules.Denies)
		if allows != listing || denies == listing {
			t.Errorf("for a listing %t: it allows %t, and denies %t", listing, allows, denies)
		}
	}
}
