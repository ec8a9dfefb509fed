package gather_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/gather"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestWhatAFileIs(t *testing.T) {
	for _, c := range []struct {
		name, text, interpreter string
		isCode                  bool
	}{
		{"notes.txt", "words", "", false},
		{"MAIN.PY", "", "", true},
		{"libshop.so.1", "", "", true},
		{"binary", "\x7fELF", "", true},
		{"script", "#!/bin/sh -e\r\n", "/bin/sh", true},
		{"script", "#!/usr/bin/env -S A=1 node --flag\n", "node", true},
	} {
		path := filepath.Join(Folder(t, map[string]string{c.name: c.text}), c.name)
		if gather.IsCode(path) != c.isCode || gather.Shebang(path) != c.interpreter {
			t.Errorf("%s with %q is code: %t, run by %q", c.name, c.text, gather.IsCode(path), gather.Shebang(path))
		}
	}
}

func TestAFileThatAppearsNearerSpoilsASearch(t *testing.T) {
	dir := Folder(t, map[string]string{"package.json": "", "sub/a.js": ""})
	var set gather.Set
	if got := set.Upward(filepath.Join(dir, "sub"), "package.json"); got != filepath.Join(dir, "package.json") {
		t.Fatalf("it finds %q", got)
	}
	nearer := filepath.Join(dir, "sub", "package.json")
	if !set.Seen[nearer].Holds(nearer) {
		t.Fatal("the absence is not remembered")
	}
	OK(t, os.WriteFile(nearer, nil, 0o600))
	set.See(nearer)
	if set.Seen[nearer].Holds(nearer) {
		t.Error("the look still holds")
	}
}

func TestAFileIsAddedOnceByItsRealPath(t *testing.T) {
	dir := Folder(t, map[string]string{"a.js": ""})
	if err := os.Symlink("a.js", filepath.Join(dir, "link.js")); err != nil {
		t.Skip(err)
	}
	var set gather.Set
	if _, isNew := set.AddFile(filepath.Join(dir, "a.js")); !isNew || set.Rooted {
		t.Errorf("the file is new: %t, and rooted: %t", isNew, set.Rooted)
	}
	if _, isNew := set.AddFile(filepath.Join(dir, "link.js")); isNew || !set.Rooted {
		t.Errorf("the link is new: %t, and rooted: %t", isNew, set.Rooted)
	}
}
