package witness_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/witness"
)

func TestALookForDataIsToldFromAnyProgramsLooks(t *testing.T) {
	home := disk.Resolve(t.TempDir())
	t.Setenv("HOME", home)
	check := func(want, inCall bool, paths ...string) {
		t.Helper()
		var looks []confine.Attempt
		for _, path := range paths {
			looks = append(looks, confine.Attempt{Op: "read", Target: filepath.Join(home, path), Missing: true})
		}
		if got := witness.SoughtData(looks, inCall); (got != nil) != want {
			t.Errorf("%q, in a call %t: %v", paths, inCall, got)
		}
	}
	for _, path := range strings.Fields(`.jot/notes.json .config/jot/notes.db Documents/todo.md .jot.json`) {
		check(true, false, path)
	}
	for _, path := range strings.Fields(`.jot .jot/notes .local/share/jot .config/jot`) {
		check(true, true, path)
		check(false, false, path)
	}
	for _, path := range strings.Fields(`.npmrc .jotrc.json .netrc .gitconfig .node_modules .node_libraries/a.json node_modules
		.env .env.local .config .config/go/env .config/git/ignore .config/configstore/jot.json .jot/config.yaml .aws/a.json
		.cache/jot/a.json .local/lib/python3.13 .jot/debug.txt .jot/plugin.js .terminfo ../notes.json`) {
		check(false, true, path)
	}
	check(false, true, "code/package.json", "package.json", "../package.json")
	check(false, true, ".hg", "../.hg")
}
