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
)

const (
	maxPath  = 4096
	maxLinks = 40
	maxPaths = 5000 // in one call of within(), with one batch of folders
	pathCost = 100  // in CEL's units
	slash    = string(filepath.Separator)
)

// allWithin is within(paths, dirs), where each is a string or a list of them. It is true if
// every path is in one of the folders, and false if none is. For a list that is mixed or empty, or
// a path in doubt, it is unknown, so that neither a deny rule nor an allow rule can be talked round.
//
// A path that fails does so whatever the folders are. A failure denies, so otherwise
// an allow rule on fewer folders could turn a denial into a question.
func (r reading) allWithin(pathsValue, dirsValue ref.Val) ref.Val {
	paths, okPaths := stringsOf(pathsValue)
	dirs, okDirs := stringsOf(dirsValue)
	if !okPaths || !okDirs {
		return types.NewErr("within: it takes strings, or lists of strings")
	}
	if limit := maxPaths / batchesOf(dirs); len(paths) > limit {
		return types.NewErr("within: the paths are more than the limit of %d", limit)
	}
	if len(paths) == 0 {
		return unknown()
	}
	for i, dir := range dirs {
		var err error
		if dirs[i], err = findFolder(r.root, dir); err != nil {
			return types.WrapErr(fmt.Errorf("within: %w", err))
		}
	}
	var count [Failure]int
	for _, path := range paths {
		targets, err := r.targetsOf(path)
		if err != nil {
			return types.WrapErr(fmt.Errorf("within: %w", err))
		}
		best := False
		for i := 0; i < len(dirs) && best != True; i++ {
			best = max(best, r.within(path, targets, dirs[i]))
		}
		count[best]++
	}
	switch {
	case count[True] == len(paths):
		return types.True
	case count[False] == len(paths):
		return types.False
	}
	return unknown()
}

// stringsOf returns the string that v is, or those that it lists.
func stringsOf(v ref.Val) (list []string, ok bool) {
	for _, value := range valuesOf(v) {
		s, ok := value.(types.String)
		if !ok {
			return nil, false
		}
		list = append(list, string(s))
	}
	return list, true
}

// batchesOf measures a list of folders for the limits. It is 1 for up to 20 of a usual length,
// so that an edit of such a list does not change which calls are too large.
func batchesOf(dirs []string) int {
	const batchBytes, leastBytes = 2000, 100
	total := 0
	for _, dir := range dirs {
		total += max(len(dir), leastBytes)
	}
	return max(1, (total+batchBytes-1)/batchBytes)
}

// costOfWithin counts each path, which asks the file system, once for each batch of folders, and each of its bytes.
func costOfWithin(args []ref.Val, _ ref.Val) *uint64 {
	paths, _ := stringsOf(args[0])
	dirs, _ := stringsOf(args[1])
	total := pathCost * max(len(paths), 1) * batchesOf(dirs)
	for _, path := range paths {
		total += len(path)
	}
	return new(uint64(total))
}

// targetOf returns where an absolute path leads once links are followed. It need not exist. Tools differ
// on whether ".." applies before or after a link; where that changes the place it is an
// error. The answer is for this moment: a link can change before the tool runs.
func targetOf(path string) (string, error) {
	target, err := resolve(path)
	if err != nil || !strings.Contains(path, "..") {
		return target, err
	}
	ifCleaned, err := resolve(filepath.Clean(path))
	if err != nil {
		return "", err
	}
	if ifCleaned != target {
		return "", errors.New(`where the path leads depends on how the tool reads ".." after a link`)
	}
	return target, nil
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

// under reports whether a clean path is dir or lies under it. It compares identities
// as well as names, for file systems that ignore case.
func (r reading) under(path, dir string) bool {
	path += slash
	if strings.HasPrefix(path, strings.TrimSuffix(dir, slash)+slash) {
		return true
	}
	want, err := r.stat(dir)
	if err != nil {
		return false
	}
	for end := len(filepath.VolumeName(path)); end < len(path); end++ {
		if path[end] != filepath.Separator {
			continue
		}
		info, err := r.stat(filepath.Clean(path[:end+1]))
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			return false // nothing lies further down
		case err == nil && os.SameFile(info, want):
			return true
		}
	}
	return false
}

// stat asks once about a file that exists, since the paths and folders of one call share most of their ancestors.
func (r reading) stat(path string) (fs.FileInfo, error) {
	if info := r.seen[path]; info != nil {
		return info, nil
	}
	info, err := os.Stat(path)
	if err == nil {
		r.seen[path] = info
	}
	return info, err
}
