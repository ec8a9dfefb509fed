package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// foldersAside is how many folders [Profile.Hides] searches beside those that lead to the path.
const foldersAside = 200

// Hides reports whether a path is, or lies inside, something that the profile hides, or would
// hide if it were made. It is for a reader that no kernel holds, and works on every system.
//
// It makes the kernel's search, but only along the path and in the folders nearest the root. So in
// a large workspace it can miss that a link with a secret's name, far from both, leads to the path.
func (p Profile) Hides(path string) (bool, error) {
	real := disk.Resolve(path)
	aside := 0
	wanted := func(dir string) bool {
		aside++
		return aside <= foldersAside || disk.Within(real, dir) || disk.Within(path, dir)
	}
	found := newSearch(p, wanted, &search{})
	var s survey
	hidings := slices.Concat(found.hidings, s.fixedHidings(p, nil))
	if err := cmp.Or(found.err, s.err); err != nil {
		return false, err
	}
	if !disk.Exists(real) && p.wouldBeSecret(real) {
		return true, nil
	}
	return slices.ContainsFunc(hidings, holding(path, real)), nil
}

// holding returns a test for the hidings that hold a path.
func holding(path, real string) func(hiding) bool {
	// Files are compared too, since a name may differ only in a way that the file system ignores.
	var upwards []os.FileInfo
	for at := real; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil {
			upwards = append(upwards, info)
		}
	}
	return func(h hiding) bool {
		if disk.Within(path, h.name) || disk.Within(real, h.target) {
			return true
		}
		hidden, err := os.Stat(h.target)
		same := func(info os.FileInfo) bool { return os.SameFile(info, hidden) }
		return err == nil && slices.ContainsFunc(upwards, same)
	}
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
