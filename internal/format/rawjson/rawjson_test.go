package rawjson_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestCheckRefusesWhatParsersReadDifferently(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for data, says := range map[string]string{
		`{"a": {"b": 1, "\u0062": 2}}`: `"b" appears twice`,
		"\"\xff\"":                     "not valid JSON",
		`{"a": `:                       "ends too early",
		`{} {}`:                        "not valid JSON",
		nested(65):                     "nested deeper",
		strings.Repeat("1", 1001):      "past the limit",
		"1e1000":                       "past the limit",
	} {
		testenv.Says(t, rawjson.Check([]byte(data)), says)
	}
	for _, data := range []string{nested(64), strings.Repeat("1", 1000), "1e-0999", `"\"` + nested(65) + `1e1000"`} {
		testenv.OK(t, rawjson.Check([]byte(data)))
	}
}

func TestAnObjectKeepsItsValuesAsWritten(t *testing.T) {
	o, err := rawjson.Split([]byte(` { "z" : 1.10, "\u0061": {"b": [",", "}\""]}, "n": null } `))
	testenv.OK(t, err)
	if got := string(o.JSON()); got != `{"z":1.10,"a":{"b": [",", "}\""]},"n":null}` {
		t.Errorf("it is joined as %s", got)
	}
	if !o.Has("n") || o.Get("n") != nil || o.Has("Z") {
		t.Error("null is not told from absence, or a key matches in another case")
	}
	if got := rawjson.Strings(o[1].Object().Get("b")); len(got) != 2 || got[1] != `}"` || o[0].Object() != nil {
		t.Errorf("the inner strings are %q", got)
	}
	changed := o.With("z", []byte("2")).Without("a", "n")
	if string(changed.JSON()) != `{"z":2}` || string(o.Get("z")) != "1.10" || len(o) != 3 {
		t.Errorf("a copy is %s, and the original %s", changed.JSON(), o.JSON())
	}
}

func TestMembersRefusesARepeatedKey(t *testing.T) {
	_, err := rawjson.Members([]byte(`{"a": 1, "\u0061": 2}`))
	testenv.Says(t, err, "appears twice")
	if got := rawjson.Field([]byte(`{"a": {"b": 1, "b": 2}}`), "a", "b"); got != nil {
		t.Errorf("it chose %s", got)
	}
}

func TestADigestCoversEachDigitAndNoLayout(t *testing.T) {
	digest := func(label, data string) string { return rawjson.Digest(label, []byte(data)) }
	const data = `{"a":"é","b":9007199254740993}`
	if digest("x", data) != digest("x", `{ "b": 9007199254740993, "a": "\u00e9" }`) {
		t.Error("the layout counts")
	}
	if digest("x", data) == digest("x", `{"a":"é","b":9007199254740992}`) || digest("x", data) == digest("y", data) {
		t.Error("a digit or the label does not count")
	}
}

func TestWorkGrowsInStepWithAnObject(t *testing.T) {
	testenv.Linear(t, 500, func(n int) func() {
		data := []byte(`{"list": [` + strings.Repeat(`"a",`, n) + `"a"]`)
		for i := range n {
			data = fmt.Appendf(data, `, "k%d": {"a": %[1]d}`, i)
		}
		data = append(data, '}')
		return func() {
			testenv.OK(t, rawjson.Check(data))
			o, err := rawjson.Members(data)
			testenv.OK(t, err)
			rawjson.QuoteAll(rawjson.Strings(o.Get("list")))
			rawjson.Canonical(o.JSON())
		}
	})
}
