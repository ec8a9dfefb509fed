package node_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Each way to import a file is seen, whatever the lines around it hold.
func FuzzImports(f *testing.F) {
	dir := testenv.Folder(f, map[string]string{"a.js": ""})
	statements := []string{
		`require("./a")`, `const a = require ( './a.js' )`, `import "./a.js"`, `import{a}from"./a.js"`,
		"import {\r\n a,\r\n} from\r\n './a.js'", `export * from "./a.js"`, `await import("./a.js")`,
		"require(`./a`)", `import(/* lazy */ "./a.js")`, "require( // why\n'./a')", `import a from /* b */ "./a.js"`,
	}
	for i := range statements {
		f.Add(`const s = "from '" // import "`, uint8(i), `require("../")`)
	}
	f.Fuzz(func(t *testing.T, before string, form uint8, after string) {
		text := before + ";\n" + statements[int(form)%len(statements)] + ";\n" + after
		var set gather.Set
		node.FollowText(&set, dir, text)
		if !slices.ContainsFunc(set.Files, func(path string) bool { return filepath.Base(path) == "a.js" }) {
			t.Errorf("%q loads %q", text, set.Files)
		}
	})
}
