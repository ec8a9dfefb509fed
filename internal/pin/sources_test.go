package pin_test

import (
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestWhichEditsChangeTheSource(t *testing.T) {
	const index = "DIRC\x00\x00\x00\x02 .venv/lib/a.pth "
	for _, c := range []struct {
		path, content string
		changes       bool
	}{
		{"a.py", "2", true}, // of the same size
		{".tools/b.js", "", true},
		{"build/b.js", "", true},
		{"bin/run", "#!/bin/sh\n", true},
		{".venv/lib/a.pth", "", true}, // git tracks it
		{"node_modules/b/b.js", "", false},
		{"README.md", "", false},
		{"notes", "text", false},
	} {
		root := t.TempDir()
		write := func(path, content string) { testenv.WriteText(t, filepath.Join(root, path), content) }
		write("a.py", "1")
		write(".git/index", index)
		store := new(pin.Store)
		sum := store.SourceSum(root)
		write(c.path, c.content)
		if store.SourceIs(root, sum) == c.changes {
			t.Errorf("%+v", c)
		}
	}
}
