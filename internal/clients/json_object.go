package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// An object is one that is being edited, with the layout that new members follow.
type object struct {
	*hujson.Object
	indent  string // of the line on which it begins
	lineEnd string
}

func keyOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

func (o object) index(key string) int {
	return slices.IndexFunc(o.Members, func(m hujson.ObjectMember) bool { return keyOf(m) == key })
}

// takeEdits brings an entry as it was up to date with the wired one, in all but transport: those
// members are not ours, and stay as the user has edited them since.
func (o object) takeEdits(wired object) {
	untaken := map[string]hujson.ValueTrimmed{}
	for _, m := range wired.Members {
		untaken[keyOf(m)] = m.Value.Value
	}
	for i := 0; i < len(o.Members); i++ {
		key := keyOf(o.Members[i])
		switch {
		case slices.Contains(transport, key):
		case untaken[key] == nil:
			o.removeAt(i)
			i--
		default:
			o.Members[i].Value.Value = untaken[key]
			delete(untaken, key)
		}
	}
	for _, m := range wired.Members {
		if key := keyOf(m); untaken[key] != nil && !slices.Contains(transport, key) {
			o.add(key, untaken[key])
		}
	}
}

func (o object) get(key string) *hujson.Value {
	if i := o.index(key); i >= 0 {
		return &o.Members[i].Value
	}
	return nil
}

// memberIndent returns how the members are indented. ownLines is false if they share a line.
func (o object) memberIndent() (indent string, ownLines bool) {
	if len(o.Members) == 0 {
		return o.indent + "  ", true
	}
	before := string(o.Members[len(o.Members)-1].Name.BeforeExtra)
	i := strings.LastIndexByte(before, '\n')
	if i < 0 {
		return o.indent, false
	}
	line := before[i+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))], true
}

func (o object) child(key string) (object, error) {
	if o.get(key) == nil {
		o.add(key, &hujson.Object{})
	}
	inner, ok := o.get(key).Value.(*hujson.Object)
	if !ok {
		return object{}, fmt.Errorf("%.80q is not an object", key)
	}
	indent, _ := o.memberIndent()
	return object{Object: inner, indent: indent, lineEnd: o.lineEnd}, nil
}

func (o object) add(key string, value hujson.ValueTrimmed) {
	m := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: []byte(" "), Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: value},
	}
	if indent, ownLines := o.memberIndent(); ownLines {
		m.Name.BeforeExtra = []byte(o.lineEnd + indent)
	}
	if len(o.Members) == 0 && !bytes.Contains(o.AfterExtra, []byte("\n")) {
		o.AfterExtra = slices.Concat(o.AfterExtra, []byte(o.lineEnd+o.indent))
	}
	o.Members = append(o.Members, m)
}

// set gives a member a value, which is valid JSON. Comments inside the old one are kept before the member.
func (o object) set(key string, value []byte) {
	if old := o.get(key); old != nil && sameValue(*old, value) {
		return
	}
	var spaced bytes.Buffer
	_ = json.Indent(&spaced, value, "", "") // it is valid, and none of its strings holds a bare newline
	oneLine := strings.NewReplacer(",\n", ", ", "\n", "").Replace(spaced.String())
	tree, _ := hujson.Parse([]byte(oneLine))
	i := o.index(key)
	if i < 0 {
		o.add(key, tree.Value)
		return
	}
	m := &o.Members[i]
	m.Name.BeforeExtra = slices.Concat(m.Name.BeforeExtra, o.comments(hujson.Value{Value: m.Value.Value}))
	m.Value.Value = tree.Value
}

func sameValue(v hujson.Value, value []byte) bool {
	v = v.Clone()
	v.Minimize()
	return bytes.Equal(rawjson.Canonical(v.Pack()), rawjson.Canonical(value))
}

// remove takes a member away, and leaves its comments.
func (o object) remove(key string) {
	if i := o.index(key); i >= 0 {
		o.removeAt(i)
	}
}

func (o object) removeAt(i int) {
	kept := o.comments(o.Members[i].Name, o.Members[i].Value)
	if len(kept) > 0 {
		kept = slices.Concat([]byte(" "), bytes.TrimRight(kept, " \t"))
	}
	endedInComma := o.Members[len(o.Members)-1].Value.AfterExtra != nil
	o.Members = slices.Delete(o.Members, i, i+1)
	if i < len(o.Members) {
		o.Members[i].Name.BeforeExtra = slices.Concat(kept, o.Members[i].Name.BeforeExtra)
		return
	}
	o.AfterExtra = slices.Concat(kept, o.AfterExtra)
	if i > 0 && !endedInComma { // hujson writes a comma after a last value that has an AfterExtra
		last := &o.Members[i-1].Value
		o.AfterExtra = slices.Concat(last.AfterExtra, o.AfterExtra)
		last.AfterExtra = nil
	}
}

// comments returns those in and around some values, each followed by a new line.
func (o object) comments(values ...hujson.Value) (text []byte) {
	indent, _ := o.memberIndent()
	keep := func(extra hujson.Extra) {
		if comment := bytes.TrimSpace(extra); len(comment) > 0 {
			text = append(text, comment...)
			text = append(text, o.lineEnd+indent...)
		}
	}
	for _, value := range values {
		for v := range value.All() {
			keep(v.BeforeExtra)
			keep(v.AfterExtra)
			switch inner := v.Value.(type) {
			case *hujson.Object:
				keep(inner.AfterExtra)
			case *hujson.Array:
				keep(inner.AfterExtra)
			}
		}
	}
	return text
}
