package offer_test

import (
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/offer"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/schema"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// What is offered is JSON that the APIs take, and has each parameter of the real schema.
func FuzzPortable(f *testing.F) {
	f.Add([]byte(`{"type":"object","properties":{"a[b]":{"type":"array"}},"required":["a[b]"]}`))
	f.Add([]byte(`{"anyOf":[{"$ref":"#/$defs/a"},{"properties":{"n":true}}],"$defs":{"a":{"properties":{"n":{"$ref":"#"}}}}}`))
	f.Fuzz(func(t *testing.T, source []byte) {
		if rawjson.Check(source) != nil || rawjson.Kind(source) != '{' {
			return
		}
		if _, err := schema.Compile(source); err != nil {
			return
		}
		portable, _ := offer.Portable(source)
		plain, _ := offer.PlainNames(source)
		for _, offered := range [][]byte{portable, plain} {
			root, err := rawjson.Split(offered)
			testenv.OK(t, err)
			isAtRoot := func(key string) bool { return root.Get(key) != nil }
			if !isAtRoot("properties") || slices.ContainsFunc([]string{"allOf", "anyOf", "oneOf", "not", "enum"}, isAtRoot) {
				t.Errorf("%s is offered as %s", source, offered)
			}
		}
		for _, m := range (rawjson.Member{Value: rawjson.Field(source, "properties")}).Object() {
			if !rawjson.IsNull(m.Value) && rawjson.Field(portable, "properties", m.Key) == nil {
				t.Errorf("%s lacks %q", portable, m.Key)
			}
		}
	})
}
