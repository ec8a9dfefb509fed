package contracttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A Mentioner is a gate that says what it speaks of. A law reads a policy's rules, and the constants in
// a Go gate's source, so this is for a gate that has its values from elsewhere, such as a database.
type Mentioner interface {
	// Mentions returns the names and patterns of tools and of principals, and sample arguments.
	Mentions() (tools, principals []string, args []json.RawMessage)
}

var everyTool = []string{"*"}

// mentions are the topics of some gates.
type mentions struct {
	topics []rulebook.Topic
	urgent int // so many come first: a law's own, and those in which the gates differ

	policies []rulebook.Book
	opaque   []gate.Gate // those that are code, and may do more than any topic says

	mu   sync.Mutex
	axes map[string][]axis // see circumstances
}

// mentionsOf gathers what the gates say of themselves, between the given topics.
func mentionsOf(gates []gate.Gate, first []rulebook.Topic, last ...rulebook.Topic) *mentions {
	m := &mentions{axes: map[string][]axis{}}
	var all []rulebook.Topic
	var ofPolicies [][]rulebook.Topic
	for _, g := range gates {
		isCode := rulebook.Of(g) == nil
		for _, book := range policiesIn(reflect.ValueOf(g), maxNesting) {
			if !slices.Contains(m.policies, book) {
				m.policies = append(m.policies, book)
				ofPolicies = append(ofPolicies, book.Topics())
			}
		}
		switch g := g.(type) {
		case gate.Basic:
			all = append(all, rulebook.Topic{Tools: everyTool, Principals: slices.Sorted(maps.Keys(g.Principals))})
			isCode = false
		case Mentioner:
			tools, principals, args := g.Mentions()
			all = append(all, rulebook.Topic{Tools: slices.Concat(tools, everyTool), Principals: principals, Args: args})
		}
		if isCode {
			m.opaque = append(m.opaque, g)
		}
	}
	shared, differing := compare(ofPolicies)
	m.topics = slices.Concat(first, differing, shared, all, last)
	m.urgent = len(first) + len(differing)
	if len(m.opaque) > 0 {
		m.topics = append(m.topics, rulebook.Topic{Tools: everyTool, ReadsSession: true})
	}
	return m
}

// policiesIn returns the policies that a gate is, or has in its fields and their lists. It
// follows only what is a gate itself, since the rest may be changing as it reads.
func policiesIn(v reflect.Value, depth int) (books []rulebook.Book) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		// This is the same pointer, which reflect does not hand out from an unexported field.
		g, _ := reflect.NewAt(v.Type().Elem(), v.UnsafePointer()).Interface().(gate.Gate)
		if book := rulebook.Of(g); book != nil {
			return []rulebook.Book{book}
		}
		v = v.Elem()
	}
	var inner []reflect.Value
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			inner = append(inner, v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			inner = append(inner, v.Index(i))
		}
	}
	for _, part := range inner {
		kind := part.Type()
		if kind.Kind() == reflect.Slice {
			kind = kind.Elem()
		}
		if depth > 0 && kind.Implements(reflect.TypeFor[gate.Gate]()) {
			books = append(books, policiesIn(part, depth-1)...)
		}
	}
	return books
}

// compare returns the topics that all of the policies have, and the others.
func compare(policies [][]rulebook.Topic) (shared, differing []rulebook.Topic) {
	var each []rulebook.Topic
	holders := map[string][]int{}
	for i, topics := range policies {
		for _, topic := range topics {
			if holders[topic.Text] == nil {
				each = append(each, topic)
			}
			holders[topic.Text] = append(holders[topic.Text], i)
		}
	}
	for _, topic := range each {
		if len(slices.Compact(holders[topic.Text])) == len(policies) {
			shared = append(shared, topic)
		} else {
			differing = append(differing, topic)
		}
	}
	return shared, differing
}

// about returns the numbers of the topics that bear on a tool.
func (m *mentions) about(name string) (numbers []int) {
	for i := range m.topics {
		if text.MatchAny(m.topics[i].Tools, name) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// A candidate is a tool's name, with its share of a search.
type candidate struct {
	name   string
	weight int
}

// The weights of a name that only resembles a mentioned one, of a word that may be a name, and of a name.
const (
	nearWeight  = 1
	wordWeight  = 4
	namedWeight = 8
)

const (
	maxCrossed = 16  // the patterns of which each pair is met by a name
	maxGuessed = 400 // the names that no topic has as they are
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// candidates returns the names that the topics mention, and those that a loose comparison would take for them.
func (m *mentions) candidates() []candidate {
	var list []candidate
	seen := map[string]bool{}
	met := map[string]bool{} // the sets of topics that some name in the list meets
	add := func(name string, weight int, always bool) {
		if seen[name] {
			return
		}
		set := fmt.Sprint(m.about(name))
		if always || !met[set] {
			list = append(list, candidate{name: name, weight: weight})
			seen[name] = true
			met[set] = true
		}
	}
	room := 0
	guess := func(name string, weight int, always bool) {
		if len(list) < room && validName.MatchString(name) {
			add(name, weight, always)
		}
	}
	var crossed []string
	urgent := 0 // so many names come from urgent topics
	for i, topic := range m.topics {
		for _, pattern := range topic.Tools {
			add(instance(pattern), namedWeight, true)
			if pattern != "*" && strings.Contains(pattern, "*") {
				crossed = append(crossed, pattern)
			}
		}
		if i < m.urgent {
			urgent = len(list)
		}
	}
	room = len(list) + maxGuessed
	for _, topic := range m.topics {
		for _, word := range topic.Names {
			guess(instance(word), wordWeight, true)
		}
	}
	add("unnamed", namedWeight, true)
	add(toolname.Join("server", "unnamed"), nearWeight, true)
	crossed = head(distinct(crossed), maxCrossed)
	for _, a := range crossed {
		for _, b := range crossed {
			guess(instance(strings.Replace(a, "*", b, 1)), namedWeight, false)
		}
	}
	for _, topic := range m.topics {
		for _, word := range topic.Names {
			for _, name := range namesNear(word) {
				guess(name, nearWeight, true)
			}
			for _, pattern := range topic.Tools {
				guess(strings.ReplaceAll(pattern, "*", word), nearWeight, true)
			}
		}
		for _, pattern := range topic.Tools {
			for _, name := range namesNear(pattern) {
				guess(name, nearWeight, len(m.opaque) > 0)
			}
		}
	}
	// However large a policy is, its urgent topics get at least half of the search.
	others := 0
	for _, c := range list[urgent:] {
		others += c.weight
	}
	for i := range urgent {
		list[i].weight = max(namedWeight, others/urgent)
	}
	return list
}

// instance returns a name that matches the pattern.
func instance(pattern string) string { return strings.ReplaceAll(pattern, "*", "x") }

// namesNear returns names that a prefix, a suffix, a server or the case of letters tells from the pattern's.
func namesNear(pattern string) []string {
	stem := strings.ReplaceAll(pattern, "*", "")
	return []string{
		stem, stem + "y", "y" + stem, toolname.Join(stem, "y"), toolname.Join("y", stem), strings.ToUpper(stem),
	}
}

// distinct returns the first of each value, in order.
func distinct[T comparable](values []T) (kept []T) {
	seen := map[T]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v] = true
			kept = append(kept, v)
		}
	}
	return kept
}

// head returns at most the first n values.
func head[T any](values []T, n int) []T { return slices.Clip(values[:min(n, len(values))]) }
