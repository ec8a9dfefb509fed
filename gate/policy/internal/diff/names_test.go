package diff

import (
	"regexp"
	"testing"

	"github.com/toolgrade/toolgrade/internal/text"
)

// spellings returns every string of up to n characters of the alphabet.
func spellings(alphabet string, n int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < n; i++ {
		for _, c := range alphabet {
			all = append(all, all[i]+string(c))
		}
	}
	return all
}

func TestAddBothMatchesJustTheSharedNames(t *testing.T) {
	patterns, names := spellings("ab*", 3), spellings("ab", 5)
	for _, a := range patterns {
		for _, b := range patterns {
			var both nameSet
			both.addBoth(a, b)
			for _, name := range names {
				want := text.Match(a, name) && text.Match(b, name)
				if text.MatchAny(both.names, name) != want {
					t.Fatalf("%q and %q give %q, which is wrong about %q", a, b, both.names, name)
				}
			}
		}
	}
}

func TestRegexpSample(t *testing.T) {
	for _, expression := range []string{`^git (status|log)$`, `^[a-f]{3}\.\d+$`, `^a.c?$`} {
		if got := regexpSample(expression); !regexp.MustCompile(expression).MatchString(got) {
			t.Errorf("%s does not match its sample %q", expression, got)
		}
	}
}
