// Package offer fits an input schema to what the models' APIs take. They are reported to
// refuse a whole request over one schema that is valid but unusual.
//
// The schema that is offered only guides a model. Calls are checked against the real one,
// so a constraint that an API can't carry becomes a sentence, and still holds.
package offer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Portable returns the schema as OpenAI and Anthropic both take it, but for the names of
// its parameters, with a few words on each thing that had to change.
func Portable(schema []byte) (portable []byte, changes []string) {
	root, _ := rawjson.Split(schema) // a contract has checked it
	if slices.ContainsFunc(notAtRoot, func(key string) bool { return root.Get(key) != nil }) {
		root, _ = rawjson.Split(Inline(schema)) // a reference may point into what is taken out
		changes = flatten(&root)
	}
	if root.Get("properties") == nil {
		root.Set("properties", []byte("{}")) // OpenAI refuses an object schema with none
	}
	plain := root.JSON()
	portable = rewrite(plain, addItems)
	if !bytes.Equal(portable, plain) {
		changes = append(changes, "an array with no items")
	}
	return portable, changes
}

// notAtRoot are the keywords that the APIs refuse at the top of a schema.
var notAtRoot = []string{"allOf", "anyOf", "oneOf", "not", "enum", "const"}

// flatten takes those keywords out of root, and keeps the parameters that they name.
func flatten(root *rawjson.Object) (changes []string) {
	for _, key := range notAtRoot {
		value := root.Take(key)
		if value == nil {
			continue
		}
		changes = append(changes, key+" at its root")
		describe(root, fmt.Sprintf("The arguments must also satisfy {%q:%s}.", key, text.Clip(string(value), 2000)))
		if !strings.HasSuffix(key, "Of") {
			continue
		}
		own := root.Child("properties")
		branches, _ := rawjson.Elements(value)
		for _, data := range branches {
			branch, _ := rawjson.Split(data)
			flatten(&branch)
			addProperties(root, branch.Child("properties"), own)
			if key == "allOf" {
				setRequired(root, slices.Concat(required(*root), required(branch)))
			}
		}
	}
	return changes
}

// addProperties adds a branch's parameters to root. Where root has its own it keeps that,
// and where two branches differ either will do.
func addProperties(root *rawjson.Object, added, own rawjson.Object) {
	all := root.Child("properties")
	for _, m := range added {
		switch earlier := all.Get(m.Key); {
		case earlier == nil:
			all.Set(m.Key, m.Value)
		case own.Get(m.Key) == nil && !bytes.Equal(earlier, m.Value):
			all.Set(m.Key, fmt.Appendf(nil, `{"anyOf":[%s,%s]}`, earlier, m.Value))
		}
	}
	root.Set("properties", all.JSON())
}

func addItems(schema rawjson.Object) rawjson.Object {
	if bytes.Contains(schema.Get("type"), []byte(`"array"`)) && schema.Get("items") == nil {
		schema.Set("items", []byte("{}"))
	}
	return schema
}

var plainName = lazy.Regexp(`^[a-zA-Z0-9_.-]{1,64}$`)

// PlainNames is [Portable] for Anthropic, which also refuses a parameter with a name such
// as filter[x]. Such a one is described in words, so a model can still send it.
func PlainNames(schema []byte) (portable []byte, changes []string) {
	portable, changes = Portable(schema)
	root, _ := rawjson.Split(portable)
	properties, needed := root.Child("properties"), required(root)
	for _, m := range slices.Clone(properties) {
		if plainName.MatchString(m.Key) {
			continue
		}
		changes = append(changes, fmt.Sprintf("the parameter name %q", text.Clip(m.Key, 100)))
		kind := "an optional"
		if slices.Contains(needed, m.Key) {
			kind = "a required"
		}
		name := rawjson.Quote(m.Key)
		describe(&root, fmt.Sprintf("It also takes %s parameter %s, with the schema %s.", kind, name, m.Value))
		properties.Take(m.Key)
		root.Set("properties", properties.JSON())
		root.Take("additionalProperties")
		setRequired(&root, slices.DeleteFunc(required(root), func(name string) bool { return name == m.Key }))
	}
	return root.JSON(), changes
}

func describe(schema *rawjson.Object, sentence string) {
	earlier, _ := schema.Text("description")
	schema.Set("description", rawjson.Quote(strings.TrimSpace(earlier+" "+sentence)))
}

func required(schema rawjson.Object) (names []string) {
	_ = json.Unmarshal(schema.Get("required"), &names) // none, if it is absent
	return names
}

func setRequired(schema *rawjson.Object, names []string) {
	schema.Take("required")
	if len(names) > 0 {
		list, _ := json.Marshal(slices.Compact(slices.Sorted(slices.Values(names)))) // strings always encode
		schema.Set("required", list)
	}
}
