package rules

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/text"
)

// An Index holds values under name patterns. Of the patterns with a *, a search
// tries only those whose head, the text before the first *, starts the name.
type Index[T any] struct {
	exact       map[string][]T
	byHead      map[string][]globbed[T]
	headLengths []int
}

// A globbed is a value under a pattern that has a *.
type globbed[T any] struct {
	pattern string
	value   T
}

// Add puts a value under a pattern, after any that are there.
func (x *Index[T]) Add(pattern string, value T) {
	if x.exact == nil {
		x.exact, x.byHead = map[string][]T{}, map[string][]globbed[T]{}
	}
	head, _, wild := strings.Cut(pattern, "*")
	if !wild {
		x.exact[pattern] = append(x.exact[pattern], value)
		return
	}
	x.byHead[head] = append(x.byHead[head], globbed[T]{pattern, value})
	if !slices.Contains(x.headLengths, len(head)) {
		x.headLengths = append(x.headLengths, len(head))
	}
}

// Visit calls found with the value of each pattern that matches name.
//
// The name may itself be a pattern. No pattern has a literal *, so it is then matched
// by just the patterns that match every name that it does.
func (x *Index[T]) Visit(name string, found func(T)) {
	for _, value := range x.exact[name] {
		found(value)
	}
	for _, n := range x.headLengths {
		if n > len(name) {
			continue
		}
		for _, g := range x.byHead[name[:n]] {
			if text.Match(g.pattern, name) {
				found(g.value)
			}
		}
	}
}
