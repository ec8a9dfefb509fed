package disk

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A watch has inotify tell which of some files have been touched. The kernel queues an event
// before the call that caused it returns, so an edit is known at the very next question.
//
// Each file is watched itself, since its folder hears nothing of a write through a hard link
// elsewhere. To be opened counts as a touch, since a write through a mapping makes no event. If a file was
// open before the watch began, such a write, or one by io_submit, is not seen until the file is closed.
type watch struct {
	held    resources
	cleanup runtime.Cleanup // for a watch whose files are no longer asked about

	untouched map[int32][]Sighting // by watch descriptor, which hard links share
	doubted   []Sighting           // the rest. It only grows
}

const (
	ownEvents    = unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF
	fileEvents   = ownEvents | unix.IN_OPEN | unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	folderEvents = ownEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
)

// localSystems are those whose files change only through this kernel, and only under their
// own inodes. That is not so of a network's, of FUSE, or of an overlay, as in a container.
var localSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
}

// resources are what a watch has taken of the kernel's.
type resources struct {
	events  int // the inotify descriptor
	mounts  int // the table of mounts, since a mount over a file makes no event
	watches int64
}

// watchesTaken counts this process's share of the user's allowance, which editors need too.
var watchesTaken atomic.Int64

func allowance() int64 {
	data, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	most, _ := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64) // 0 if it can't be read
	return most / 4
}

func acquire(watches int64) (r resources, ok bool) {
	r.watches = watches
	taken := watchesTaken.Add(watches)
	r.events, _ = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // -1 for a failure
	r.mounts, _ = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if taken > allowance() || r.events < 0 || r.mounts < 0 {
		r.release()
		return r, false
	}
	return r, true
}

func (r resources) release() {
	unix.Close(r.events)
	unix.Close(r.mounts)
	watchesTaken.Add(-r.watches)
}

// newWatch returns nil past the kernel's limits, and where nothing can be watched.
func newWatch(all []Sighting) *watch {
	held, ok := acquire(int64(len(all)))
	if !ok {
		return nil
	}
	w := &watch{held: held, untouched: map[int32][]Sighting{}}
	w.cleanup = runtime.AddCleanup(w, resources.release, held)
	descriptors := make(map[string]int32, len(all))
	for _, s := range all {
		descriptor, err := w.add(s)
		if errors.Is(err, unix.ENOSPC) {
			w.close()
			return nil
		}
		if err == nil {
			descriptors[s.Path] = descriptor
		}
	}
	for _, s := range all {
		// A path can come to name another file with no touch of this one, unless its folder is watched too.
		descriptor, watched := descriptors[s.Path]
		_, folderWatched := descriptors[filepath.Dir(s.Path)]
		if watched && folderWatched {
			w.untouched[descriptor] = append(w.untouched[descriptor], s)
		} else {
			w.doubted = append(w.doubted, s)
		}
	}
	if len(w.untouched) == 0 {
		w.close()
		return nil
	}
	return w
}

var errUnwatchable = errors.New("a watch would not see every change of it")

// add watches the very file that was stamped, if it is still as it was. A link never is: its stamp is its target's.
func (w *watch) add(s Sighting) (int32, error) {
	fd, err := unix.Open(s.Path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || !slices.Contains(localSystems, uint32(system.Type)) {
		return 0, errUnwatchable
	}
	events := uint32(fileEvents)
	if s.Stamp.id.mode&unix.S_IFMT == unix.S_IFDIR {
		events = folderEvents
	}
	descriptor, err := unix.InotifyAddWatch(w.held.events, "/proc/self/fd/"+strconv.Itoa(fd), events|unix.IN_MASK_ADD)
	if err != nil {
		return 0, err
	}
	// The stat comes after the watch, so that no edit falls between the two.
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || !s.Stamp.settled || identityOf(&st) != s.Stamp.id {
		return 0, errUnwatchable
	}
	return int32(descriptor), nil
}

// inDoubt returns the sightings that need a stat. It reports false, once, if it may have missed something.
func (w *watch) inDoubt() ([]Sighting, bool) {
	mounts := []unix.PollFd{{Fd: int32(w.held.mounts), Events: unix.POLLPRI}}
	changes, err := unix.Poll(mounts, 0)
	if err != nil || changes > 0 {
		return nil, false
	}
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.held.events, buffer[:])
		if err != nil {
			return w.doubted, errors.Is(err, unix.EAGAIN)
		}
		for rest := buffer[:n]; len(rest) > 0; {
			// An event is a descriptor, a mask, a cookie and the length of the name that follows.
			descriptor := int32(binary.NativeEndian.Uint32(rest))
			mask := binary.NativeEndian.Uint32(rest[4:])
			if mask&unix.IN_Q_OVERFLOW != 0 {
				return nil, false
			}
			w.doubted = append(w.doubted, w.untouched[descriptor]...)
			delete(w.untouched, descriptor)
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
		}
	}
}

// close does not wait. The kernel takes some 10 ms to close an inotify descriptor, and the caller is a tool's call.
func (w *watch) close() {
	w.cleanup.Stop()
	go w.held.release()
}
