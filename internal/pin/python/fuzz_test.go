package python_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Each way to import a module is seen, whatever the comments and the strings around it hold.
func FuzzImports(f *testing.F) {
	dir := testenv.Folder(f, map[string]string{"shop.py": "", "größe.py": ""})
	statements := []string{
		"import M", "import os, M as m", "if x: import M", "from M import *", "from M import(a)", "from . import M",
		"from .import M", "from.M import a", "from . import (\n a, # see b()\n M,\n)", "import os, \\\r\n M",
		"\fimport M", "x = 1\rimport M",
	}
	for i := range statements {
		f.Add("Usage: from a import (b", uint8(i), "shop", "f()")
		f.Add("", uint8(i), "größe", "")
	}
	f.Fuzz(func(t *testing.T, before string, form uint8, module, after string) {
		if module != "größe" {
			module = "shop"
		}
		inert := func(words string) string {
			inComment := strings.NewReplacer("\n", "\n#", "\r", "\r#").Replace(words)
			return `"""` + strings.ReplaceAll(words, `"`, "") + ` """` + "\n#" + inComment + "\n# C:\\\n"
		}
		text := inert(before) + strings.Replace(statements[int(form)%len(statements)], "M", module, 1) + "\n" + inert(after)
		search := python.Search{Set: new(gather.Set), Path: []string{dir}}
		search.FollowText(dir, text)
		if !slices.ContainsFunc(search.Files, func(path string) bool { return filepath.Base(path) == module+".py" }) {
			t.Errorf("%q imports %q", text, search.Files)
		}
	})
}
