package disk

import (
	"fmt"
	"syscall"
	"time"
)

// tick covers the granularity of file times, and how far the clock that gives them lags. A file
// that is younger could be written again and keep its stamp. A file system whose times are
// coarser, such as FAT, is not covered.
const tick = 20 * time.Millisecond

// A Stamp is a file's identity, size, mode and times, or the fact that it could
// not be seen. It is a cache hint, not a proof: a write through an existing
// mapping does not move it. The zero Stamp holds for no file.
type Stamp struct {
	id      identity
	settled bool
}

type identity struct {
	dev, ino     uint64
	size         int64
	mode         uint32
	mtime, ctime int64
	failure      string
}

// StampOf stamps the file at path, following links. Call it before reading the file.
func StampOf(path string) Stamp {
	id := identify(path)
	age := time.Since(time.Unix(0, id.ctime))
	return Stamp{id: id, settled: age.Abs() > tick}
}

// SettledStampOf is [StampOf], but waits until a file that was just written is a tick old, so
// that any later write moves the stamp, however soon it comes. If the file is written again
// during the wait, the stamp may hold for no file.
func SettledStampOf(path string) Stamp {
	s := StampOf(path)
	if s.settled {
		return s
	}
	age := time.Since(time.Unix(0, s.id.ctime))
	time.Sleep(tick - age + time.Millisecond)
	return StampOf(path)
}

// Text returns the stamp in a form that can be stored, and compared with a later one's. It
// is empty for a stamp that holds for no file.
func (s Stamp) Text() string {
	if !s.settled {
		return ""
	}
	return fmt.Sprint(s.id)
}

// Holds reports whether what was read after s was taken is still current.
// It is false for a stamp taken just after a write, so the caller reads again.
func (s Stamp) Holds(path string) bool { return s.settled && s.id == identify(path) }

// Matches is [Stamp.Holds] for a caller that has just taken a later stamp of the same path.
func (s Stamp) Matches(later Stamp) bool { return s.settled && s.id == later.id }

// IsMissing reports whether the path led to no file.
func (s Stamp) IsMissing() bool { return s.id.failure == syscall.ENOENT.Error() }

// A Moment divides the writes that came before it from those that came after.
type Moment struct{ nanos int64 }

// Mark returns the present moment. It takes a tick, since the clock of file times lags, and
// would otherwise date a write that follows at once before the moment.
func Mark() Moment {
	now := time.Now()
	time.Sleep(tick)
	return Moment{nanos: now.UnixNano()}
}

// ChangedSince reports whether the file at path was written, replaced or removed after a moment.
// It relies on the file system taking its times from this machine's clock.
func ChangedSince(path string, m Moment) bool {
	id := identify(path)
	return id.failure != "" || id.ctime > m.nanos
}
