package witness

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A schema often says less than a tool checks: the form of an id, or which optional parameters go
// together. The descriptions say the rest, since a model must know it. This file takes their examples.

// quotedWord has no slash, @ or $, so it is no path, URL or variable.
const quotedWord = "['\"`]([\\w.:#-]{1,64})['\"`]"

var (
	introducedExample = lazy.Regexp(`(?i)\b(?:e\.g\.|example|such as|like)[\s,:]*` + quotedWord)
	namedArgument     = lazy.Regexp(`(\w+)\s*[=:]\s*(?:` + quotedWord + `|(\d+|true|false)\b)`)
)

// exampleIn returns the first example that a parameter's description quotes, or "".
func exampleIn(description string) string {
	if m := introducedExample.FindStringSubmatch(description); m != nil {
		return m[1]
	}
	return ""
}

const maxExampleCalls = 3

// exampleCalls returns the plain arguments of each call that a tool's description shows, as in NAME(id='7').
func exampleCalls(schema *node, c contract.ToolContract) (calls []rawjson.Object) {
	for _, after := range strings.Split(c.Spec().Description, c.LocalName()+"(")[1:] {
		arguments, _, _ := strings.Cut(after, ")")
		var call rawjson.Object
		for _, m := range namedArgument.FindAllStringSubmatch(arguments, -1) {
			value := []byte(m[3])
			if m[2] != "" {
				value = rawjson.Quote(m[2])
			}
			isParameter := slices.ContainsFunc(schema.fields, func(f *node) bool { return f.name == m[1] })
			if isParameter && json.Valid(value) {
				call.Set(m[1], value)
			}
		}
		if len(call) > 0 && len(calls) < maxExampleCalls {
			calls = append(calls, call)
		}
	}
	return calls
}

// informed returns a copy whose texts are what a sibling has returned under the same name, or else the
// examples in their descriptions. With all, each parameter at any depth is required.
func (v *Values) informed(n *node, all bool) *node {
	better := *n
	better.required = n.required || all
	better.fields = nil
	for _, f := range n.fields {
		better.fields = append(better.fields, v.informed(f, all))
	}
	if n.item != nil {
		better.item = v.informed(n.item, all)
	}
	var wishes []string
	if v != nil {
		wishes = v.byKey[stem(n.name)]
	}
	for _, wish := range slices.Concat(wishes, []string{n.quoted}) {
		isPlain := wish != "" && !strings.Contains(wish, "/") // see forService
		if n.kind == "string" && len(n.choices) == 0 && isPlain && n.shape.fits(wish) {
			better.examples = [][]byte{rawjson.Quote(wish)}
			break
		}
	}
	return &better
}

// described returns inputs for a tool that has refused plainer ones, the likeliest first.
func (v *Values) described(schema *node, c contract.ToolContract, s samples) (inputs []json.RawMessage) {
	least := v.informed(schema, false).value(s.file, s.word)
	for _, call := range exampleCalls(schema, c) {
		input, _ := rawjson.Split(least)
		for _, m := range call {
			input.Set(m.Key, m.Value)
		}
		inputs = append(inputs, input.JSON())
	}
	// An optional URL often stands in for the ids beside it, and a made-up one is refused.
	full := v.informed(schema, true)
	full.fields = slices.DeleteFunc(full.fields, func(f *node) bool {
		isURL := byName(f.name) == madeUpURL || formats[f.shape.format] == madeUpURL
		return isURL && rawjson.Field(least, f.name) == nil
	})
	return append(inputs, least, full.value(s.file, s.word))
}

// exampleWords returns, in lower case, the examples in a tool's descriptions. A host that one of them
// names is as made up as any.
func exampleWords(schema *node, c contract.ToolContract) []string {
	words := schema.allQuoted()
	for _, call := range exampleCalls(schema, c) {
		for _, m := range call {
			words = append(words, call.TextOf(m.Key))
		}
	}
	return strings.Fields(strings.ToLower(strings.Join(words, " ")))
}

func (n *node) allQuoted() []string {
	words := []string{n.quoted}
	for _, f := range n.fields {
		words = append(words, f.allQuoted()...)
	}
	if n.item != nil {
		words = append(words, n.item.allQuoted()...)
	}
	return words
}
