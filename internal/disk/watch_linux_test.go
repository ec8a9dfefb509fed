package disk

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// sighted makes above/code/sub with files in it, and a link there to the file outside/target.
func sighted(t *testing.T) *Sightings {
	memory, err := os.MkdirTemp("/dev/shm", "watch") // the temporary folder may be on an overlay
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { os.RemoveAll(memory) })
	t.Chdir(memory)
	testenv.OK(t, os.MkdirAll("above/code/sub", 0o755))
	testenv.OK(t, os.Mkdir("outside", 0o755))
	testenv.OK(t, os.WriteFile("outside/target", []byte("old"), 0o644))
	testenv.OK(t, os.Symlink(filepath.Join(memory, "outside/target"), "above/code/sub/link"))
	for i := range minWatched {
		testenv.OK(t, os.WriteFile(fmt.Sprint("above/code/sub/", i), []byte("old"), 0o644))
	}
	testenv.OK(t, os.Link("above/code/sub/1", "outside/twin"))
	var all []Sighting
	testenv.OK(t, filepath.WalkDir(filepath.Join(memory, "above/code"), func(path string, _ fs.DirEntry, err error) error {
		all = append(all, Sighting{path, SettledStampOf(path)})
		return err
	}))
	return NewSightings(all)
}

// watched is sighted, once only the root and the link need a stat.
func watched(t *testing.T) *Sightings {
	s := sighted(t)
	awaitWatch(t, s)
	return s
}

func awaitWatch(t *testing.T, s *Sightings) {
	for range 10 * passesBeforeWatch {
		if len(s.inDoubt()) == 2 && s.Hold() {
			return
		}
	}
	t.Fatalf("%d files still need a stat", len(s.inDoubt()))
}

const seventh = "above/code/sub/7"

func TestAWatchMissesNoEdit(t *testing.T) {
	for name, script := range map[string]string{
		"a write":                        "printf new >" + seventh,
		"a mode":                         "chmod +x " + seventh,
		"a removal":                      "rm " + seventh,
		"a replacement":                  "printf new >new; mv new " + seventh,
		"a file that is moved in":        ": >new; mv new above/code/sub/new",
		"a rename":                       "mv " + seventh + " above/code/sub/new",
		"a link that leads elsewhere":    "ln -sf $PWD/outside/twin above/code/sub/link",
		"a link in place of a folder":    "mv above/code/sub was; ln -s $PWD/was above/code/sub",
		"a new file":                     ": >above/code/sub/new",
		"through an old hard link":       "printf new >outside/twin",
		"through a new hard link":        "ln " + seventh + " new; printf new >new",
		"another folder":                 "mv above/code/sub was; mkdir above/code/sub",
		"another folder above the root":  "mv above was; mkdir -p above/code",
		"a link's target":                "printf new >outside/target",
		"another folder above a target":  "mv outside was; mkdir outside; printf new >outside/target",
		"an edit with its time put back": "touch -r " + seventh + " time; printf new >" + seventh + "; touch -r time " + seventh,
	} {
		t.Run(name, func(t *testing.T) {
			s := watched(t)
			testenv.OK(t, exec.Command("sh", "-ec", script).Run())
			for range 3 * passesBeforeWatch {
				if s.Hold() {
					t.Fatal("the stamps hold")
				}
			}
		})
	}
}

// A write through a mapping makes no event, and on most file systems moves the stat.
func TestAFileThatWasOpenedGetsItsStat(t *testing.T) {
	s := watched(t)
	f, err := os.OpenFile(seventh, os.O_RDWR, 0)
	testenv.OK(t, err)
	defer f.Close()
	if doubted := s.inDoubt(); !strings.HasSuffix(doubted[len(doubted)-1].Path, seventh) || !s.Hold() {
		t.Errorf("%d files are in doubt, and the stamps hold: %t", len(doubted), s.Hold())
	}
}

func TestAFileThatWasOpenBeforeTheWatch(t *testing.T) {
	for name, use := range map[string]func(*os.File) error{
		"is written": func(f *os.File) error { return f.Truncate(1) },
		"is closed":  (*os.File).Close, // it may have been written through a mapping
	} {
		t.Run(name, func(t *testing.T) {
			s := sighted(t)
			f, err := os.OpenFile(seventh, os.O_RDWR, 0)
			testenv.OK(t, err)
			defer f.Close()
			awaitWatch(t, s)
			testenv.OK(t, use(f))
			if doubted := s.inDoubt(); !slices.ContainsFunc(doubted, func(s Sighting) bool { return strings.HasSuffix(s.Path, seventh) }) {
				t.Errorf("it is not among the %d in doubt", len(doubted))
			}
		})
	}
}

func TestAStampThatHoldsForNoFileIsNotSpared(t *testing.T) {
	s := sighted(t)
	s.all[len(s.all)/2].Stamp.settled = false
	for range 3 * passesBeforeWatch {
		if s.Hold() {
			t.Fatal("the stamps hold")
		}
	}
}

func TestAnEditJustBeforeTheWatchIsSeen(t *testing.T) {
	s := sighted(t)
	testenv.OK(t, os.WriteFile(seventh, []byte("new"), 0o644))
	for range 3 * passesBeforeWatch {
		if s.Hold() {
			t.Fatal("the stamps hold")
		}
	}
}

func TestAnEditAfterTheQueueIsFullIsSeen(t *testing.T) {
	data, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	testenv.OK(t, err)
	room, err := strconv.Atoi(strings.TrimSpace(string(data)))
	testenv.OK(t, err)
	s := watched(t)
	for i := range room + 1 {
		_, err := os.ReadFile(fmt.Sprint("above/code/sub/", i%2)) // by turns, since like events are merged
		testenv.OK(t, err)
	}
	testenv.OK(t, os.WriteFile(seventh, []byte("new"), 0o644))
	if s.Hold() {
		t.Error("the stamps hold")
	}
}

func TestPastTheAllowanceTheStatsStay(t *testing.T) {
	watchesTaken.Add(allowance())
	defer watchesTaken.Add(-allowance())
	s := sighted(t)
	for range 3 * passesBeforeWatch {
		if len(s.inDoubt()) != len(s.all) {
			t.Fatal("a stat was spared")
		}
	}
}

func TestAFileSystemThatChangesByItselfIsNotWatched(t *testing.T) {
	w := watched(t).watch
	s := Sighting{"/proc/version", StampOf("/proc/version")}
	s.Stamp.settled = true
	if _, err := w.add(s); err == nil {
		t.Error("it is watched")
	}
}

func TestAMountOverAFileIsSeen(t *testing.T) {
	if cmd := testenv.Alone(t); cmd != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			t.Skip("there is no user namespace here: ", err)
		}
		if err != nil {
			t.Errorf("%s", out)
		}
		return
	}
	s := watched(t)
	if err := unix.Mount("outside/target", seventh, "", unix.MS_BIND, ""); err != nil {
		t.Skip(err)
	}
	if s.Hold() {
		t.Error("the stamps hold")
	}
	testenv.OK(t, unix.Unmount(seventh, 0))
}
