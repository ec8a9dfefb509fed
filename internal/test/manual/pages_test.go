package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

var (
	fenced  = regexp.MustCompile("(?ms)^```(\\w+)( \\S+)?\n(.*?)^```$")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	OK(t, err)
	return string(data)
}

func hasAnchor(page, anchor string) bool {
	asAnchor := strings.NewReplacer(" ", "-", "'", "", ",", "", ".", "", "`", "")
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		if asAnchor.Replace(strings.ToLower(h[1])) == anchor {
			return true
		}
	}
	return false
}

func TestEachLinkLeadsSomewhere(t *testing.T) {
	all := Pages(t)
	for path, page := range all {
		for _, l := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target, anchor := path, l[2]
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(path), l[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", path, l[0], err)
			} else if anchor != "" && !hasAnchor(all[target], anchor) {
				t.Errorf("%s links to %s, which has no such heading", path, l[0])
			}
		}
	}
}

func TestEachBlockOfGoIsRun(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	run := words(read(t, "library_test.go") + read(t, filepath.Join(Root(), "examples", "hello", "main.go")))
	for path, page := range Pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			language, file, code := block[1], block[2], block[3]
			if language == "go" && file == "" && !strings.Contains(run, words(code)) {
				t.Errorf("%s has code that is in neither library_test.go nor examples/hello:\n%s", path, code)
			}
		}
	}
}
