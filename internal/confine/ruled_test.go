//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// ruled returns a profile that reads the workspace, less some globs.
func (w *world) ruled(globs ...string) Profile {
	var patterns []unread.Pattern
	for _, glob := range globs {
		patterns = append(patterns, unread.Pattern{Dir: w.path("."), Glob: glob, Except: []string{"**/ok.dump"}})
	}
	return Profile{Reads: w.paths("."), Secrets: w.secrets(), Unread: func() []unread.Pattern { return patterns }}
}

func (w *world) expectReadable(p Profile, hidden, open []string) {
	w.t.Helper()
	if got := w.readable(here(w.t), p, slices.Concat(hidden, open)...); !slices.Equal(got, open) {
		w.t.Errorf("it read %q,\nand not %q", got, open)
	}
}

func TestWhatARuleNamesIsHidden(t *testing.T) {
	hidden := []string{"DB.DUMP", "node_modules/x/a.dump", ".git/a.dump", "a/vault/ok.dump", "../out/a.dump", "target", "inside", "lifted/a.dump"}
	open := []string{"a/ok.dump", "a/b", "../out/b", "../other/a.dump"}
	w := newWorld(t, slices.Concat(hidden, open)...)
	for link, target := range map[string]string{
		"away": "../out", "a/loop": "..", "link.dump": "target", "a/vault/link": "../../inside", "a/up.dump": "..", "null.dump": "/dev/null",
	} {
		OK(t, os.Symlink(target, w.path(link)))
	}
	p := w.ruled("**/*.dump", "**/vault")
	p.Reads = w.paths(".", "../out", "../other")
	p.Lift = w.paths("DB.DUMP", "a/vault/ok.dump", "lifted")
	w.expectReadable(p, hidden, open)
}

func TestALaterFileThatARuleNamesIsHidden(t *testing.T) {
	w := newWorld(t, "node_modules/x/old") // where no search for secrets looks
	p := w.ruled("**/*.dump")
	p.State = w.path("../state")
	now := func() *view { return must(w.starter.views.get(p)) }
	Eventually(t, "a view that holds", func() bool { return now().current() })
	w.write("node_modules/x/later.dump")
	if len(now().over(w.path("node_modules/x/later.dump"))) == 0 {
		t.Error("it is not hidden")
	}
}

func TestAProgramReadsItsOwnCodeWhateverTheRules(t *testing.T) {
	own := []string{"node_modules/x/dist/a.js", "../state/code/dist/main.js", "../state/code/dist/b.js"}
	hidden := []string{"dist/main.js", "other/node_modules/x/dist/a.js", "../state/code/a.dump"}
	w := newWorld(t, slices.Concat(own, hidden, []string{"a.dump"})...)
	p := w.ruled("**/dist", "*.dump")
	p.Code = w.paths("node_modules", "../state/code", "../state/code/dist/main.js")
	p.Copies = []Copy{{Path: w.path("../state/code"), Of: w.path(".")}}
	p.Lift = w.paths("a.dump")
	w.expectReadable(p, hidden, own)
}

func TestGitWorksWhereARuleNamesItsConfig(t *testing.T) {
	notInGuest(t)
	w := newWorld(t)
	w.git("git init -q; git config a.b swordfish")
	r := w.run(here(t), w.ruled("**/config"), "GIT_CONFIG_GLOBAL=/dev/null git status --short && cat .git/config")
	if r.err != nil || strings.Contains(r.output, "swordfish") {
		t.Error(r)
	}
}

func TestARuleReachesAFolderThatCannotBeListed(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root lists every folder")
	}
	w := newWorld(t, "shut/a.dump", "shut/b")
	OK(t, os.Chmod(w.path("shut"), 0o111))
	defer func() { OK(t, os.Chmod(w.path("shut"), 0o755)) }()
	w.expectReadable(w.ruled("**/*.dump"), []string{"shut/a.dump"}, []string{"data/victim"})
	w.expectReadable(w.ruled("shut/a.dump"), []string{"shut/a.dump"}, []string{"data/victim"})
}

func TestOnlyARuleThatHidesSomethingMakesAReaderStale(t *testing.T) {
	notInGuest(t)
	w := newWorld(t, "a/b/old.dump")
	now := w.ruled()
	p := now
	p.Unread = func() []unread.Pattern { return now.Unread() }
	s, _, wait := w.start(here(t), p, "until [ -e data/end ]; do sleep 0.01; done")
	expect := func(when string, stale bool) {
		if s.Stale() != stale {
			t.Errorf("%s, stale is not %t", when, stale)
		}
	}
	now = w.ruled("**/*.bak")
	expect("with a rule that names nothing", false)
	now = w.ruled("**/*.dump")
	expect("with a rule that names a file", true)
	now = w.ruled("**/*.bak")
	expect("with that rule gone", false)
	w.write("a/b/new.bak")
	expect("with a file that a rule names", true)
	w.write("data/end")
	wait()
}

func TestARuleHoldsOverAnyNumberOfFiles(t *testing.T) {
	notInGuest(t)
	if testing.Short() {
		t.Skip("makes 210,000 names")
	}
	w := newWorld(t, "z/node_modules/last.dump")
	for folder := range 210 {
		first := fmt.Sprintf("a/%d/first", folder)
		w.write(first)
		for i := range 1000 {
			OK(t, os.Link(w.path(first), w.path(fmt.Sprint(first, i))))
		}
	}
	w.expectReadable(w.ruled("**/*.dump"), []string{"z/node_modules/last.dump"}, []string{"a/0/first"})
}
