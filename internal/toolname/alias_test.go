package toolname_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

func TestWhatANameAloneTells(t *testing.T) {
	dotted, long := toolname.Alias("shop__cart.add"), "shop__"+strings.Repeat("x", 70)
	for _, c := range []struct {
		pattern, called  string
		covers, overlaps bool
	}{
		{"shop__*", "shop__buy", true, true},
		{"shop__sell", "shop__buy", false, false},
		{"shop__*", "shop__*", true, true},
		{"s*", "shop__*", true, true},
		{"shop__get_*", "shop__*", false, true},
		{"*_get", "shop__*", false, true},
		{"shop__buy", "shop__*", false, true},
		{"mail__*", "shop__*", false, false},
		{"shop", "shop__*", false, false},
		{"shop__cart.add", dotted, true, true},
		{"shop__cart.*", dotted, true, true},
		{"shop__*", dotted, true, true},
		{"shop__cart_*", dotted, false, true},
		{"shop__cart.drop", dotted, false, false},
		{"mail__*", dotted, false, false},
		{long, toolname.Alias(long), true, true},
	} {
		if covers, overlaps := toolname.Covers(c.pattern, c.called), toolname.Overlaps(c.pattern, c.called); covers != c.covers || overlaps != c.overlaps {
			t.Errorf("%+v: covers %t, overlaps %t", c, covers, overlaps)
		}
	}
}

func TestANameAloneNeverMisleads(t *testing.T) {
	testenv.Check(t, 5000, func(t *rapid.T) {
		name := "s__" + rapid.StringMatching(`[ab._é]{1,4}(a{60})?`).Draw(t, "tool")
		pattern := rapid.StringMatching(`(s__|\*|t)[ab._é*]{0,4}`).Draw(t, "pattern")
		matches := text.Match(pattern, name)
		for _, called := range []string{name, toolname.Alias(name), "s__*"} {
			if toolname.Covers(pattern, called) && !matches || matches && !toolname.Overlaps(pattern, called) {
				t.Fatalf("called as %q; the pattern matches the name: %t", called, matches)
			}
		}
	})
}
