package diff

import (
	"strings"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A nameSet collects patterns that stand in for all names. Read as a name, a pattern is the
// plainest of those that it matches: no other pattern matches it by chance.
type nameSet struct {
	names      []string
	has        map[string]bool
	steps      int
	incomplete bool // there were too many to list
}

// The bounds on one nameSet. Patterns with many stars can meet in very many ways.
const (
	maxNameSteps = 5_000_000
	maxNames     = 50_000
)

// step counts some work, and reports whether there is room for it.
func (s *nameSet) step() bool {
	s.steps++
	s.incomplete = s.steps > maxNameSteps || len(s.names) > maxNames
	return !s.incomplete
}

func (s *nameSet) add(name string) {
	if s.has == nil {
		s.has = map[string]bool{}
	}
	if !s.has[name] {
		s.has[name] = true
		s.names = append(s.names, name)
	}
}

// addBoth adds patterns that together match just the names that match both a and b.
func (s *nameSet) addBoth(a, b string) {
	switch {
	case !text.Overlap(a, b):
	case text.Match(a, b):
		s.add(b)
	case text.Match(b, a):
		s.add(a)
	default:
		s.align(nil, a, b)
	}
}

// align tries each way to lay the rest of a against the rest of b, after done.
func (s *nameSet) align(done []byte, a, b string) {
	if !s.step() {
		return
	}
	starA, starB := strings.HasPrefix(a, "*"), strings.HasPrefix(b, "*")
	switch {
	case a == "" && b == "":
		s.add(string(done))
	case starA && starB: // they share a run of any characters, then one of them ends
		if len(done) == 0 || done[len(done)-1] != '*' {
			done = append(done, '*')
		}
		s.align(done, a[1:], b)
		s.align(done, a, b[1:])
	case starB:
		s.align(done, b, a)
	case starA: // it ends here, or takes b's next character
		s.align(done, a[1:], b)
		if b != "" {
			s.align(append(done, b[0]), a, b[1:])
		}
	case a != "" && b != "" && a[0] == b[0]:
		s.align(append(done, a[0]), a[1:], b[1:])
	}
}

// split adds names until there is one for each way in which the patterns can match those in the set.
func (s *nameSet) split(patterns []string) {
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "*") {
			continue
		}
		for _, name := range s.names { // those that were there before this pattern
			if !s.step() {
				break
			}
			s.addBoth(pattern, name)
		}
	}
	for _, pattern := range patterns {
		s.add(pattern)
	}
}

// plainName returns a name that a person could give a tool, and that just the same patterns
// match as match the stand-in.
func plainName(standIn string, patterns *rules.Index[struct{}]) string {
	matches := func(name string) (n int) {
		patterns.Visit(name, func(struct{}) { n++ })
		return n
	}
	for _, filler := range []string{"any", "x", "z", "0", "Q"} {
		if name := strings.ReplaceAll(standIn, "*", filler); matches(name) == matches(standIn) {
			return name
		}
	}
	return standIn
}
