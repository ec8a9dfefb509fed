package text_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/text"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"a", "a", true}, {"a", "A", false}, {"a", "ab", false},
		{"*", "", true}, {"a*", "a/b.c", true}, {"a*b*c", "acbc", true},
		{"a*a", "a", false}, {"a*b*c", "acb", false},
	} {
		if got := text.Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %t", c.pattern, c.name, got)
		}
	}
}

func TestOverlap(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"a*", "*b", true}, {"ab", "a*", true}, {"a*x*b", "a*y*b", true},
		{"a*", "b*", false}, {"*a", "*b", false}, {"a", "b", false},
	} {
		if text.Overlap(c.a, c.b) != c.want || text.Overlap(c.b, c.a) != c.want {
			t.Errorf("Overlap(%q, %q) is not %t both ways", c.a, c.b, c.want)
		}
	}
}

func TestWhatIsPrinted(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{text.Block("a\n\tb\x1b[2J"), "a\n\tb\\x1b[2J"},
		{text.Line("a\nb\xff"), `a\nb\xff`},
		{text.Line("é\u202e\U000e0100"), `é\u202e\U000e0100`},
		{text.Clip("aéb", 2), "a…"},
		{text.Clip("ab", 2), "ab"},
		{text.Word("src/a.go"), "src/a.go"},
		{text.Word(""), "''"},
		{text.Word("it's $x"), `'it'\''s $x'`},
		{text.Nearest("PEAK", []string{"poke", "peek", "beak"}), "beak"},
		{text.Nearest("scna", []string{"scan"}), "scan"},
		{text.Nearest("read", []string{"list", "files__read"}), "files__read"},
		{text.Nearest("shell", []string{"tally", "refund", "ls"}), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
