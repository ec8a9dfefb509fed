package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// jsonSyntax is JSON that may have comments and trailing commas.
type jsonSyntax struct{}

func (jsonSyntax) decode(text []byte) ([]byte, error) {
	if rawjson.Check(text) == nil {
		return text, nil
	}
	standard := text
	if nestsTooDeep(text) || rawjson.CheckSyntax(text) != nil {
		tree, err := parseTree(bytes.Clone(text))
		if err != nil {
			return nil, err
		}
		tree.Standardize()
		standard = tree.Pack()
	}
	if err := rawjson.CheckSyntax(standard); err != nil {
		return nil, err
	}
	standard = asJavaScriptReads(standard)
	return standard, rawjson.Check(standard)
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
		old := object{Object: restored, indent: entry.indent, lineEnd: entry.lineEnd}
		old.takeEdits(entry)
		servers.get(name).Value = restored
		return nil
	})
}

func parseTree(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if nestsTooDeep(text) { // before a parser that recurses
		return hujson.Value{}, fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
	}
	tree, err := hujson.Parse(text)
	if err != nil {
		// The parser quotes a bad literal, which may be a secret that lacks its quotes.
		cause := strings.SplitAfter(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")[0]
		return tree, errors.New(cause)
	}
	return tree, nil
}

// nestsTooDeep counts the brackets outside strings and comments. It takes any text.
func nestsTooDeep(text []byte) bool {
	depth := 0
	for len(text) > 0 && depth <= limit.Nesting {
		rest := text[1:]
		switch {
		case text[0] == '"':
			rest = text[rawjson.StringEnd(text, 0):]
		case bytes.HasPrefix(text, []byte("//")):
			_, rest, _ = bytes.Cut(text, []byte("\n"))
		case bytes.HasPrefix(text, []byte("/*")):
			_, rest, _ = bytes.Cut(text[len("/*"):], []byte("*/"))
		case text[0] == '[' || text[0] == '{':
			depth++
		case text[0] == ']' || text[0] == '}':
			depth--
		}
		text = rest
	}
	return depth > limit.Nesting
}

// editObject changes the object at keys, which it makes if need be.
func editObject(text []byte, keys []string, change func(object) error) ([]byte, error) {
	tree, err := parseTree(text)
	if err != nil {
		return nil, err
	}
	top, ok := tree.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	o := object{Object: top, lineEnd: lineEnd(text)}
	for _, key := range keys {
		o, err = o.child(key)
		if err != nil {
			return nil, err
		}
	}
	err = change(o)
	return tree.Pack(), err
}
