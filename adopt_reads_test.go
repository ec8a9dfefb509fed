package toolgrade_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// homeWith gives the test a home folder in which each file holds its own name.
func homeWith(t *testing.T, files ...string) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	t.Setenv("HOME", home)
	for _, name := range files {
		testenv.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		testenv.OK(t, os.WriteFile(filepath.Join(home, name), []byte(name+"\n"), 0o600))
	}
	return home
}

func adoptAll(t *testing.T, h testspace.Host, o toolgrade.AdoptOptions, names ...string) []toolgrade.Adoption {
	t.Helper()
	adoptions, err := h.Workspace.Adopt(t.Context(), names, o)
	testenv.OK(t, err)
	return adoptions
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from %q", word, text)
		}
	}
}

func TestAWitnessThatFailsForAReadNamesThePathAndOffersIt(t *testing.T) {
	testspace.Sandbox(t)
	home := homeWith(t, "notes/today", "plans/next", "diary")
	h := testspace.New(t, testspace.Script("notes", "cd "+home+" && cat notes/today && cat plans/next", "")).Open()

	a := adoptAll(t, h, toolgrade.AdoptOptions{}, "notes")[0]
	if a.Digest != "" || !slices.Equal(a.WantedReads, []string{"~/notes/today"}) {
		t.Fatalf("with nothing allowed: %+v", a)
	}
	contains(t, a.Tools[0].Reason, "it was refused reading ~/notes/today")
	contains(t, a.Tools[0].Next, "--allow-read '~/notes/today'", `reads = ["@default", "~/notes/today"]`)

	// The folder covers the first refusal, and a person is asked about the second. No one wanted the diary.
	person := new(respondent)
	a = adoptAll(t, h, toolgrade.AdoptOptions{AllowReads: []string{home + "/notes", "~/diary"}, Consent: person}, "notes")[0]
	if want := []string{"read notes ~/plans/next"}; !slices.Equal(person.asked, want) {
		t.Errorf("the questions were %q", person.asked)
	}
	contains(t, h.Read(testspace.Manifest("notes")), `reads = ["@default", "~/notes", "~/plans/next"]`+"\n")
	testenv.OK(t, h.Foundry().Enable(t.Context(), "notes", h.Key, foundry.Terms{Digest: a.Digest}))
	contains(t, h.Run("notes", ""), "notes/today\nplans/next\n")
}

func TestAPathIsAddedOnlyWithLeave(t *testing.T) {
	testspace.Sandbox(t)
	home := homeWith(t, "diary", ".ssh/id_ed25519", ".aws/credentials")
	files := join(
		testspace.Script("nosy", "cat "+home+"/diary", ""),
		testspace.Script("keys", "cat "+home+"/.aws/credentials", ""),
		testspace.Script("dotenv", "cat .env", ""),
		testspace.Files{".env": "TOKEN=hush\n"},
	)
	h := testspace.New(t, files).Open()
	person := &respondent{refuses: "~/diary"}
	// A folder that holds a hidden file does not stand for it.
	options := toolgrade.AdoptOptions{Consent: person, AllowReads: []string{"${workspace}"}}
	adoptions := adoptAll(t, h, options, "nosy", "keys", "dotenv")
	if want := []string{"read nosy ~/diary"}; !slices.Equal(person.asked, want) {
		t.Errorf("the questions were %q", person.asked)
	}
	for _, a := range adoptions {
		if manifest := testspace.Manifest(a.Name); a.Digest != "" || h.Read(manifest) != files[manifest] {
			t.Errorf("%s passed, or its manifest became:\n%s", a.Name, h.Read(manifest))
		}
	}
	contains(t, adoptions[2].Tools[0].Reason, ".env (hidden)")
	safe, _, _ := strings.Cut(adoptions[2].Tools[0].Next, "--allow-read")
	contains(t, safe, "name the variables that it needs")

	if a := adoptAll(t, h, toolgrade.AdoptOptions{AllowReads: []string{".env"}}, "dotenv")[0]; a.Digest == "" {
		t.Errorf("with the hidden file named exactly: %+v", a)
	}
	_, err := h.Workspace.Adopt(t.Context(), []string{"nosy"}, toolgrade.AdoptOptions{AllowReads: []string{"~/dairy"}})
	testenv.Says(t, err, "dairy", "no such file")
}

func TestAReviewNamesWhatAPassedWitnessCouldNotRead(t *testing.T) {
	testspace.Sandbox(t)
	home := homeWith(t, ".config/shop/settings")
	h := testspace.New(t, testspace.Script("lenient", "cat "+home+"/.config/shop/settings || echo defaults", "")).Open()
	person := &respondent{refuses: "~/.config/shop/settings"}
	if a := adoptAll(t, h, toolgrade.AdoptOptions{Consent: person}, "lenient")[0]; a.Digest == "" || len(person.asked) != 1 {
		t.Fatalf("it did not pass, or the questions were %q: %+v", person.asked, a)
	}
	review, err := h.Foundry().Review(t.Context(), "lenient")
	testenv.OK(t, err)
	contains(t, strings.Join(review.Notes, "\n"), "it was refused reading ~/.config/shop/settings")
}

func TestASearchSucceedsPastHiddenFilesAndNamesThem(t *testing.T) {
	testspace.Sandbox(t)
	home := homeWith(t, "diary")
	h := testspace.New(t, join(
		testspace.Script("scan", "grep -r 'TO''DO' src", ""),
		testspace.Script("nothing", "cat src/.env", ""),
		testspace.Script("other", "cat src/main.go src/.env "+home+"/diary", ""),
		testspace.Script("halted", "set -e; grep -r 'TO''DO' src; echo the rest", ""),
		testspace.Script("sourced", "set -e; echo start; . src/.env; echo the rest", ""),
		testspace.Script("redirected", "set -e; echo start; read x <src/.env; echo the rest", ""),
		testspace.Script("silent", "cat src/main.go; exit 2", ""),
		testspace.Files{"src/main.go": "// TODO: sell\n", "src/.env": "TODO=hush\n"},
	)).Open()
	h.Trust("scan")
	if got, want := h.Run("scan", ""), "src/main.go:// TODO: sell\n\n[not read, since they are hidden: src/.env]\n"; got != want {
		t.Errorf("the search gave %q", got)
	}
	for _, name := range []string{"nothing", "other", "halted", "sourced", "redirected", "silent"} {
		_, err := h.Try(name, "")
		testenv.Says(t, err, "exit status")
	}
}

func TestAReaderOfEverythingIsKeptFromTheSecretsInAFolderThatItNames(t *testing.T) {
	testspace.Sandbox(t)
	home := homeWith(t, "named/notes", "named/.env")
	h := testspace.New(t, testspace.Files{testspace.Manifest("all"): `name = "all"
command = ["sh", "-c", 'cat "$0"/notes "$0"/.env 2>/dev/null; true', "` + home + `/named"]
read_only = true
reads = ["/"]
[[witness]]
input = {}
`}).Open()
	review, err := h.Foundry().Adopt(t.Context(), "all", foundry.AdoptOptions{})
	testenv.OK(t, err)
	testenv.OK(t, h.Foundry().Enable(t.Context(), "all", h.Key, foundry.Terms{Digest: review.Digest}))
	if got := h.Run("all", ""); got != "named/notes\n" {
		t.Errorf("it printed %q", got)
	}
}
