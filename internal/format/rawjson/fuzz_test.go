package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// rebuilt takes a value apart down to its scalars, and joins those again.
func rebuilt(data []byte) []byte {
	if members, err := rawjson.Split(data); err == nil {
		for i, m := range members {
			members[i].Value = rebuilt(m.Value)
		}
		return members.JSON()
	}
	if items, err := rawjson.Elements(data); err == nil {
		for i, item := range items {
			items[i] = rebuilt(item)
		}
		return rawjson.Array(items)
	}
	if rawjson.Kind(data) == '"' {
		return rawjson.Quote(rawjson.Unquote(bytes.TrimSpace(data)))
	}
	return data
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add([]byte(` {"b\"" : [1.50, {"": "],\u00e9\\"}, []], "a": null}`))
	f.Add([]byte(`{"a":1,"\u0061":2}`))
	f.Add([]byte(`{"a":"\`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rawjson.Salvage(data)
		if rawjson.Check(data) != nil {
			return
		}
		if !json.Valid(data) {
			t.Fatalf("%q passes, and is not JSON", data)
		}
		want, err := rawjson.Decode(data)
		testenv.OK(t, err)
		for _, form := range [][]byte{rebuilt(data), rawjson.Compact(data), rawjson.Canonical(data)} {
			got, err := rawjson.Decode(form)
			if err != nil || !reflect.DeepEqual(got, want) || rawjson.Digest("", form) != rawjson.Digest("", data) {
				t.Errorf("%s became %s", data, form)
			}
		}
	})
}
