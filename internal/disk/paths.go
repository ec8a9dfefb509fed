// Package disk is what several packages need of the file system: comparing absolute,
// clean paths, replacing a file safely, and telling cheaply whether one has changed.
package disk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether path is dir or lies under it. It does not follow links.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == filepath.Separator || strings.HasSuffix(dir, string(filepath.Separator)))
}

// Resolve follows the links in as much of path as exists.
func Resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolve(dir), filepath.Base(path))
	}
	return path
}

// From returns path made absolute, starting at dir if it is relative.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Short returns path from dir, with forward slashes, if it lies under dir, and else as it is.
func Short(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && Within(path, dir) {
		return filepath.ToSlash(rel)
	}
	return path
}

// LinksIn returns the links that are followed on the way to path, each where it really lies.
func LinksIn(path string) (links []string) {
	const most = 40 // as many as the kernel follows
	pending := []string{path}
	for len(pending) > 0 && len(links) < most {
		next := pending[0]
		pending = pending[1:]
		at := string(filepath.Separator)
		// A link's target is not cleaned, since a .. in it may come after another link.
		for name := range strings.SplitSeq(next, string(filepath.Separator)) {
			dir := at
			at = filepath.Join(dir, name)
			target, err := os.Readlink(at)
			if err != nil {
				continue
			}
			if !filepath.IsAbs(target) {
				target = dir + string(filepath.Separator) + target
			}
			links = append(links, at)
			pending = append(pending, target)
			at = Resolve(at)
		}
	}
	return links
}

// WithinAny reports whether path is, or lies inside, one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Exists reports whether there is anything of that name. A link counts, wherever it leads.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
