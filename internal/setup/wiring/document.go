package wiring

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A document is the text of a valid JSON or TOML file, with the places of its values. Edits are
// gathered against those places, and made in one pass by [document.result].
type document struct {
	text    string // with no byte order mark
	isTOML  bool
	lineEnd string
	top     *value

	mark     string // the byte order mark, if it has one
	supplied bool   // the last line end of text is not the file's, which has none

	splices []splice
	tables  []string // new ones of TOML, which go after all else
	// The lists that lose or gain items.
	losing  map[*value]bool
	gaining map[*value]*draft
	notes   notes
}

// A value is a span of the text. A TOML table that is not inline has no span, and only children.
type value struct {
	start, end int
	kind       byte  // '{', '[', '"' for any string, table, or 0 for all else
	holder     *item // the item whose value it is

	scanned  bool
	items    []*item           // between its brackets
	children map[string]*value // by their keys; of two with one key the last, as in the clients
	order    []string          // those keys
	// mentions are, in TOML, the places where its key is written.
	mentions []mention
}

const table = 't'

// An item is an element of an array, a key with its value, or a TOML header.
type item struct {
	in         *value // nil for one that is a line of TOML
	lead       int    // where the white space before it begins
	start, end int
	name       int // where the last part of its key begins
	comma      int // the place of the one after it, or 0
	value      *value
	isHeader   bool
	removed    bool
}

// A mention is one part of a TOML key.
type mention struct {
	item *item
	at   int
}

// A splice puts text in the place of a span.
type splice struct {
	start, end int
	text       string
}

const byteOrderMark = "\uFEFF"

func isTOML(path string) bool { return filepath.Ext(path) == ".toml" }

// parse takes a file that the clients package has found valid.
func parse(path, text string, n notes) *document {
	d := &document{
		isTOML:  isTOML(path),
		lineEnd: lineEndOf(text),
		losing:  map[*value]bool{},
		gaining: map[*value]*draft{},
		notes:   n,
	}
	if strings.HasPrefix(text, byteOrderMark) {
		d.mark = byteOrderMark
	}
	d.text = text[len(d.mark):]
	if d.isTOML {
		d.text, d.supplied = withLastLineEnd(d.text)
		d.scanTOML()
	} else if at, _ := d.skipSpace(0); at < len(d.text) {
		d.top = d.scanJSON(at)
	}
	return d
}

func lineEndOf(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// withLastLineEnd lets an edit treat the last line like any other. [trimLineEnd] is its inverse.
func withLastLineEnd(text string) (_ string, supplied bool) {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text, false
	}
	return text + lineEndOf(text), true
}

func trimLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}

// get returns the value that keys lead to from v, or nil.
func (d *document) get(v *value, keys ...string) *value {
	for _, key := range keys {
		if v == nil {
			return nil
		}
		d.open(v)
		v = v.children[key]
	}
	return v
}

// keys returns those of an object, in order.
func (d *document) keys(v *value) []string {
	if v == nil {
		return nil
	}
	d.open(v)
	return v.order
}

// elements returns those of an array, and none for any other value.
func (d *document) elements(v *value) (list []*value) {
	if v == nil || v.kind != '[' {
		return nil
	}
	d.open(v)
	for _, it := range v.items {
		list = append(list, it.value)
	}
	return list
}

func (v *value) isObject() bool { return v != nil && (v.kind == '{' || v.kind == table) }

func (v *value) isString() bool { return v != nil && v.kind == '"' }

func (v *value) setChild(key string, child *value) {
	if v.children == nil {
		v.children = map[string]*value{}
	}
	if v.children[key] == nil {
		v.order = append(v.order, key)
	}
	v.children[key] = child
}

// written returns a value as the file spells it.
func (d *document) written(v *value) string { return d.text[v.start:v.end] }

// textOf returns what a string says, and "" for any other value.
func (d *document) textOf(v *value) string {
	if !v.isString() {
		return ""
	}
	return d.unquote(d.written(v))
}

func (d *document) splice(start, end int, text string) {
	d.splices = append(d.splices, splice{start: start, end: end, text: text})
}

func (d *document) replace(v *value, text string) { d.splice(v.start, v.end, text) }

// result returns the file with all edits made.
func (d *document) result() string {
	for list := range d.losing {
		d.spliceRemovals(list)
	}
	for list, additions := range d.gaining {
		d.spliceAdditions(list, additions)
	}
	d.splice(len(d.text), len(d.text), strings.Join(d.tables, ""))
	// At one place, what only inserts comes first.
	slices.SortStableFunc(d.splices, func(a, b splice) int {
		return cmp.Or(a.start-b.start, min(a.end-a.start, 1)-min(b.end-b.start, 1))
	})
	var out strings.Builder
	out.WriteString(d.mark)
	done := 0
	for _, s := range d.splices {
		if s.start >= done { // and else it lies in what an earlier one took out
			out.WriteString(d.text[done:s.start])
			out.WriteString(s.text)
		}
		done = max(done, s.end)
	}
	out.WriteString(d.text[done:])
	if d.supplied {
		return trimLineEnd(out.String())
	}
	return out.String()
}
