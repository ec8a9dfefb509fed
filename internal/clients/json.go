package clients

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// decodeJSON takes JSON that may have comments and trailing commas.
func decodeJSON(text []byte) ([]byte, error) {
	if rawjson.Check(text) == nil {
		return text, nil
	}
	standard := text
	if rawjson.NestsTooDeep(text) || rawjson.CheckSyntax(text) != nil {
		var err error
		if standard, err = standardize(text); err != nil {
			return nil, err
		}
	}
	if err := rawjson.CheckSyntax(standard); err != nil {
		return nil, err
	}
	standard = asJavaScriptReads(standard)
	return standard, rawjson.Check(standard)
}

// standardize takes out comments and trailing commas. A blank text is an empty object.
func standardize(text []byte) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if rawjson.NestsTooDeep(text) { // before a parser that recurses
		return nil, fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
	}
	tree, err := hujson.Parse(slices.Concat(text, []byte("\n"))) // which ends a comment on the last line
	if err != nil {
		// The parser quotes a bad literal, which may be a secret that lacks its quotes.
		cause := strings.SplitAfter(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")[0]
		return nil, errors.New(cause)
	}
	tree.Standardize()
	return tree.Pack(), nil
}

// asJavaScriptReads rewrites well-formed JSON so that it means to us what it does to a client: of
// two members with one key the last counts. Half a surrogate pair becomes U+FFFD.
func asJavaScriptReads(value []byte) []byte {
	if jsontext.Value(value).IsValid() {
		return value
	}
	switch rawjson.Kind(value) {
	case '"':
		return rawjson.Quote(rawjson.Unquote(value))
	case '[':
		elements, _ := rawjson.Items(value) // it is an array
		for i := range elements {
			elements[i] = asJavaScriptReads(elements[i])
		}
		return rawjson.Array(elements)
	case '{':
		var o rawjson.Object
		at := map[string]int{}
		for _, m := range (rawjson.Member{Value: value}).Object() {
			m.Value = asJavaScriptReads(m.Value)
			if i, repeated := at[m.Key]; repeated {
				o[i] = m
				continue
			}
			at[m.Key] = len(o)
			o = append(o, m)
		}
		return o.JSON()
	}
	return value
}
