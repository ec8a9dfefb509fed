package launch

import (
	"maps"
	"strings"
	"testing"
)

func FuzzEnvFile(f *testing.F) {
	f.Add("export A = \"x\ny\" # z\nB: `a`\nC='open\n", "a # b\n\"c\"")
	f.Fuzz(func(t *testing.T, text, value string) {
		text = strings.ReplaceAll(text, "\r", "")
		want := parseEnvFile(text)
		for _, end := range []string{"\r", "\r\n"} {
			if got := parseEnvFile(strings.ReplaceAll(text, "\n", end)); !maps.Equal(got, want) {
				t.Errorf("with %q it has %q, and not %q", end, got, want)
			}
		}
		// A value in single quotes is taken as it is, and what follows is read as if it stood alone.
		if _, isSetAgain := want["FIRST"]; isSetAgain || strings.ContainsAny(value, "'\r") || strings.HasSuffix(value, `\`) {
			return
		}
		want["FIRST"] = value
		if got := parseEnvFile("FIRST='" + value + "'\n" + text); !maps.Equal(got, want) {
			t.Errorf("it has %q, and not %q", got, want)
		}
	})
}

// Each value goes where its reference stood, and is not expanded again.
func FuzzReferences(f *testing.F) {
	f.Add("a${A}${env:A}$A${UNSET:-${A}}${1%.c}", "${A}")
	f.Fuzz(func(t *testing.T, written, value string) {
		vars := &Vars{Workspace: "${workspace}", Lent: map[string]string{"A": value}}
		expanded, insertions, err := vars.Insert(written)
		if err != nil {
			return
		}
		restored, done := "", 0
		for _, in := range insertions {
			if got := expanded[in.Start:in.End]; in.Text == "${A}" && got != value {
				t.Errorf("${A} became %q", got)
			}
			restored += expanded[done:in.Start] + in.Text
			done = in.End
		}
		if restored += expanded[done:]; restored != written && !strings.Contains(written, "${workspace:-") {
			t.Errorf("%q became %q, which goes back to %q", written, expanded, restored)
		}
	})
}
