package allow

import (
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// unclear finds what servers read in different ways in a path that was decoded once: a
// dot segment, an empty one, a separator of their own, and an escape to decode again.
var unclear = lazy.Regexp(`/\.+ *(/|$)|//|[\\;?#\x00-\x1f\x7f]|%([0-9A-Fa-f]{2}|[uU])`)

// PlainPath reports whether every server takes a decoded path to mean what a pattern does.
func PlainPath(path string) bool {
	return utf8.ValidString(path) && !unclear.MatchString(path)
}

// MatchPath reports whether a pattern covers a decoded path. A * stays inside one
// segment, unless it ends the pattern: then it covers all that follows.
func MatchPath(pattern, path string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, "/")
		got, pathRest, pathGoesOn := strings.Cut(path, "/")
		switch {
		case !text.Match(want, got):
			return false
		case !patternGoesOn:
			return !pathGoesOn || strings.HasSuffix(want, "*")
		case !pathGoesOn:
			return false
		}
		pattern, path = patternRest, pathRest
	}
}
