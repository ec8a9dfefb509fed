package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestStory(t *testing.T) {
	for _, sandbox := range []string{"", "off"} {
		t.Setenv("TOOLGRADE_SANDBOX", sandbox)
		var out strings.Builder
		if err := run(t.Context(), &out); err != nil {
			t.Fatal(err)
		}
		want := `(?s)claims read-only, declared, risk high.*read-only fence.*passed.*trusted read-only.*8 calls.*withheld.*todo-scan.sh changed`
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("with the sandbox %q it printed:\n%s", sandbox, &out)
		}
	}
}
