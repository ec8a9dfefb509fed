package policy

import (
	"strings"

	"github.com/toolgrade/toolgrade/gate"
)

// An index finds the patterns that match a name, in a time that does not grow with
// those that do not.
type index struct {
	exact map[string]*bucket
	globs *node
}

// A bucket holds the rules that share one pattern.
type bucket struct {
	rules       []*rule
	byPrincipal map[string][]*rule // those that name exactly one
}

// A node is a place in a radix tree of patterns, in which * is an edge of its own.
type node struct {
	label  string
	firsts string // the first byte of each child's label
	next   []*node
	star   *node
	bucket *bucket
}

// newIndex leaves out a rule where earlier ones with the same pattern, principal
// and effect already match every call that it does.
func newIndex(rules []*rule) index {
	type group struct {
		bucket    *bucket
		principal string
		effect    gate.Effect
	}
	type reach struct{ cells, opens cells }
	x, seen := index{}, map[group]reach{}
	for _, r := range rules {
		for _, pattern := range r.tools {
			g := group{bucket: x.bucket(pattern), effect: r.Effect}
			if len(r.principals) == 1 {
				g.principal = r.principals[0]
			}
			before := seen[g]
			after := reach{before.cells | r.cells, before.opens | r.opens}
			if r.when == nil && len(r.principals) <= 1 {
				if seen[g] = after; after == before {
					continue
				}
			}
			g.bucket.add(g.principal, r)
		}
	}
	return x
}

func (b *bucket) add(principal string, r *rule) {
	if principal == "" {
		b.rules = append(b.rules, r)
		return
	}
	if b.byPrincipal == nil {
		b.byPrincipal = map[string][]*rule{}
	}
	b.byPrincipal[principal] = append(b.byPrincipal[principal], r)
}

// bucket returns the bucket of a pattern, and makes it if need be.
func (x *index) bucket(pattern string) *bucket {
	if !strings.Contains(pattern, "*") {
		if x.exact == nil {
			x.exact = map[string]*bucket{}
		}
		if x.exact[pattern] == nil {
			x.exact[pattern] = &bucket{}
		}
		return x.exact[pattern]
	}
	if x.globs == nil {
		x.globs = &node{}
	}
	head, rest, _ := strings.Cut(pattern, "*")
	n := x.globs.insert(head).afterStar()
	for rest = strings.TrimLeft(rest, "*"); rest != ""; rest = strings.TrimLeft(rest, "*") {
		var wild bool
		head, rest, wild = strings.Cut(rest, "*")
		if n = n.insert(head); wild {
			n = n.afterStar()
		}
	}
	if n.bucket == nil {
		n.bucket = &bucket{}
	}
	return n.bucket
}

func (n *node) afterStar() *node {
	if n.star == nil {
		n.star = &node{}
	}
	return n.star
}

func (n *node) insert(literal string) *node {
	for literal != "" {
		i := strings.IndexByte(n.firsts, literal[0])
		if i < 0 {
			n.firsts, n.next = n.firsts+literal[:1], append(n.next, &node{label: literal})
			return n.next[len(n.next)-1]
		}
		child, shared := n.next[i], 0
		for shared < min(len(literal), len(child.label)) && literal[shared] == child.label[shared] {
			shared++
		}
		if shared < len(child.label) {
			n.next[i] = &node{label: literal[:shared], firsts: child.label[shared : shared+1], next: []*node{child}}
			child.label = child.label[shared:]
		}
		n, literal = n.next[i], literal[shared:]
	}
	return n
}

// visit calls found once for each pattern that matches name.
func (x *index) visit(name string, found func(*bucket)) {
	if b := x.exact[name]; b != nil {
		found(b)
	}
	if x.globs != nil {
		x.globs.walk(name, 0, found)
	}
}

// walk follows literal edges along name[start:]. It passes through a * only after
// the leftmost place in name that the literal fits, which loses no match and
// reaches each * at most once.
func (n *node) walk(name string, start int, found func(*bucket)) {
	for at := start; ; at += len(n.label) {
		if n.star != nil && (start == 0 || strings.Index(name, name[start:at]) == start) {
			n.star.skip(name[at:], found)
		}
		if at == len(name) {
			if n.bucket != nil && at > start {
				found(n.bucket)
			}
			return
		}
		i := strings.IndexByte(n.firsts, name[at])
		if i < 0 {
			return
		}
		if n = n.next[i]; len(n.label) > 1 && !strings.HasPrefix(name[at:], n.label) {
			return
		}
	}
}

// skip lets a * stand for each prefix of name.
func (n *node) skip(name string, found func(*bucket)) {
	if n.bucket != nil {
		found(n.bucket)
	}
	for i := 0; n.firsts != "" && i < len(name); i++ {
		if strings.IndexByte(n.firsts, name[i]) >= 0 {
			n.walk(name, i, found)
		}
	}
}
