package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// A root is a folder from which a search goes down.
type root struct {
	name string // as the profile has it
	real string // with links followed
	kind rootKind
	// onPath is for a toolchain's folder that is itself on PATH. That may be a person's own, such as ~/bin.
	onPath bool
}

type rootKind int

const (
	ofWorkspace rootKind = iota
	ofGrant
	ofToolchain
)

// roots returns the workspaces, then the granted folders from the outermost, and then the
// toolchains. So a folder that lies under several is searched by the most thorough rules.
func (s Secrets) roots() (roots []root) {
	for _, name := range s.Workspaces {
		roots = append(roots, root{name: name, real: disk.Resolve(name), kind: ofWorkspace})
	}
	var path []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path = append(path, disk.Resolve(dir))
	}
	add := func(names []string, kind rootKind) {
		first := len(roots)
		for _, name := range names {
			if real := disk.Resolve(name); s.isSearchable(real) {
				roots = append(roots, root{name: name, real: real, kind: kind, onPath: slices.Contains(path, real)})
			}
		}
		slices.SortStableFunc(roots[first:], func(a, b root) int { return strings.Compare(a.real, b.real) })
	}
	add(s.Folders, ofGrant)
	add(s.Toolchains, ofToolchain)
	return roots
}

// isSearchable reports whether a search may start at a path outside the workspace, which has no links.
func (s Secrets) isSearchable(path string) bool {
	if path == filepath.Dir(path) || disk.Within(s.Home, path) {
		return false
	}
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isPassedOver(dir) {
			return false
		}
	}
	return isFolder(path)
}

// These are the most subfolders that a folder has, unless it is a store of packages.
const (
	fewSubfolders  = 16  // at the top of a toolchain
	manySubfolders = 100 // at any depth below a folder on PATH
)

// goesBelow reports whether a search enters the subfolders of a folder under the root.
func (r root) goesBelow(dir string, f folder) bool {
	switch {
	case r.kind != ofToolchain:
		return true
	case r.onPath:
		return len(f.subfolders) <= manySubfolders
	}
	return dir == r.real && len(f.subfolders) <= fewSubfolders
}

// isPassedOver reports whether a search stays out of a folder. The system's are met where the workspace is /.
func isPassedOver(dir string) bool {
	return holdsDependencies(dir) || dir == "/dev" || slices.Contains(system, dir)
}

// regionsOf returns the parts of the roots that some paths with no links cover. None is inside another.
func (p Profile) regionsOf(paths []string) []string {
	var touched []string
	for _, r := range p.Secrets.roots() {
		for _, path := range paths {
			if disk.Within(r.real, path) {
				touched = append(touched, r.real)
			} else if disk.Within(path, r.real) {
				touched = append(touched, path)
			}
		}
	}
	slices.Sort(touched)
	var regions []string
	for _, path := range touched {
		if !disk.WithinAny(path, regions) {
			regions = append(regions, path)
		}
	}
	return regions
}

// leadingTo returns a test for the folders in some regions, and on the way to them.
func leadingTo(regions []string) func(dir string) bool {
	return func(dir string) bool {
		return slices.ContainsFunc(regions, func(region string) bool {
			return disk.Within(dir, region) || disk.Within(region, dir)
		})
	}
}
