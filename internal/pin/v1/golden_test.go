package v1_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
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

// machine writes a workspace, a state folder and what is installed beside them. Each file holds its own name.
func machine(t *testing.T) string {
	if runtime.GOOS == "windows" {
		t.Skip("needs executable bits")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	write := func(mode os.FileMode, names string) {
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(top, name)
			OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
			OK(t, os.WriteFile(path, []byte(name), mode))
		}
	}
	write(0o755, "bin/python3.12 bin/node bin/npx other/node work/run.sh work/node_modules/a/cli.js")
	write(0o644, `work/main.py work/shop.db work/lib/util.py work/lib/log.jsonl work/lib/__pycache__/util.pyc
		work/node_modules/b/index.js shared/settings.ini shared/notes.txt shared/__pycache__/x.pyc
		app/node_modules/a/cli.js app/node_modules/b/index.js
		lib/node_modules/@shop/tools/cli.js lib/node_modules/@shop/tools/more.js lib/node_modules/@shop/other/cli.js
		lib/node_modules/plain/bin/cli.js lib/node_modules/plain/more.js
		state/code/installed/node_modules/shop/cli.js state/code/installed/node_modules/shop/__pycache__/x.pyc`)
	OK(t, os.Symlink("python3.12", filepath.Join(top, "bin/python3")))
	OK(t, os.Symlink("../main.py", filepath.Join(top, "work/lib/inside")))
	OK(t, os.Symlink("../../shared/notes.txt", filepath.Join(top, "work/lib/borrowed")))
	OK(t, os.Symlink("gone", filepath.Join(top, "work/lib/dangling")))
	t.Setenv("PATH", filepath.Join(top, "bin"))
	for _, assignment := range os.Environ() { // a launcher is started with the host's settings
		name, _, _ := strings.Cut(assignment, "=")
		if family, _, _ := strings.Cut(strings.ToUpper(name), "_"); slices.Contains(strings.Fields("NPM UV PIP XDG YARN BUN PNPM"), family) {
			t.Setenv(name, "")
			OK(t, os.Unsetenv(name))
		}
	}
	return top
}

// Signatures rest on these summaries. If this test fails, mend the code: never the file that it compares with.
func TestTheSumsNeverChange(t *testing.T) {
	top := machine(t)
	folder := state.At(filepath.Join(top, "state"))
	for _, key := range []string{"project\x00shop@1\x00", "project\x00shop@1\x00tools"} {
		const record = `{"version": 1, "package": {"name": "shop", "version": "1.0.0", "bin": "node_modules/shop/cli.js", "tree": "installed"}}`
		name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(key)))
		OK(t, os.MkdirAll(folder.Installs("npm"), 0o700))
		OK(t, os.WriteFile(filepath.Join(folder.Installs("npm"), name), []byte(record), 0o600))
	}
	store := pin.NewStore(folder)

	var got strings.Builder
	for _, c := range []struct {
		command string
		more    launch.Process
	}{
		{command: "./run.sh"},
		{command: "./run.sh missing.txt lib /dev/null"},
		{command: "python3 main.py --db=shop.db"},
		{command: "python3 -m main"},
		{command: "python3 ${workspace}/main.py ../shared/settings.ini"},
		{command: "python3 util.py", more: launch.Process{Cwd: "lib"}},
		{command: "python3 main.py shop.db", more: launch.Process{Files: []string{"lib"}}},
		{command: "python3 main.py", more: launch.Process{Files: []string{}}},
		{command: "./run.sh", more: launch.Process{Files: []string{"../shared"}}},
		{command: "node main.py", more: launch.Process{Env: map[string]string{"PATH": "relative:${workspace}/../other"}}},
		{command: "node_modules/a/cli.js"},
		{command: "node ../app/node_modules/a/cli.js"},
		{command: "node ../lib/node_modules/@shop/tools/cli.js"},
		{command: "node ../lib/node_modules/plain/bin/cli.js"},
		{command: "npx -y shop@1 shop.db"},
		{command: "npx -q --package=shop@1 tools", more: launch.Process{Files: []string{"main.py"}}},
		{command: "npx -p shop@1 -- tools"},
		{command: "npx --offline shop@1"},
		{command: "npx -y shop@2 shop.db"},
	} {
		spec := c.more
		spec.Command = strings.Fields(c.command)
		signed := &pin.Summary{}
		if spec.Command[0] == "npx" {
			signed.Package = &pin.Package{}
		}
		vars := &launch.Vars{Workspace: filepath.Join(top, "work")}
		code, err := store.Scan(pin.Request{Project: "project", Spec: spec, Vars: vars}, signed)
		OK(t, err)
		summary, err := json.Marshal(code.Summary)
		OK(t, err)
		start := code.Start(spec.Command, nil, pin.Place{Workspace: vars.Workspace, Scratch: "scratch"})
		fmt.Fprintf(&got, "%s\n\t%s\n\tstarts %v\n\treads %v\n", c.command, summary, start,
			append(code.Libraries(), code.Readable(false)...))
	}

	want, err := os.ReadFile("testdata/sums.golden")
	OK(t, err)
	if diff := cmp.Diff(string(want), strings.ReplaceAll(got.String(), top, "")); diff != "" {
		t.Error(diff)
	}
}
