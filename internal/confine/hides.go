package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// foldersAside is how many folders [Profile.Hides] searches beside those that lead to the path.
const foldersAside = 200

// Hides reports whether a path is, or lies inside, something that the profile hides, or would
// hide if it were made. It is [Profile.Look] for one path.
func (p Profile) Hides(path string) (bool, error) {
	found, err := p.Look([]string{path}, nil)
	return err == nil && (found.Why(path) != NotHidden || found.WouldHide(path)), err
}

// A Cause is why a path is hidden. Of two, the greater counts.
type Cause int

// The causes.
const (
	NotHidden Cause = iota
	AsSecret
	ByHide
	AsState
)

// Findings are what a profile hides around some paths.
type Findings struct {
	profile Profile
	hidden  []hiddenPath
}

type hiddenPath struct {
	hiding
	cause Cause
	info  os.FileInfo // nil if there is no such file
}

// Look finds what the profile hides at some paths, and anywhere in some trees. It is for a reader
// that no kernel holds, and works on every system. With an error it still has all that it found.
//
// It makes the kernel's search, but only there and in the folders nearest the root. So in a large
// workspace it can miss that a link with a secret's name, far from both, leads to a path.
func (p Profile) Look(paths, trees []string) (*Findings, error) {
	var s survey
	onTheWay := map[string]bool{}
	var below []string
	for _, path := range slices.Concat(paths, trees) {
		for _, at := range []string{path, s.resolve(path)} {
			if slices.Contains(trees, path) || isSecretFolder(at) {
				below = append(below, at)
			}
			for ; !onTheWay[at]; at = filepath.Dir(at) {
				onTheWay[at] = true
			}
		}
	}
	aside := 0
	wanted := func(dir string) bool {
		aside++
		return aside <= foldersAside || onTheWay[dir] || disk.WithinAny(dir, below)
	}
	searched := newSearch(p, wanted, &search{})
	found := &Findings{profile: p}
	for _, h := range slices.Concat(searched.hidings, s.fixedHidings(p, nil)) {
		f := hiddenPath{hiding: h, cause: AsSecret}
		switch {
		case h.state:
			f.cause = AsState
		case disk.WithinAny(h.name, p.Hide):
			f.cause = ByHide
		}
		f.info, _ = os.Stat(h.target) // it may not exist
		found.hidden = append(found.hidden, f)
	}
	return found, cmp.Or(searched.err, s.err)
}

// Why returns the cause for which a path is hidden, as itself or by a folder that it lies in.
func (f *Findings) Why(path string) (cause Cause) {
	real := disk.Resolve(path)
	// Files are compared too, since a name may differ only in a way that the file system ignores.
	var upwards []os.FileInfo
	for at := real; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil {
			upwards = append(upwards, info)
		}
	}
	for _, h := range f.hidden {
		same := func(info os.FileInfo) bool { return h.info != nil && os.SameFile(info, h.info) }
		if disk.Within(path, h.name) || disk.Within(real, h.target) || slices.ContainsFunc(upwards, same) {
			cause = max(cause, h.cause)
		}
	}
	return cause
}

// WouldHide reports whether a file that does not exist would be a secret by its name.
func (f *Findings) WouldHide(path string) bool {
	real := disk.Resolve(path)
	return !disk.Exists(real) && f.profile.wouldBeSecret(real)
}

// In returns the hidden files and folders that exist in a tree, by paths that have no links above them.
func (f *Findings) In(tree string) (paths []string) {
	real := disk.Resolve(tree)
	for _, h := range f.hidden {
		if h.info != nil && disk.Within(h.target, real) {
			paths = append(paths, h.target)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// HoldsSecrets reports whether a path is a folder with a name such as "secrets", which has some.
func (f *Findings) HoldsSecrets(path string) bool { return isSecretFolder(path) && f.In(path) != nil }

func isSecretFolder(path string) bool {
	return slices.Contains(secretFolders, strings.ToLower(filepath.Base(path)))
}

// HasSecretsName reports whether a file's name alone, with the folders before it, marks a secret.
func HasSecretsName(path string) bool {
	dir := filepath.Dir(path)
	return !kindIn(secretFolderOf("", dir), dir, filepath.Base(path)).isOftenPlain()
}

// wouldBeSecret reports whether a path with no links has a secret's name, in a folder that a search comes to.
func (p Profile) wouldBeSecret(path string) bool {
	return slices.ContainsFunc(p.Secrets.roots(), func(r root) bool {
		dir := filepath.Dir(path)
		if r.kind == ofToolchain || kindIn(secretFolderOf(r.real, dir), dir, filepath.Base(path)).isOftenPlain() {
			return false
		}
		for dir != r.real && disk.Within(dir, r.real) && !isPassedOver(dir) {
			dir = filepath.Dir(dir)
		}
		return dir == r.real
	})
}
