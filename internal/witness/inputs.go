package witness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A node is as much of a schema as it takes to make up values. The real schema checks them.
type node struct {
	name     string
	kind     string
	required bool
	choices  [][]byte // every value of an enum or a boolean
	examples [][]byte
	quoted   string // the first example in its description
	shape    shape
	least    int // how many items it needs, if more than one
	fields   []*node
	item     *node
}

const (
	maxDepth = 4
	maxNodes = 2000
)

type parser struct {
	root  rawjson.Object
	nodes int
}

func parse(schema json.RawMessage) *node {
	root, _ := rawjson.Split(schema)
	n := &node{}
	(&parser{root: root}).fill(n, root, 0)
	return n
}

func elements(data []byte) [][]byte {
	list, _ := rawjson.Elements(data)
	return list
}

func (p *parser) fill(n *node, schema rawjson.Object, depth int) {
	p.nodes++
	if depth > 2*maxDepth || p.nodes > maxNodes {
		return
	}
	if ref, ok := schema.Text("$ref"); ok && strings.HasPrefix(ref, "#/") {
		target := p.root
		for part := range strings.SplitSeq(ref[2:], "/") {
			target = target.Child(part)
		}
		p.fill(n, target, depth+1)
	}
	for _, kind := range append(elements(schema.Get("type")), schema.Get("type")) {
		if name := strings.Trim(string(kind), `"`); rawjson.Kind(kind) == '"' && name != "null" && n.kind == "" {
			n.kind = name
		}
		if string(kind) == `"boolean"` && schema.Get("enum") == nil {
			n.choices = append(n.choices, []byte("false"), []byte("true"))
		}
	}
	n.choices = append(n.choices, elements(schema.Get("enum"))...)
	if schema.Get("const") != nil {
		n.choices = append(n.choices, schema.Get("const"))
	}
	for _, keyword := range []string{"default", "example"} {
		if value := schema.Get(keyword); !rawjson.IsNull(value) {
			n.examples = append(n.examples, value)
		}
	}
	n.shape.read(schema)
	n.quoted = cmp.Or(n.quoted, exampleIn(schema.TextOf("description")))
	if least, _ := strconv.Atoi(string(schema.Get("minItems"))); least > 1 && least <= 8 {
		n.least = least
	}
	n.examples = append(n.examples, elements(schema.Get("examples"))...)
	required := map[string]bool{}
	for _, name := range elements(schema.Get("required")) {
		required[string(rawjson.Canonical(name))] = true
	}
	for _, m := range schema.Child("properties") {
		i := slices.IndexFunc(n.fields, func(f *node) bool { return f.name == m.Key })
		if i < 0 && p.nodes <= maxNodes {
			i, n.fields = len(n.fields), append(n.fields, &node{name: m.Key, required: required[string(rawjson.Quote(m.Key))]})
		}
		if child, _ := rawjson.Split(m.Value); i >= 0 {
			p.fill(n.fields[i], child, depth+2)
		}
	}
	if items := schema.Child("items"); items != nil {
		n.item = &node{name: n.name}
		p.fill(n.item, items, depth+1)
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range elements(schema.Get(key)) {
			child, _ := rawjson.Split(branch)
			p.fill(n, child, depth+1)
		}
	}
}

var pathLike = lazy.Regexp(`(?i)path|file|dir|folder|source|src|dest|target|root|cwd|out`)

// value makes up a value, with the given strings for parameters that sound like paths, and for others.
func (n *node) value(forPath, forOther []byte) []byte {
	switch {
	case len(n.examples) > 0:
		return n.examples[0]
	case len(n.choices) > 0:
		return n.choices[0]
	case n.kind == "integer" || n.kind == "number":
		return n.number()
	case n.kind == "array" && n.item != nil:
		return list(bytes.Join(slices.Repeat([][]byte{n.item.value(forPath, forOther)}, max(n.least, 1)), []byte(",")))
	case n.kind == "array":
		return []byte("[]")
	case n.kind == "object" || len(n.fields) > 0:
		var o rawjson.Object
		for _, f := range n.fields {
			if f.required {
				o.Set(f.name, f.value(forPath, forOther))
			}
		}
		return o.JSON()
	}
	sample := rawjson.Unquote(forOther)
	named := byName(n.name)
	switch {
	case named != "" && sample == madeUpWord: // a name can mislead, so the other samples are tried as they are
		return rawjson.Quote(n.shape.text(named, sample))
	case pathLike.MatchString(n.name):
		sample = rawjson.Unquote(forPath)
	}
	if !launch.Refers(sample) {
		return rawjson.Quote(n.shape.text(sample))
	}
	// The schema comes before the name. Whether a path fits is not sure until it is expanded.
	if formats[n.shape.format] == "" && n.shape.fits(reference.ReplaceAllString(sample, "/"+madeUpWord)) {
		return rawjson.Quote(sample)
	}
	return rawjson.Quote(n.shape.text(path.Base(reference.ReplaceAllString(sample, madeUpWord))))
}

func (n *node) number() []byte {
	wish, err := strconv.Atoi(byName(n.name))
	if err != nil {
		wish = 1
	}
	return n.shape.number(float64(wish), n.kind == "integer")
}

func list(item []byte) []byte { return slices.Concat([]byte("["), item, []byte("]")) }

// allRequired returns a copy in which every parameter is required.
func (n *node) allRequired() *node {
	all := *n
	all.required = true
	all.fields = nil
	for _, f := range n.fields {
		all.fields = append(all.fields, f.allRequired())
	}
	return &all
}

// bases fills the required parameters in a few ways.
func (n *node) bases(s samples) (inputs []json.RawMessage) {
	pairs := [][2][]byte{
		{s.file, s.word}, {s.folder, s.word}, {s.file, s.file}, {s.folder, s.folder}, {s.absent, s.word},
	}
	for _, pair := range pairs {
		inputs = append(inputs, n.value(pair[0], pair[1]))
	}
	return inputs
}

// alternatives returns the values to try in place of base, each different in one place.
func (n *node) alternatives(base []byte, s samples) (values [][]byte) {
	switch {
	case len(n.choices) > 0:
		return n.choices
	case n.item != nil:
		for _, v := range n.item.alternatives(n.item.value(s.file, s.word), s) {
			values = append(values, list(v))
		}
	case len(n.fields) > 0:
		for _, f := range n.fields {
			o, _ := rawjson.Split(base)
			current := o.Get(f.name)
			if current == nil {
				current = f.value(s.file, s.word)
			}
			for _, v := range f.alternatives(current, s) {
				o.Set(f.name, v)
				values = append(values, o.JSON())
				if len(values) > 4*maxProbes {
					return values
				}
			}
		}
	case n.kind == "integer" || n.kind == "number": // a default may ask for a long wait
		values = [][]byte{n.number()}
	case (n.kind == "string" || n.kind == "") && !n.required:
		values = [][]byte{s.absent, s.file, s.folder, s.word}
	}
	return append(values, base)
}

// variations returns each base with one parameter changed, and then, if they are few,
// every combination of enums and booleans: a write often needs a mode and a flag together.
func (n *node) variations(bases []json.RawMessage, s samples) (inputs []json.RawMessage) {
	for i, base := range bases {
		for _, v := range n.alternatives(base, s) {
			inputs = append(inputs, v)
		}
		combined := []json.RawMessage{base}
		for _, f := range n.fields {
			if i > 0 || len(f.choices) == 0 || len(combined)*len(f.choices) > 64 {
				continue
			}
			var next []json.RawMessage
			for _, input := range combined {
				o, _ := rawjson.Split(input)
				for _, choice := range f.choices {
					o.Set(f.name, choice)
					next = append(next, o.JSON())
				}
			}
			combined = next
		}
		inputs = append(inputs, combined...)
	}
	return inputs
}

func (n *node) unexercised(inputs []json.RawMessage) (names []string) {
	used := map[string]bool{}
	for _, input := range inputs {
		o, _ := rawjson.Split(input)
		for _, m := range o {
			used[m.Key] = true
		}
	}
	for _, f := range n.fields {
		if !used[f.name] {
			names = append(names, f.name)
		}
	}
	return names
}

// Example returns arguments of the right shape, for a person to correct.
func Example(schema json.RawMessage) json.RawMessage {
	return parse(schema).value(rawjson.Quote("${workspace}/FILE"), rawjson.Quote("TEXT"))
}
