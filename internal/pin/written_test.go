package pin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/pin"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// fresh scans until the stamps have settled, which those of a folder that was just made have not.
func fresh(t *testing.T, store *pin.Store, r pin.Request) (code *pin.Code) {
	t.Helper()
	Eventually(t, "fresh code", func() bool {
		var err error
		code, err = store.Scan(r, nil)
		OK(t, err)
		return code.Fresh()
	})
	return code
}

func TestAToolThatWasNeverAdoptedStartsAsItIsWritten(t *testing.T) {
	store, r := request(t, "", files{
		"a.py": "import b", "b.py": "", "__pycache__/b.cpython-312.pyc": "", "shop.db": "",
		"a.js": `require("p")`, "node_modules/p/x.js": "", "node_modules/q/y.js": "",
		"package.json": `{"name": "p", "bin": {"own": "cli.js"}}`, "cli.js": "#!/usr/bin/env node",
		"svc/pyproject.toml": "", "svc/main.py": "", "svc/.venv/bin/python": "",
	})
	for _, c := range []struct {
		command   string
		files     []string
		pinned    string
		asWritten bool
	}{
		{command: "python3 a.py shop.db", pinned: "a.py b.py"},
		{command: "python3 -m a", pinned: "a.py b.py"},
		{command: "python3 -m a shop.db", files: []string{"b.py"}, pinned: "a.py b.py"},
		{command: "node a.js", pinned: "a.js node_modules/p/x.js package.json"},
		{command: "node node_modules/p/x.js", pinned: "node_modules/p/x.js"},
		{command: "npx own", pinned: "cli.js package.json"},
		{command: "uv --directory svc run main.py", pinned: "svc/.venv/bin/python svc/main.py svc/pyproject.toml"},
		{command: "npx -y shop a.js shop.db", pinned: "a.js", asWritten: true},
		{command: "uvx shop", files: []string{"b.py"}, pinned: "b.py", asWritten: true},
		{command: "npm start", asWritten: true},
		{command: "docker run shop", asWritten: true},
		{command: "python3 missing.py", asWritten: true},
	} {
		t.Run(c.command, func(t *testing.T) {
			r.Spec.Command = strings.Fields(c.command)
			r.Spec.Files = c.files
			code := fresh(t, store, r)
			if got := pinned(code); got != c.pinned || code.Rules != 3 || code.AsWritten != c.asWritten {
				t.Errorf("it pins %q, with the summary %+v", got, code.Summary)
			}
			if code.Summary.Outside[r.Spec.Command[0]] == "" {
				t.Error("the program is not hashed")
			}

			// The first rules start every command as it is written.
			former, err := store.ScanFormer(r)
			OK(t, err)
			if former.Rules != 0 {
				t.Fatalf("the former summary is %+v", former.Summary)
			}
			at := pin.Place{Workspace: r.Vars.Workspace, Scratch: "scratch"}
			if diff := cmp.Diff(former.Start(r.Spec.Command, nil, at), code.Start(r.Spec.Command, nil, at)); diff != "" {
				t.Errorf("it starts differently:\n%s", diff)
			}
			reads := func(c *pin.Code) []string {
				return slices.Compact(slices.Sorted(slices.Values(append(c.Libraries(), c.Readable(false)...))))
			}
			if diff := cmp.Diff(reads(former), reads(code)); diff != "" {
				t.Errorf("it may read other files:\n%s", diff)
			}
		})
	}
}

func TestCodeThatWasNotFoundIsStaleOnceItCanBe(t *testing.T) {
	store, r := request(t, "npx shop", files{"package.json": "{}"})
	code := fresh(t, store, r)
	bin := filepath.Join(r.Vars.Workspace, "node_modules", ".bin")
	OK(t, os.MkdirAll(bin, 0o755))
	OK(t, os.WriteFile(filepath.Join(bin, "shop"), nil, 0o755))
	if code.Fresh() {
		t.Error("it is fresh, though the project now has the program")
	}
}

func TestCodeThatCanNoLongerBeFoundIsNotWhatWasSigned(t *testing.T) {
	store, r := request(t, "./a.sh", files{"a.sh": "#!/bin/sh\nexec ./b.sh"})
	r.Server = true
	signed := adopt(t, store, r).Summary
	OK(t, os.WriteFile(filepath.Join(r.Vars.Workspace, "b.sh"), []byte("#!/bin/sh\nexec npx shop"), 0o755))
	code, err := store.Scan(r, &signed)
	OK(t, err)
	Says(t, code.Unpinned, "npx")
	if code.Rules != 3 || cmp.Equal(signed, code.Summary) {
		t.Errorf("its summary is %+v", code.Summary)
	}
}
