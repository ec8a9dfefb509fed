package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	maxPath  = 4096
	maxLinks = 40
	maxPairs = 5000 // of a path and a folder, in one call of within()
	pairCost = 100  // in CEL's units
	slash    = string(filepath.Separator)
)

// allWithin is within(paths, dirs), where each is a string or a list of them. It is true if
// every path is in one of the folders, and false if none is. For a list that is mixed or empty, or
// a path in doubt, it is unknown, so that neither a deny rule nor an allow rule can be talked round.
func (r reading) allWithin(pathsValue, dirsValue ref.Val) ref.Val {
	paths, okPaths := stringsOf(pathsValue)
	dirs, okDirs := stringsOf(dirsValue)
	switch {
	case !okPaths || !okDirs:
		return types.NewErr("within: it takes strings, or lists of strings")
	case len(paths)*len(dirs) > maxPairs:
		return types.NewErr("within: the paths times the folders are more than the limit of %d", maxPairs)
	}
	var count [Failure]int
	for _, path := range paths {
		best := False
		for i := 0; i < len(dirs) && best != True; i++ {
			truth, err := r.within(path, dirs[i])
			if err != nil {
				return types.WrapErr(fmt.Errorf("within: %w", err))
			}
			best = max(best, truth)
		}
		count[best]++
	}
	switch {
	case len(paths) == 0:
		return unknown()
	case count[True] == len(paths):
		return types.True
	case count[False] == len(paths):
		return types.False
	}
	return unknown()
}

// stringsOf returns the string that v is, or those that it lists.
func stringsOf(v ref.Val) (list []string, ok bool) {
	if s, ok := v.(types.String); ok {
		return []string{string(s)}, true
	}
	elements, ok := v.(traits.Lister)
	if !ok {
		return nil, false
	}
	for it := elements.Iterator(); it.HasNext() == types.True; {
		s, ok := it.Next().(types.String)
		if !ok {
			return nil, false
		}
		list = append(list, string(s))
	}
	return list, true
}

// costOfWithin counts each pair, which asks the file system, and each byte.
func costOfWithin(args []ref.Val, _ ref.Val) *uint64 {
	paths, _ := stringsOf(args[0])
	dirs, _ := stringsOf(args[1])
	total := pairCost * len(paths) * len(dirs)
	for _, s := range append(paths, dirs...) {
		total += len(s)
	}
	return new(uint64(total))
}

// withinFrom reports whether path, read from start, is dir or lies under it once links are followed.
// Neither need exist. Tools differ on whether ".." applies before or after a link,
// and on whether "~" is the home folder; where that changes the answer it is an
// error. The answer is for this moment: a link can change before the tool runs.
func withinFrom(start, path, dir string) (bool, error) {
	expanded, err := expandHome(path)
	if err != nil {
		return false, err
	}
	path = absolute(start, path)
	expanded = absolute(start, expanded)
	var inside bool
	seen := map[string]bool{}
	for i, reading := range []string{path, filepath.Clean(path), expanded, filepath.Clean(expanded)} {
		if seen[reading] {
			continue
		}
		seen[reading] = true
		target, err := resolve(reading)
		if err != nil {
			return false, err
		}
		this := under(target, dir)
		if i > 0 && this != inside {
			return false, errors.New(`the answer depends on how the tool reads ".." or "~" in the path`)
		}
		inside = this
	}
	return inside, nil
}

func checkPath(p string) error {
	switch {
	case len(p) > maxPath:
		return fmt.Errorf("a path is longer than the limit of %d bytes", maxPath)
	case strings.Contains(p, "\x00"):
		return errors.New("a path has a NUL in it")
	case strings.Contains(p, "://") || strings.HasPrefix(strings.ToLower(p), "file:"):
		return errors.New("a URL is not a path")
	case p != "" && !filepath.IsAbs(p) && (filepath.VolumeName(p) != "" || os.IsPathSeparator(p[0])):
		return errors.New("a path depends on the current drive")
	}
	return nil
}

func expandHome(p string) (string, error) {
	if p != "~" && !strings.HasPrefix(filepath.ToSlash(p), "~/") {
		return p, nil
	}
	home, err := os.UserHomeDir()
	return home + p[1:], err
}

// absolute does not clean, since "link/.." is not ".".
func absolute(root, p string) string {
	if filepath.IsAbs(p) {
		return p
	}
	return root + slash + p
}

// resolve follows the links in an absolute path, dangling ones too: a write through
// one creates its target. [filepath.EvalSymlinks] needs every part to exist.
func resolve(path string) (string, error) {
	volume := filepath.VolumeName(path)
	done, rest, links := volume+slash, filepath.FromSlash(path[len(volume):]), 0
	for rest != "" {
		var part string
		part, rest, _ = strings.Cut(rest, slash)
		next := filepath.Join(done, part)
		info, err := os.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return "", err
		}
		if err != nil || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return "", errors.New("too many links in a path")
		}
		if strings.HasPrefix(next, "/proc/") {
			return "", errors.New("a link in /proc leads somewhere else for each process")
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		if filepath.IsAbs(target) {
			volume = filepath.VolumeName(target)
			done, target = volume+slash, target[len(volume):]
		}
		rest = filepath.FromSlash(target) + slash + rest
	}
	return done, nil
}

// under compares identities as well as names, for file systems that ignore case.
func under(path, dir string) bool {
	want, dirErr := os.Stat(dir)
	for ; path != dir; path = filepath.Dir(path) {
		if dirErr == nil {
			if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
				return true
			}
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}
