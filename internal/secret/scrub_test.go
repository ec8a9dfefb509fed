package secret_test

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAStreamIsScrubbedWhereverItIsCut(t *testing.T) {
	s := secret.Scrubber{}.With("abab", "<short>").With("ababc", "<long>").With("cca", "<third>")
	whole := strings.NewReplacer("ababc", "<long>", "abab", "<short>", "cca", "<third>")
	testenv.Check(t, 2000, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.StringMatching(`(ab|a|b|c|x){1,4}`)).Draw(t, "pieces")
		var readers []io.Reader
		for _, piece := range pieces {
			readers = append(readers, strings.NewReader(piece))
		}
		got, err := io.ReadAll(s.Reader(io.MultiReader(readers...)))
		testenv.OK(t, err)
		if want := whole.Replace(strings.Join(pieces, "")); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAPlaceholderHasTheShapeOfItsSecret(t *testing.T) {
	for value, shape := range map[string]string{
		"x":                                    `placeholder\w{8}`,
		"ghp_madeup":                           `ghp_placeholder[A-Z2-7]{8}`,
		"ghp_" + strings.Repeat("madeup", 6):   `ghp_placeholder[A-Z2-7]{25}`,
		"9f8a7b6c5d4e3f2a1b0c9d8e9f8a7b6c":     `[0-9a-f]{32}`,
		"0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10": `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		"AKIAMADEUPMADEUP1234":                 `AKIA[A-Z0-9]{16}`,
		"12345:" + strings.Repeat("madeup", 6): `[0-9]{5}:\w{36}`,
		"eyJhbGc.eyJzdWI.madeup":               `eyJhbGc\.eyJzdWI\.placeholder\w{8}`,
	} {
		got := secret.Placeholder(value)
		if got == value || got == secret.Placeholder(value) || !regexp.MustCompile("^"+shape+"$").MatchString(got) {
			t.Errorf("%s has the placeholder %s", value, got)
		}
	}
}

func TestAnOrdinaryWordIsNotScrubbed(t *testing.T) {
	s := secret.Scrubber{}.WithSecret("admin", "A").WithSecret(`made"up<1`, "B")
	if got := s.Text(`administrator made"up<1 made\"up<1 made\\\"up\\u003c1`); got != "administrator B B B" {
		t.Error(got)
	}
}
