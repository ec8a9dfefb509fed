package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// A survey reads the disk, and keeps the stamps that say whether what it saw is still so.
type survey struct {
	stamps   map[string]disk.Stamp
	resolved map[string]string
	err      error // something could not be read, for a reason that does not bind a tool too
}

// stamp returns the stamp that a path had when the survey first came to it.
func (s *survey) stamp(path string) disk.Stamp {
	if s.stamps == nil {
		s.stamps = map[string]disk.Stamp{}
	}
	stamp, known := s.stamps[path]
	if !known {
		stamp = disk.StampOf(path)
		s.stamps[path] = stamp
	}
	return stamp
}

// dropNeedless ends a survey. It drops the stamps that can't move alone: those that another survey has, which
// must be checked with this one, and those of missing paths that a stamped folder would tell of.
func (s *survey) dropNeedless(other *survey) {
	var needless []string
	for path, stamp := range s.stamps {
		theirs, isShared := other.stamps[path]
		if (isShared && theirs == stamp) || (stamp.IsMissing() && s.awaitsNewEntry(path)) {
			needless = append(needless, path)
		}
	}
	for _, path := range needless {
		delete(s.stamps, path)
	}
}

// awaitsNewEntry reports whether a path can come to exist only by a new entry in a folder that has been stamped.
// That is not so if a link or an unstamped folder is on the way from there.
func (s *survey) awaitsNewEntry(path string) bool {
	if path != filepath.Clean(path) {
		return false
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if above, isStamped := s.stamps[filepath.Dir(path)]; isStamped && !above.IsMissing() {
			_, err := os.Lstat(path)
			return errors.Is(err, fs.ErrNotExist)
		}
	}
	return false
}

// note keeps an error, unless it says that a path is missing or closed to the user.
func (s *survey) note(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !unreachable(err) {
		s.err = fmt.Errorf("looking for what to hide: %w", err)
	}
}

// list returns nothing for a folder that is missing or closed to the user.
func (s *survey) list(dir string) []fs.DirEntry {
	s.stamp(dir)
	entries, err := os.ReadDir(dir)
	s.note(err)
	return entries
}

// resolve is [disk.Resolve] for many paths in few folders.
func (s *survey) resolve(path string) string {
	dir := filepath.Dir(path)
	if dir == path {
		return path
	}
	if known, found := s.resolved[path]; found {
		return known
	}
	real := filepath.Join(s.resolve(dir), filepath.Base(path))
	if isLink(real) {
		s.stamp(real) // what it leads to may be made or replaced
		real = disk.Resolve(real)
	}
	if s.resolved == nil {
		s.resolved = map[string]string{}
	}
	s.resolved[path] = real
	return real
}
