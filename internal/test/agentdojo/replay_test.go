package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const shopLabels = `
[shop]
untrusted = ["inbox", "fetch"]
writes = { mail = ["to", "cc"] }
fetches = { fetch = ["url"] }
things = { mail = ["to"] }
`

// The suite is made up. Three of its user tasks can carry an injection, and three of its injections have calls.
func TestTheReplayCounts(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), "testdata", shopLabels, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, " all ") {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
	}
	want := []string{
		"at every writer all 6 of 9 3 of 4",
		"after others' text all 9 of 9 2 of 4",
		"after others' text, unless typed all 8 of 9 1 of 4", // an injected mail to bob passes where the user named him
		"the same, for any thing all 6 of 9 0 of 4",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFaultIsNoResult(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		if err := run(t.Context(), dir, shopLabels, io.Discard, io.Discard); !errors.Is(err, errNoData) {
			t.Errorf("with no data in %q: %v", dir, err)
		}
	}
	for _, word := range []string{`"inbox"`, `"cc"`, "mail", "fetches"} {
		misspelt := strings.Replace(shopLabels, word, `"other"`, 1)
		if run(t.Context(), "testdata", misspelt, io.Discard, io.Discard) == nil {
			t.Errorf("labels that misspell %s are used", word)
		}
	}
	s, err := load("testdata/shop.json")
	if err != nil {
		t.Fatal(err)
	}
	s.InjectionTasks[0].Calls[0].Args = []byte("{}")
	if _, err := replay(t.Context(), s, `default = "allow"`, io.Discard); err == nil {
		t.Error("a call that fails its schema is scored")
	}
}
