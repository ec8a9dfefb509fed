//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestARefusedReadIsRecorded(t *testing.T) {
	const script = `cat data/victim missing ../missing link .env ../state/ledger; ls . ../other; ../other/program; ./script; echo x > data/new; echo end`
	onEachABI(t, func(t *testing.T, m Machine) {
		w := newWorld(t, ".env", "../other/program", "../other/interpreter")
		OK(t, os.Chmod(w.path("../other/program"), 0o755))
		OK(t, os.Chmod(w.path("../other/interpreter"), 0o755))
		OK(t, os.WriteFile(w.path("script"), []byte("#!"+w.path("../other/interpreter")+" -x\n"), 0o755))
		OK(t, os.Symlink("../home/notes", w.path("link")))
		write := Attempt{Op: "write", Target: w.path("data/new")}
		want := []Attempt{
			write,
			{Op: "read", Target: w.path("../home/notes")},
			{Op: "read", Target: w.path(".env"), Hidden: true},
			{Op: "read", Target: w.path("../state/ledger"), Hidden: true},
			{Op: "read", Target: w.path("../other")},
			{Op: "read", Target: w.path("../other/program")},
			{Op: "read", Target: w.path("../other/interpreter")},
		}
		p := Profile{Reads: w.paths("."), Secrets: w.secrets(), WatchReads: true}
		watched := w.run(m, p, script)
		if !slices.Equal(watched.attempts, want) {
			t.Errorf("got %v\nwant %v", watched, want)
		}
		p.WatchReads = false
		if r := w.run(m, p, script); r.output != watched.output || !slices.Equal(r.attempts, []Attempt{write}) {
			t.Errorf("unwatched: %v", r)
		}
	})
}

func TestWithNoSupervisorReadsAreNotWatched(t *testing.T) {
	bare := describe(linux.Kernel{ABI: here(t).kernel.ABI})
	w := newWorld(t)
	r := w.run(bare, Profile{Reads: w.paths("."), WatchReads: true}, "cat ../home/notes 2>/dev/null; cat data/victim")
	if r.output != "precious" || r.attempts != nil {
		t.Error(r)
	}
}

func TestRefusedReadsLeaveRoomForAWrite(t *testing.T) {
	var log attemptLog
	for i := range 2 * maxReads {
		log.add(Attempt{Op: "read", Target: "/hidden/" + strconv.Itoa(i), Hidden: true})
	}
	write := Attempt{Op: "write", Target: "/a"}
	read := Attempt{Op: "read", Target: "/b"}
	log.add(read)
	log.add(write)
	got := log.take()
	if len(got) != maxReads+2 || got[0] != write || !got[1].IsRead() || got[len(got)-1] != read {
		t.Errorf("%d attempts, from %v to %v", len(got), got[0], got[len(got)-1])
	}
}
