package clients

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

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
