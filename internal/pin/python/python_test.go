package python_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheWordsOfPython(t *testing.T) {
	for command, want := range map[string]python.Arguments{
		"python -X dev -Wignore a.py -m b": {Entry: 4},
		"python -um shop":                  {Module: "shop"},
		"python -cpass":                    {Inline: "pass"},
	} {
		if diff := cmp.Diff(want, python.Parse(strings.Fields(command))); diff != "" {
			t.Errorf("%s:\n%s", command, diff)
		}
	}
}

func TestWhatAScriptImports(t *testing.T) {
	dir := Folder(t, map[string]string{
		"a.py": "", "b.py": "import b", "b.txt": "", "p/__init__.py": "", "p/q.py": "from . import r", "p/r.py": "", "p/s.py": "",
	})
	for _, c := range []struct {
		text, want string
		rooted     bool
	}{
		{"import os, a as x, \\\n b", "a.py b.py", false},
		{"if x: import a # , b", "a.py", false},
		{"from p import (\n q, # s\n)", "p/__init__.py p/q.py p/r.py", false},
		{"importlib.import_module(name)", "", true},
		{"Path(__file__).parent", "", true},
	} {
		search := python.Search{Set: new(gather.Set), Path: []string{dir}}
		search.FollowText(dir, c.text)
		if got := short(dir, search.Files); got != c.want || search.Rooted != c.rooted {
			t.Errorf("%q loads %q, and is rooted: %t", c.text, got, search.Rooted)
		}
	}
}

func TestWhatWouldStandInForAnotherModule(t *testing.T) {
	dir := Folder(t, map[string]string{"json.py": "", "requests/__init__.py": "", "mine.py": ""})
	search := python.Search{Set: new(gather.Set), Path: []string{dir}}
	search.Shadows([]string{"requests"})
	if got := short(dir, search.Files); got != "json.py requests/__init__.py" {
		t.Errorf("it finds %q", got)
	}
}

func TestWhichSourcesHaveBytecode(t *testing.T) {
	dir := Folder(t, map[string]string{"__pycache__/ab.cpython-312.pyc": ""})
	for name, want := range map[string]bool{"ab.py": true, "a.py": false, "ab.txt": false} {
		if python.HasBytecode(filepath.Join(dir, name)) != want {
			t.Errorf("HasBytecode(%s) is not %t", name, want)
		}
	}
}

func short(dir string, paths []string) string {
	var names []string
	for _, path := range paths {
		names = append(names, disk.Short(dir, path))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
