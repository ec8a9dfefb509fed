package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// Hides reports whether a path is, or lies inside, something that the profile hides. It is
// for a reader that no kernel holds, and works on every system.
func (p Profile) Hides(path string) (bool, error) {
	var s survey
	names := []string{p.State}
	for _, name := range s.hidden(p) {
		names = append(append(names, name), s.linksToFiles(name)...)
	}
	if s.err != nil {
		return false, fmt.Errorf("looking for what to hide: %s: %w", s.failed, s.err)
	}
	// Files are compared too, since a name may differ only in a way that the file system ignores.
	real := disk.Resolve(path)
	var upwards []os.FileInfo
	for at := real; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil {
			upwards = append(upwards, info)
		}
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		if disk.Within(path, name) || disk.Within(real, name) {
			return true, nil
		}
		hidden, err := os.Stat(name)
		same := func(info os.FileInfo) bool { return os.SameFile(info, hidden) }
		if err == nil && slices.ContainsFunc(upwards, same) {
			return true, nil
		}
	}
	return false, nil
}

// linksToFiles returns the links directly in a hidden folder that lead to files, which is
// how managers of dotfiles keep them. It leaves those that lead to the system's files.
func (s *survey) linksToFiles(dir string) (links []string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	for _, entry := range s.list(dir) {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		link := filepath.Join(dir, entry.Name())
		target := disk.Resolve(link)
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && !withinAny(target, system) {
			links = append(links, link)
		}
	}
	return links
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return disk.Within(path, dir) })
}
