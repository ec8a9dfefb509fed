package tomlfile_test

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// What is written for a file reads back as it was meant, and an edit changes nothing else.
func FuzzEdits(f *testing.F) {
	f.Add("[s]\nlist = [\n  'a', # ]\n]\nb = 1", "b\"\\", []byte(`{"a b":["\n",true]}`))
	f.Add("s.other = 1\r\n[t]\r\n", "\x7f", []byte(`{"a":"\/\ud83d\ude00\u007f"}`))
	f.Add("[s]\nlist = [] # none", "", []byte(` {"\u007f":{}} `))
	f.Fuzz(func(t *testing.T, text, item string, value []byte) {
		if rawjson.Check(value) == nil && rawjson.Kind(value) == '{' && hasOnlyExactValues(value) {
			inline := "v = " + tomlfile.Inline(value)
			if tomlfile.CheckLimits(inline) == nil {
				table, err := tomlfile.Parse("f", []byte(inline))
				testenv.OK(t, err)
				if got := table.JSON("v"); rawjson.Digest("", got) != rawjson.Digest("", value) {
					t.Errorf("%s reads back as %s", value, got)
				}
			}
		}

		var want, got map[string]any
		if !utf8.ValidString(item) || tomlfile.CheckLimits(text) != nil || toml.Unmarshal([]byte(text), &want) != nil {
			return
		}
		table, _ := want["s"].(map[string]any)
		list, isList := table["list"].([]any)
		if table == nil || (table["list"] != nil && !isList) {
			return
		}
		edited := tomlfile.AddToList(text, []string{"s"}, "list", []string{item})
		if edited == text {
			return
		}
		table["list"] = append(list, item)
		testenv.OK(t, toml.Unmarshal([]byte(edited), &got))
		if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("%q became %q:\n%s", text, edited, diff)
		}
	})
}

// hasOnlyExactValues is false for JSON with a null, which TOML lacks, or a number, which it may spell otherwise.
func hasOnlyExactValues(value []byte) bool {
	parts, _ := rawjson.Elements(value)
	for _, m := range (rawjson.Member{Value: value}).Object() {
		parts = append(parts, m.Value)
	}
	isInexact := func(part []byte) bool { return !hasOnlyExactValues(part) }
	return rawjson.Kind(value) != 'n' && rawjson.Kind(value) != '0' && !slices.ContainsFunc(parts, isInexact)
}
