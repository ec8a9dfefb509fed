//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func (w *world) secrets() Secrets { return Secrets{Home: w.path("../home"), Workspaces: w.paths(".")} }

// readable returns those of the files that a script can read.
func (w *world) readable(m Machine, p Profile, names ...string) []string {
	w.t.Helper()
	return strings.Fields(w.run(m, p, `for f in `+strings.Join(names, " ")+`; do if { read -r _ < $f; } 2>/dev/null; then echo $f; fi; done`).output)
}

func TestHiddenFilesCannotBeRead(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	hidden := []string{
		"private/a", "src/key.pem", ".env", ".env.local", "apps/web/.env", "a/b/c/.env", ".mcp.json", "../home/.ssh/id", "../home/.config/gh/hosts.yml",
		"../home/.claude.json.backup", "../home/dotfiles/netrc", "../state/ledger",
	}
	open := []string{"src/main.go", ".env.example", "apps/web/app.js", "../home/notes", "../home/.config/git/config", "../home/dotfiles/vimrc"}
	all := slices.Concat(hidden, open, []string{"link", "../home/.netrc"})
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := newWorld(t, slices.Concat(hidden, open)...)
		OK(t, os.Symlink(".env", w.path("link")))
		OK(t, os.Symlink("dotfiles/netrc", w.path("../home/.netrc")))
		for _, reads := range [][]string{nil, {w.root}} {
			p := Profile{Reads: reads, Hide: w.paths("private", "src/key.pem"), Secrets: w.secrets()}
			if got := w.readable(m, p, all...); !slices.Equal(got, open) {
				t.Errorf("with reads %q it read %q", reads, got)
			}
			if r := w.run(m, p, `ln .env "$TMPDIR/l"; cat "$TMPDIR/l" /proc/self/cwd/.env`); strings.Contains(r.output, "precious") {
				t.Error(r)
			}
		}
		if got := w.readable(m, Profile{}, all...); len(got) != len(all)-1 {
			t.Errorf("the control, which hides only the state folder, read %q", got)
		}
	})
}

func TestLiftLetsThroughOnlyWhatItNames(t *testing.T) {
	names := []string{".env", "private/a", "private/.env", "../home/.ssh/id", "../home/.ssh/known_hosts", "../state/ledger", "../state/code/main", "code/.env"}
	m, w := here(t), newWorld(t, names...)
	OK(t, os.Symlink("../home/.ssh", w.path("docs")))
	for lift, want := range map[string]string{
		".env": ".env", "private": "private/a", "../home/.ssh/known_hosts": "../home/.ssh/known_hosts",
		".": "", "docs": "", "../state": "", "../state/ledger": "",
	} {
		p := Profile{Hide: w.paths("private"), Secrets: w.secrets(), Lift: w.paths(lift), Code: w.paths("../state/code", "code")}
		got := w.readable(m, p, names...)
		if !slices.Equal(got, strings.Fields(want+" ../state/code/main")) {
			t.Errorf("lifting %s, it read %q", lift, got)
		}
	}
}

func TestARunningProcessIsStaleWhenWhatItMayReadChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	notInGuest(t)
	m := here(t)
	for _, c := range []struct {
		change, file    string
		stale, readable bool
	}{
		{"echo x >> notes", "notes", false, true},
		{"echo x > data/new", "data/new", false, true},
		{"echo x > gone; rm gone", "notes", false, true},
		{"echo x > .env", ".env", false, false}, // it was never granted
		{"mkdir ../home/.ssh; echo x > ../home/.ssh/id", "../home/.ssh/id", false, false},
		{"echo x > ../unrelated", "../unrelated", false, true},
		{"echo x > new", "new", true, true},
		{"echo x > new; mv new notes", "notes", true, true},
		{"echo x > data/.env.prod", "data/.env.prod", true, false},
		{"mv notes .env", ".env", true, false},
	} {
		w := newWorld(t, "notes", ".env.local") // with a secret in it, the root is split
		p := Profile{Secrets: w.secrets()}
		s, _, wait := w.start(m, p, "until [ -e data/end ]; do sleep 0.05; done")
		w.settle(p)
		if s.Stale() {
			t.Fatal("it is stale at its start")
		}
		OK(t, w.control(c.change).err)
		if s.Stale() != c.stale {
			t.Errorf("%s: stale is not %t", c.change, c.stale)
		}
		w.write("data/end")
		wait()
		if got := w.readable(m, p, c.file); (len(got) == 1) != c.readable {
			t.Errorf("%s: the next process read %q", c.change, got)
		}
	}
}

func TestAWriterChangesWhatItsWritesName(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	const script = `set -e; cd out; mkdir -p a/b; echo xyz > a/f; mv a/f a/b/g; chmod 751 a/b/g; $CALL truncate a/b/g; touch -d 2000-01-02 a/b/g
		rm old; echo x > "$TMPDIR/t"; mv "$TMPDIR/t" t; ln -s t l; chmod 700 .; echo x >> ../one.txt; chmod 600 ../one.txt; echo x > ~/.cache/shop/c; cat l`
	onEachABI(t, func(t *testing.T, m Machine) {
		w := newWorld(t, "out/old", "one.txt")
		r := w.run(m, Profile{Reads: []string{filepath.Dir(must(os.Executable()))}, Writes: w.paths("out", "one.txt", "../home/.cache/shop")}, script)
		if r.err != nil || r.output != "x" || r.attempts != nil {
			t.Fatal(r)
		}
		info, err := os.Stat(w.path("out/a/b/g"))
		OK(t, err)
		if got := fmt.Sprint(info.Mode(), info.Size(), info.ModTime().Year()); got != "-rwxr-x--x 1 2000" {
			t.Error(got)
		}
	})
}

// The supervisor changes a file for a writer, so a link that is swapped in meanwhile must not lead it outside.
func TestAWriterCannotRaceTheSupervisor(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	notInGuest(t)
	k := here(t).kernel
	k.ABI = 2
	w := newWorld(t, "out/real/victim")
	OK(t, os.Symlink("../data", w.path("out/link")))
	before := must(os.Stat(w.path("data/victim")))
	_, _, wait := w.start(describe(k), Profile{Writes: w.paths("out")}, "$CALL repeat out/real/victim")
	stop := keepSwapping(w.path("out/real"), w.path("out/link"))
	r := wait()
	OK(t, stop())
	after := must(os.Stat(w.path("data/victim")))
	if r.err != nil || after.Mode() != before.Mode() || after.Size() != before.Size() {
		t.Errorf("%v; the file outside has mode %v and %d bytes", r, after.Mode(), after.Size())
	}
}

func TestWritesThatAreRefused(t *testing.T) {
	m, w := here(t), newWorld(t, "via/kept", "far/kept")
	OK(t, os.Symlink("../home", w.path("link")))
	OK(t, os.Symlink("../far/hop", w.path("via/state")))
	OK(t, os.Symlink("../../state", w.path("far/hop")))
	for name, says := range map[string]string{
		"..": "state folder", "../state": "state folder", "../state/new": "state folder", "via": "state folder", "far": "state folder",
		"link": "symbolic link", "link/sub": "symbolic link", "memory.json": "does not exist",
	} {
		before := w.state()
		cmd, _ := w.command(":")
		_, err := w.starter.startOn(m, cmd, Profile{State: w.path("via/state"), Writes: w.paths(name)})
		Says(t, err, says)
		if w.state() != before {
			t.Errorf("refusing %s changed something", name)
		}
	}
}

func TestExposedNamesTheHiddenFilesThatAWriterReaches(t *testing.T) {
	w := newWorld(t, ".env", "src/.env", "../home/.aws/cache/x", "../home/.ssh/id")
	got, err := Profile{Secrets: w.secrets(), Writes: w.paths("src", "../home/.aws/cache")}.Exposed()
	if err != nil || !slices.Equal(got, w.paths("../home/.aws", "src/.env")) {
		t.Error(got, err)
	}
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	m := here(t)
	how, _, err := m.Limits()
	OK(t, err)
	byCgroup := strings.Contains(how, "by a cgroup")
	if inGuest && !byCgroup {
		t.Fatalf("a guest delegates a cgroup, but limits are held %s", how)
	}
	for _, c := range []struct {
		limits       Limits
		within, over string
		seen         bool
	}{
		{Limits{MemoryMB: 256}, "$CALL allocate 10", "$CALL allocate 270", byCgroup},
		{Limits{Processes: 30}, "sleep 0 & wait", "for i in $(seq 100); do sleep 600 & done", byCgroup},
		{Limits{ScratchMB: 1}, `head -c 1000 /dev/zero > "$TMPDIR/f"`, `head -c 2000000 /dev/zero > "$TMPDIR/f"`, true},
		{Limits{ScratchMB: 1}, ":", `for f in a b c; do head -c 600000 /dev/zero > "$TMPDIR/$f"; done; sleep 600`, true},
	} {
		if c.limits.Processes > 0 && !byCgroup && os.Getuid() == 0 {
			continue // as doctor says; TestAsAnUnprivilegedUser runs this case
		}
		w := newWorld(t)
		if r := w.run(m, Profile{Limits: c.limits}, c.within); r.err != nil || r.attempts != nil {
			t.Errorf("%s: %v", c.within, r)
		}
		if r := w.run(m, Profile{Limits: c.limits}, c.over); r.err == nil || r.attempted("exceed") != c.seen {
			t.Errorf("%s: %v", c.over, r)
		}
		if r := w.run(m, Profile{}, strings.TrimSuffix(c.over, "; sleep 600")); r.err != nil {
			t.Errorf("the control of %s: %v", c.over, r)
		}
	}
	if parent, found := strings.CutPrefix(how, "by a cgroup under "); found {
		if left, _ := filepath.Glob(fmt.Sprintf("%s/toolgrade-%d-*", parent, os.Getpid())); left != nil {
			t.Errorf("left: %q", left)
		}
	}
}
