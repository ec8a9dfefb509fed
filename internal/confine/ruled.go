package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// A spot is a folder with no link in its path, and the key of what is left to match there. Links can
// lead to one folder with several.
type spot struct{ dir, position string }

// A sifting is what matters of a folder's entries, at one spot.
type sifting struct {
	stamp  disk.Stamp
	closed bool     // it is readable and can't be listed, so a file that is named may be in it unseen
	named  []string // the entries that a pattern names
	onward []string // the other subfolders and links
}

// searchUnread finds all that some patterns with one Dir name. Unlike a search for secrets it has no bound,
// and passes over no folder in which a pattern can match: it goes into dependencies and .git, and follows links.
// readable has all that the process may read, with no links. earlier may be an empty search.
func searchUnread(patterns []unread.Pattern, state string, readable []string, earlier *search) *search {
	wanted := leadingTo(readable)
	s := &search{siftings: make(map[spot]sifting, len(earlier.siftings))}
	state = s.resolve(state)
	type visit struct {
		dir string
		at  unread.Position
	}
	s.stamp(patterns[0].Dir)
	pending := []visit{{dir: s.resolve(patterns[0].Dir), at: unread.Start(patterns)}}
	for ; len(pending) > 0; pending = pending[1:] {
		dir, at := pending[0].dir, pending[0].at
		if !wanted(dir) {
			at = at.Shallow() // which may still come to a link that leads to something readable
		}
		here := spot{dir: dir, position: at.Key()}
		_, seen := s.siftings[here]
		if seen || len(at) == 0 || dir == state || disk.WithinAny(dir, kernelFolders) {
			continue
		}
		found := s.sift(here, at, readable, earlier)
		if found.closed {
			s.hideByRule(dir, dir)
		}
		for _, name := range found.named {
			s.hideNamed(filepath.Join(dir, name))
		}
		for _, name := range found.onward {
			path := filepath.Join(dir, name)
			if real := s.resolve(path); real == path || (isFolder(real) && !leadsToSystem(path, real)) {
				pending = append(pending, visit{dir: real, at: at.Enter(name)})
			}
		}
	}
	return s
}

// kernelFolders hold no one's files, and change with no stamp.
var kernelFolders = []string{"/proc", "/sys"}

func (s *search) sift(here spot, at unread.Position, readable []string, earlier *search) sifting {
	stamp := s.stamp(here.dir)
	found, known := earlier.siftings[here]
	if known && found.stamp.Matches(stamp) {
		s.siftings[here] = found
		return found
	}
	found = sifting{stamp: stamp}
	entries, err := os.ReadDir(here.dir)
	s.note(err)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// A folder that can't be listed, as /home often is, may still be passed through.
		spelled, allSpelled := at.Spelled()
		entries = entriesNamed(here.dir, append(spelled, namesToward(here.dir, readable)...))
		isReadable := disk.WithinAny(here.dir, readable)
		found.closed = isReadable && (!allSpelled || !errors.Is(err, fs.ErrPermission))
	}
	for _, entry := range entries {
		switch {
		case at.Names(entry.Name()):
			found.named = append(found.named, entry.Name())
		case entry.IsDir() || entry.Type()&fs.ModeSymlink != 0:
			found.onward = append(found.onward, entry.Name())
		}
	}
	s.siftings[here] = found
	return found
}

// namesToward returns the entries of a folder that lead to some paths.
func namesToward(dir string, paths []string) (names []string) {
	for _, path := range paths {
		if path != dir && disk.Within(path, dir) {
			name, _, _ := strings.Cut(disk.Short(dir, path), "/")
			names = append(names, name)
		}
	}
	return names
}

// entriesNamed returns those of some entries that a folder has.
func entriesNamed(dir string, names []string) (entries []fs.DirEntry) {
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	return entries
}

// hideNamed hides a path whose folder has no links. The kernel judges a link by where it leads, so that is hidden.
func (s *search) hideNamed(path string) {
	target := s.resolve(path)
	// A link such as .env -> /dev/null, or one to a folder above itself, must not take from every program what it needs.
	if target != path && (leadsToSystem(path, target) || disk.Within(path, target)) {
		return
	}
	s.hideByRule(path, target)
	for _, link := range s.linksToFiles(target) {
		s.hideByRule(link, s.resolve(link))
	}
}

func (s *search) hideByRule(name, target string) {
	h := hiding{name: name, target: target, ruled: true}
	// A rule such as config/** names this file too, and git does nothing if it is refused.
	if filepath.Base(target) == "config" && filepath.Base(filepath.Dir(target)) == ".git" {
		h.standIn = "# hidden\n"
	}
	s.hidings = append(s.hidings, h)
}

func leadsToSystem(link, target string) bool {
	isSystems := func(path string) bool { return disk.WithinAny(path, system) || disk.Within(path, "/dev") }
	return isSystems(target) && !isSystems(link)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isOwnPackage reports whether a path with no links lies among the packages that a process runs from. A rule
// such as dist/** names parts of most packages, and the process could not start without them.
func isOwnPackage(path string, code []string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if holdsDependencies(dir) {
			return disk.WithinAny(path, code)
		}
	}
	return false
}
