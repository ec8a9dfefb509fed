package tomlfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/limit"
)

// maxPath bounds a key together with the tables above it. The decoder keeps that
// whole path for each key, so its memory would grow with their product.
const maxPath = 1024

// A place is the line of a key or an element, with those of what it contains.
// The decoder reports no line for a key, so locate finds them.
type place struct {
	line        int
	depth, path int
	children    map[string]*place
	elements    []*place
}

// child falls back on the parent's line.
func (p *place) child(key string) *place {
	if c := p.children[key]; c != nil {
		return c
	}
	return &place{line: p.line}
}

func (p *place) element(i int) *place {
	if i < len(p.elements) {
		return p.elements[i]
	}
	return &place{line: p.line}
}

// A locator skims TOML. It takes any input, and leaves syntax to the decoder.
type locator struct {
	rest string
	line int
	err  error
}

// locate also enforces the limits that must hold before the decoder runs, and
// returns the line that broke one.
func locate(source string) (root *place, line int, err error) {
	l := &locator{rest: source, line: 1}
	root = &place{line: 1}
	for table := root; l.more(); {
		table = l.statement(root, table)
	}
	return root, l.line, l.err
}

// CheckLimits refuses TOML on which a decoder would spend out of all proportion to its size.
// [Parse] checks this itself.
func CheckLimits(source string) error {
	if _, line, err := locate(source); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// statement passes over a header or a pair in table, and returns the table that the next pair is in.
func (l *locator) statement(root, table *place) *place {
	switch {
	case l.eat("[["):
		table = l.add(l.key(root))
		l.eat("]]")
	case l.eat("["):
		table = l.key(root)
		l.eat("]")
	default:
		l.pair(table)
	}
	return table
}

// more passes over space and comments, and reports whether anything follows.
func (l *locator) more() bool {
	for l.err == nil {
		l.advance(len(l.rest) - len(strings.TrimLeft(l.rest, " \t\r\n")))
		if !strings.HasPrefix(l.rest, "#") {
			return l.rest != ""
		}
		l.until("\n")
	}
	return false
}

func (l *locator) advance(n int) string {
	passed := l.rest[:n]
	l.line += strings.Count(passed, "\n")
	l.rest = l.rest[n:]
	return passed
}

func (l *locator) eat(prefix string) bool {
	ok := l.more() && strings.HasPrefix(l.rest, prefix)
	if ok {
		l.advance(len(prefix))
	}
	return ok
}

// until passes over one byte at least, and on to the next of stops.
func (l *locator) until(stops string) string {
	if i := strings.IndexAny(l.rest[1:], stops); i >= 0 {
		return l.advance(i + 1)
	}
	return l.advance(len(l.rest))
}

func (l *locator) under(parent *place, key string) *place {
	p := &place{line: l.line, depth: parent.depth + 1, path: parent.path + len(key)}
	if p.depth > limit.Nesting+1 { // the innermost key holds a scalar, which opens no level
		l.err = fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
	} else if p.path > maxPath {
		l.err = fmt.Errorf("a key with the tables above it is longer than the limit of %d bytes", maxPath)
	}
	return p
}

func (l *locator) add(array *place) *place {
	p := l.under(array, "")
	array.elements = append(array.elements, p)
	return p
}

func (l *locator) key(p *place) *place {
	for l.more() {
		if n := len(p.elements); n > 0 {
			p = p.elements[n-1]
		}
		name := l.word(" \t\n.=]")
		if p.children[name] == nil {
			if p.children == nil {
				p.children = map[string]*place{}
			}
			p.children[name] = l.under(p, name)
		}
		p = p.children[name]
		if !l.eat(".") {
			break
		}
	}
	return p
}

func (l *locator) pair(table *place) {
	if p := l.key(table); l.eat("=") {
		l.value(p)
	}
}

func (l *locator) value(p *place) {
	switch {
	case l.eat("["):
		for !l.eat("]") && l.more() {
			l.value(l.add(p))
			l.eat(",")
		}
	case l.eat("{"):
		for !l.eat("}") && l.more() {
			l.pair(p)
			l.eat(",")
		}
	case l.more():
		l.word("\n,]}#")
	}
}

// word passes over a quoted string, or else up to one of stops.
func (l *locator) word(stops string) string {
	mark := l.rest[0]
	if mark != '"' && mark != '\'' {
		return l.until(stops)
	}
	quote := l.rest[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(l.rest, triple) {
		quote = triple
	}
	i := len(quote)
	for ; i < len(l.rest) && !strings.HasPrefix(l.rest[i:], quote); i++ {
		if mark == '"' && l.rest[i] == '\\' {
			i++
		}
	}
	i = min(i+len(quote), len(l.rest))
	for len(quote) == 3 && i < len(l.rest) && l.rest[i] == mark { // quotes just inside the closing three
		i++
	}
	literal := l.advance(i)
	if s, err := strconv.Unquote(literal); err == nil && mark == '"' {
		return s
	}
	return strings.Trim(literal, quote)
}
