package pin_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/state"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

type files = map[string]string

// request writes a workspace, and puts programs that are never run on PATH.
func request(t *testing.T, command string, content files) (*pin.Store, pin.Request) {
	if runtime.GOOS == "windows" {
		t.Skip("needs executable bits")
	}
	all := files{"work/README": ""}
	for _, program := range strings.Fields("python3 node sh awk cat npm npx uv uvx docker") {
		all["bin/"+program] = program
	}
	for name, text := range content {
		all["work/"+name] = text
	}
	tmp := Folder(t, all)
	t.Setenv("PATH", filepath.Join(tmp, "bin"))
	root := filepath.Join(tmp, "work")
	OK(t, os.Mkdir(filepath.Join(tmp, "state"), 0o700))
	return pin.NewStore(state.At(filepath.Join(tmp, "state"))), pin.Request{Spec: launch.Process{Command: strings.Fields(command)}, Vars: &launch.Vars{Workspace: root}}
}

func adopt(t *testing.T, store *pin.Store, r pin.Request) *pin.Code {
	t.Helper()
	a := store.Adopt(t.Context(), r, func(string) {})
	code, err := a.Find()
	OK(t, err)
	return code
}

// pinned returns the names of the code's files in the workspace.
func pinned(code *pin.Code) string {
	if code.Tree == nil {
		return ""
	}
	var names []string
	for _, f := range code.Tree.Files {
		names = append(names, f.Path)
	}
	return strings.Join(names, " ")
}

func TestAScriptInSharedMemoryIsCode(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "pin")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { OK(t, os.RemoveAll(dir)) })
	t.Setenv("TMPDIR", dir)
	t.Setenv("GOTMPDIR", dir)
	store, r := request(t, "sh a.sh", files{"a.sh": "if"}) // it does not parse, so only the command's words tell
	code, err := store.Scan(r, nil)
	OK(t, err)
	if got := pinned(code); got != "a.sh" {
		t.Errorf("in %s it pins %q", r.Vars.Workspace, got)
	}
}

func TestWhatIsCode(t *testing.T) {
	for _, c := range []struct {
		command string
		files   files
		want    string // the pinned files, and then how they run
	}{
		{"python3 -X dev -u a.py --db shop.db b.py", files{"a.py": "", "b.py": "", "shop.db": ""}, "a.py: copy"},
		{"python3 a.py", files{"a.py": "import os, b as c\nfrom p.q import (\n  r,  # s\n  t)", "b.py": "", "p/__init__.py": "", "p/q/r.py": "from ..u import v", "p/q/s.py": "", "p/u.py": ""}, "a.py b.py p/__init__.py p/q/r.py p/u.py: copy"},
		{"python3 a.py", files{"a.py": "Path(__file__).parent / 'a.db'", "a.db": ""}, "a.py: in place"},
		{"python3 app", files{"app/__main__.py": "import b", "app/b.py": ""}, "app/__main__.py app/b.py: in place"},
		{"node -r ./pre --title x a.mjs data.js", files{"a.mjs": `import x from "./b.js"; import "node:fs"`, "b.ts": "", "pre.js": "", "data.js": ""}, "a.mjs b.ts pre.js: in place"},
		{"node a.js", files{"a.js": `require("./lib"); require("fs")`, "lib/index.js": "", "package.json": "{}"}, "a.js lib/index.js package.json: copy"},
		{"node a.js", files{"a.js": `require("./notes.json")`, "notes.json": ""}, "a.js: in place"},
		{"node a.js", files{"a.js": `require("@s/p/x")`, "node_modules/@s/p/x.js": "", "node_modules/@s/p/kept.db": "", "node_modules/q/y.js": ""}, "a.js node_modules/@s/p/x.js: in place"},
		{"sh -eu a.sh notes.txt", files{"a.sh": "cat b.sh\nif true; then X=1 \"$HERE\"/c.sh; fi # ./b.sh", "b.sh": "", "c.sh": "", "notes.txt": ""}, "a.sh c.sh: in place"},
		{"awk -f program notes.txt", files{"program": "", "notes.txt": ""}, "program: copy"},
		{"npx --no own", files{"package.json": `{"name": "p", "bin": {"own": "cli.js"}}`, "cli.js": "#!/usr/bin/env node"}, "cli.js package.json: in place"},
	} {
		store, r := request(t, c.command, c.files)
		code := adopt(t, store, r)
		if got := pinned(code) + map[bool]string{false: ": copy", true: ": in place"}[code.InPlace]; got != c.want {
			t.Errorf("%s pins %s; want %s", c.command, got, c.want)
		}
		again, err := store.Scan(r, &code.Summary)
		OK(t, err)
		if diff := cmp.Diff(code.Summary, again.Summary); diff != "" {
			t.Errorf("%s is found differently the second time:\n%s", c.command, diff)
		}
	}
}

// A witness that loads more code has all of it hashed again, and that second reading is what gets signed.
func TestOnlyWhatWasWitnessedIsLearned(t *testing.T) {
	for _, edited := range []string{"", "a.py", "plugin.py"} {
		store, r := request(t, "python3 a.py", files{"a.py": "", "plugin.py": "old"})
		root := r.Vars.Workspace
		adoption := store.Adopt(t.Context(), r, func(string) {})
		code, err := adoption.Find()
		OK(t, err)

		trace := pin.NewTrace(root)
		defer trace.Close()
		scratch := t.TempDir()
		_, err = trace.Attach(nil, pin.Place{Workspace: root, Scratch: scratch})
		OK(t, err)
		OK(t, os.WriteFile(filepath.Join(scratch, ".trace", "loaded"), []byte(filepath.Join(root, "plugin.py")), 0o600))
		if edited != "" {
			OK(t, os.WriteFile(filepath.Join(root, edited), []byte("new"), 0o600))
		}

		learned, err := adoption.Learn(code, trace)
		if edited != "" {
			Says(t, err, edited+" changed while it was being witnessed")
			continue
		}
		OK(t, err)
		if !slices.Equal(learned.Loaded, []string{"./plugin.py"}) {
			t.Errorf("it learns %q", learned.Loaded)
		}
	}
}

func TestWhatTheFirstRulesDidToData(t *testing.T) {
	store, r := request(t, "python3 a.py shop.db notes.txt", files{"a.py": "", "shop.db": "", "notes.txt": ""})
	code, err := store.Scan(r, &pin.Summary{})
	OK(t, err)
	Says(t, code.PinsData(), "shop.db")
	copy, err := store.Copy(code)
	OK(t, err)
	args := code.Start(r.Spec.Command, nil, pin.Place{Workspace: r.Vars.Workspace, Copy: copy, Writes: true}).Args
	if want := []string{filepath.Join(copy.Base, "a.py"), "shop.db", "notes.txt"}; !slices.Equal(args[1:], want) {
		t.Errorf("a process that may write is given %q", args[1:])
	}
}

func TestWhereAdoptingAgainEnforcesMore(t *testing.T) {
	for command, says := range map[string]string{
		"sh a.sh": "", "python3 b.py": "", "python3 a.py": "b.py", "python3 -m a": "a.py", "uvx shop": "launcher", "cat notes.txt": "notes.txt",
	} {
		store, r := request(t, command, files{"a.sh": "", "a.py": "import b", "b.py": "", "notes.txt": ""})
		code, err := store.Scan(r, &pin.Summary{})
		OK(t, err)
		if got := store.Stricter(code); !strings.Contains(got, says) || (got == "") != (says == "") {
			t.Errorf("%s: %q", command, got)
		}
	}
}

func TestTheSecondRulesFindNoMoreImportsThanTheyDid(t *testing.T) {
	content := files{"a.py": "import größe", "größe.py": "", "a.js": `import /* b */ "./b.js"`, "b.js": ""}
	for command, byRules := range map[string]map[int]string{
		"python3 a.py": {2: "a.py", 3: "a.py größe.py"},
		"node a.js":    {2: "a.js", 3: "a.js b.js"},
	} {
		store, r := request(t, command, content)
		for rules, want := range byRules {
			code, err := store.Scan(r, &pin.Summary{Rules: rules})
			OK(t, err)
			if got := pinned(code); got != want {
				t.Errorf("by rules %d, %s pins %q", rules, command, got)
			}
		}
	}
}
