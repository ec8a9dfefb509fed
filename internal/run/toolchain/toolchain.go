// Package toolchain finds what "@toolchains" stands for on this machine: what the programs on
// PATH need beside themselves, version managers, package caches, and their settings.
//
// Only the host's environment and the user's own files steer the search. No manifest does, and
// no link in the workspace, so the result may be given to a tool that no one has approved.
package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// A Set is the toolchains as they were found at one moment. It never changes.
type Set struct {
	// Paths exist and have no links. None lies in another, or among the system's files.
	Paths []string

	env        []string // NAME=PATH, for the places that a variable has moved
	envAtHome  []string // the same for those that a program finds through HOME
	settings   []string // the files of settings in the home folder, from there
	variables  map[string]string
	stamps     map[string]disk.Stamp
	home, root string
}

// Env returns the variables that lead programs to their toolchains. A confined process inherits
// few of the host's, and may have another home folder than the user's.
func (s *Set) Env(hasRealHome bool) []string {
	if hasRealHome {
		return slices.Clone(s.env)
	}
	return slices.Concat(s.env, s.envAtHome)
}

// Furnish puts, in an empty folder that a process has as its HOME, a link to each of the user's
// files of settings, so that git and the version managers act as they do for the user.
func (s *Set) Furnish(home string) error {
	for _, name := range s.settings {
		link := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(s.home, name), link); err != nil {
			return err
		}
	}
	return nil
}

// A Cache keeps the last Set, which takes milliseconds to find and a few stats to check.
// The zero value is ready, and it is safe for concurrent use.
type Cache struct {
	mu   sync.Mutex
	last *Set
}

// Get returns the toolchains as they now are. Neither path has a link in it, and home may be "".
func (c *Cache) Get(home, workspace string) *Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil || !c.last.holds(home, workspace) {
		c.last = find(home, workspace)
	}
	return c.last
}

func (s *Set) holds(home, workspace string) bool {
	if s.home != home || s.root != workspace {
		return false
	}
	for name, value := range s.variables {
		if os.Getenv(name) != value {
			return false
		}
	}
	for path, stamp := range s.stamps {
		if !stamp.Holds(path) {
			return false
		}
	}
	return true
}

// A search builds a Set, and notes all that it looks at.
type search struct {
	Set
	expanded map[string]bool // the folders of programs whose prefixes have been added
}

func newSearch(home, workspace string) *search {
	set := Set{home: home, root: workspace, variables: map[string]string{}, stamps: map[string]disk.Stamp{}}
	return &search{Set: set, expanded: map[string]bool{}}
}

func find(home, workspace string) *Set {
	s := newSearch(home, workspace)
	for _, dir := range filepath.SplitList(s.getenv("PATH")) {
		s.addPathFolder(dir)
	}
	for _, p := range places {
		s.addPlace(p)
	}
	for _, name := range certificateVariables {
		for _, path := range filepath.SplitList(s.getenv(name)) {
			s.add(path)
		}
	}
	s.addGitSettings()
	s.Paths = outermost(s.Paths)
	return &s.Set
}

// OfFolder returns a folder of programs that is not on the host's PATH, with what they need beside it.
func OfFolder(dir, home, workspace string) []string {
	s := newSearch(home, workspace)
	s.addPathFolder(dir)
	return outermost(s.Paths)
}

func (s *search) getenv(name string) string {
	s.variables[name] = os.Getenv(name)
	return s.variables[name]
}

// watch makes the Set last only until path changes.
func (s *search) watch(path string) {
	if _, known := s.stamps[path]; !known {
		s.stamps[path] = disk.StampOf(path)
	}
}

// exists watches the nearest folder above path, in which its coming or going shows. Most
// paths share one, which keeps the check of a Set short.
func (s *search) exists(path string) bool {
	dir := filepath.Dir(path)
	if _, watched := s.stamps[dir]; !watched && dir != path && !isFolder(dir) {
		s.exists(dir)
		return false
	}
	s.watch(dir)
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// locate returns where a path leads, if that may be given.
func (s *search) locate(path string) (real string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	path = filepath.Clean(path)
	if !s.exists(path) {
		return "", false
	}
	inWorkspace := func(link string) bool { return disk.Within(link, s.root) }
	real = disk.Resolve(path)
	if real != path && slices.ContainsFunc(disk.LinksIn(path), inWorkspace) {
		return "", false // a pull could point it anywhere
	}
	return real, !s.holdsTheUsersFiles(real)
}

// add gives a path, and reports whether a process can then read it.
func (s *search) add(path string) bool {
	real, ok := s.locate(path)
	if ok && !confine.OfTheSystem(real) {
		s.Paths = append(s.Paths, real)
	}
	return ok
}

// holdsTheUsersFiles reports whether a folder is, or is above, one in which all kinds of programs keep things.
func (s *search) holdsTheUsersFiles(dir string) bool {
	shared := []string{s.home, filepath.Dir(s.root), os.TempDir()}
	for base := range baseFolders {
		shared = append(shared, s.expand(base+"/"))
	}
	return slices.ContainsFunc(shared, func(path string) bool { return disk.Within(path, dir) })
}

// outermost sorts paths, and drops each that lies in another.
func outermost(paths []string) (kept []string) {
	const separator = string(filepath.Separator)
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(a+separator, b+separator) })
	for _, path := range paths {
		if len(kept) == 0 || !disk.Within(path, kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}
