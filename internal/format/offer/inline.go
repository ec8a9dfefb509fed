package offer

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// rewrite applies change to each schema in data, the innermost first.
func rewrite(data []byte, change func(rawjson.Object) rawjson.Object) []byte {
	if list, err := rawjson.Elements(data); err == nil {
		for i := range list {
			list[i] = rewrite(list[i], change)
		}
		return rawjson.Array(list)
	}
	schema, err := rawjson.Split(data)
	if err != nil {
		return data // true or false
	}
	for i, m := range schema {
		switch m.Key {
		case "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			schema[i].Value = rewrite(m.Value, change)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := rawjson.Split(m.Value)
			for j := range named {
				named[j].Value = rewrite(named[j].Value, change)
			}
			schema[i].Value = named.JSON()
		}
	}
	return change(schema).JSON()
}

// maxInlined bounds the bytes that references may add: a few can stand for very many.
const maxInlined = 256 << 10

// Inline returns the schema with each reference replaced by what it points to. One that
// leads back into itself, or that can't be followed, constrains nothing.
func Inline(schema []byte) []byte {
	root, _ := rawjson.Split(schema)
	root.Take("$defs")
	root.Take("definitions")
	return (&inliner{document: schema}).expand(root.JSON())
}

type inliner struct {
	document []byte
	open     []string // the references that are being replaced
	added    int
}

func (in *inliner) expand(data []byte) []byte {
	return rewrite(data, func(schema rawjson.Object) rawjson.Object {
		ref, isRef := schema.Text("$ref")
		if !isRef {
			return schema
		}
		schema.Take("$ref")
		if in.added > maxInlined || slices.Contains(in.open, ref) {
			return schema
		}
		target := Resolve(in.document, ref)
		in.added += len(target) + len(in.document)/16 // finding it has a cost too
		in.open = append(in.open, ref)
		merged, _ := rawjson.Split(in.expand(target))
		in.open = in.open[:len(in.open)-1]
		for _, m := range schema {
			merged.Set(m.Key, m.Value)
		}
		return merged
	})
}

// Resolve returns the part of document that a reference such as "#/$defs/x" points to, or nil.
func Resolve(document []byte, ref string) []byte {
	pointer, err := url.PathUnescape(ref)
	isLocal := pointer == "#" || strings.HasPrefix(pointer, "#/")
	if err != nil || !isLocal {
		return nil
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		if list, err := rawjson.Elements(document); err == nil {
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(list) {
				return nil
			}
			document = list[i]
			continue
		}
		members, _ := rawjson.Split(document)
		document = members.Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return document
}
