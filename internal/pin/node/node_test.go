package node_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTheWordsOfNode(t *testing.T) {
	for command, want := range map[string]node.Arguments{
		"node --title x -r a --import=b main.js more.js": {Entry: 6, Preload: []string{"a", "b"}},
		"node -e 1 main.js": {Inline: "1"},
		"node --version":    {},
	} {
		if diff := cmp.Diff(want, node.Parse(strings.Fields(command))); diff != "" {
			t.Errorf("%s:\n%s", command, diff)
		}
	}
}

func TestWhatAScriptLoads(t *testing.T) {
	dir := Folder(t, map[string]string{
		"package.json":                   "{}",
		"typed.ts":                       "",
		"notes.json":                     "",
		"lib/package.json":               `{"main": "start"}`,
		"lib/start.js":                   "",
		"node_modules/@s/a/package.json": `{"dependencies": {"b": "1"}, "peerDependencies": {"c": "1"}}`,
		"node_modules/@s/a/node_modules/b/package.json": `{"dependencies": {"@s/a": "1"}}`,
		"node_modules/b/package.json":                   "{}",
		"node_modules/c/package.json":                   "{}",
	})
	for _, c := range []struct {
		text, want string
		rooted     bool
	}{
		{`require("fs"); import "node:test"`, "", false},
		{`import x from "./typed.js"`, "package.json typed.ts", false},
		{`require("./lib")`, "lib/package.json lib/start.js", false},
		{`require("./notes.json")`, "", true},
		{`require(name)`, "", true},
		{`import("fs" + name)`, "", true},
		{`__dirname`, "", true},
		{`require("@s/a/deep")`, "node_modules/@s/a node_modules/@s/a/node_modules/b node_modules/c", true},
	} {
		var set gather.Set
		node.FollowText(&set, dir, c.text)
		if got := short(dir, append(set.Files, set.Packages...)); got != c.want || set.Rooted != c.rooted {
			t.Errorf("%s loads %q, and is rooted: %t", c.text, got, set.Rooted)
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
