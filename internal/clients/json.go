package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// jsonSyntax is JSON that may have comments and trailing commas.
type jsonSyntax struct{}

func (jsonSyntax) decode(text []byte) ([]byte, error) {
	if rawjson.Check(text) == nil {
		return text, nil
	}
	tree, err := parseTree(bytes.Clone(text))
	if err != nil {
		return nil, err
	}
	tree.Standardize()
	return tree.Pack(), rawjson.Check(tree.Pack()) // of a repeated key, we might edit the one that the client ignores
}

func (jsonSyntax) wire(text []byte, keys []string, members rawjson.Object) (edited, original []byte, err error) {
	edited, err = editObject(text, keys[:len(keys)-1], func(servers object) error {
		name := keys[len(keys)-1]
		if value := servers.get(name); value != nil {
			original = hujson.Value{Value: value.Value}.Pack()
		}
		entry, err := servers.child(name)
		if err != nil {
			return err
		}
		for _, m := range members {
			entry.set(m.Key, m.Value)
		}
		for _, key := range transport {
			if members.Get(key) == nil {
				entry.remove(key)
			}
		}
		return nil
	})
	return edited, original, err
}

func (jsonSyntax) unwire(text []byte, keys []string, original []byte) ([]byte, error) {
	return editObject(text, keys[:len(keys)-1], func(servers object) error {
		name := keys[len(keys)-1]
		if original == nil {
			servers.remove(name)
			return nil
		}
		was, err := hujson.Parse(original)
		if err != nil {
			return err
		}
		entry, err := servers.child(name)
		restored, isObject := was.Value.(*hujson.Object)
		if err != nil || !isObject {
			return err
		}
		// The members that are not ours stay as the user has edited them since.
		old := object{restored, entry.indent, entry.lineEnd}
		for _, key := range slices.Concat(old.keys(), entry.keys()) {
			switch now := entry.get(key); {
			case slices.Contains(transport, key):
			case now == nil:
				old.remove(key)
			case old.get(key) == nil:
				old.add(key, now.Value)
			default:
				old.get(key).Value = now.Value
			}
		}
		servers.get(name).Value = restored
		return nil
	})
}

func parseTree(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	tree, err := hujson.Parse(text)
	if err != nil {
		// The parser quotes a bad literal, which may be a secret that lacks its quotes.
		cause := strings.SplitAfter(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")[0]
		return tree, errors.New(cause)
	}
	return tree, nil
}

// editObject changes the object at keys, which it makes if need be.
func editObject(text []byte, keys []string, change func(object) error) ([]byte, error) {
	tree, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	top, ok := tree.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("it is not a JSON object")
	}
	o := object{top, "", lineEnd(text)}
	for _, key := range keys {
		o, err = o.child(key)
		if err != nil {
			return nil, err
		}
	}
	err = change(o)
	return tree.Pack(), err
}

// An object is one that is being edited, with the layout that new members follow.
type object struct {
	*hujson.Object
	indent  string // of the line on which it begins
	lineEnd string
}

func (o object) keys() (keys []string) {
	for _, m := range o.Members {
		keys = append(keys, m.Name.Value.(hujson.Literal).String())
	}
	return keys
}

func (o object) get(key string) *hujson.Value {
	if i := slices.Index(o.keys(), key); i >= 0 {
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
	return object{inner, indent, o.lineEnd}, nil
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
	tree, _ := hujson.Parse([]byte(strings.NewReplacer(",\n", ", ", "\n", "").Replace(spaced.String())))
	i := slices.Index(o.keys(), key)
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
	i := slices.Index(o.keys(), key)
	if i < 0 {
		return
	}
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
		o.AfterExtra, last.AfterExtra = slices.Concat(last.AfterExtra, o.AfterExtra), nil
	}
}

// comments returns those in and around some values, each followed by a new line.
func (o object) comments(values ...hujson.Value) (text []byte) {
	indent, _ := o.memberIndent()
	keep := func(extra hujson.Extra) {
		if comment := bytes.TrimSpace(extra); len(comment) > 0 {
			text = slices.Concat(text, comment, []byte(o.lineEnd+indent))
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
