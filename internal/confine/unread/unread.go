// Package unread has the patterns of files that a client's user does not want read, and matches them
// one name at a time, so that a search enters only the folders in which one can still match.
package unread

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// A Pattern names files and folders below Dir, in any letter case. What lies in such a folder is named too.
type Pattern struct {
	Dir string // absolute and clean
	// Glob is relative to Dir, with slashes. A part that is ** stands for any folders, and may not
	// be the last. The other parts are as doublestar reads them.
	Glob string
	// Except has globs of what Glob does not name after all. None reaches into a folder that is named.
	Except []string
}

const anyFolders = "**"

// Valid reports whether a glob is of the form that a [Pattern] needs.
func Valid(glob string) bool {
	parts := strings.Split(glob, "/")
	isBad := func(part string) bool { return part == "" || !doublestar.ValidatePattern(part) }
	return parts[len(parts)-1] != anyFolders && !slices.ContainsFunc(parts, isBad)
}

var special = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// Quote returns the glob that stands for a path as it is.
func Quote(path string) string { return special.Replace(filepath.ToSlash(path)) }

// Names reports whether the pattern names a clean, absolute path, or a folder above it. It follows no link.
func (p Pattern) Names(path string) bool {
	if path == p.Dir || !disk.Within(path, p.Dir) {
		return false
	}
	at := Start([]Pattern{p})
	for name := range strings.SplitSeq(disk.Short(p.Dir, path), "/") {
		if at.Names(name) {
			return true
		}
		at = at.Enter(name)
	}
	return false
}

// A Position is what is left to match of some patterns, in one folder.
type Position []rest

// A rest is the parts of one glob that are left.
type rest struct {
	parts   []string // in lower case; never empty
	written []string // all the glob's parts, in their own case
	glob    int      // which glob, of all
	pattern int      // which pattern it belongs to
	excepts bool
}

// Start returns the position in the Dir that some patterns share.
func Start(patterns []Pattern) (at Position) {
	for i, p := range patterns {
		for j, glob := range append([]string{p.Glob}, p.Except...) {
			at = append(at, rest{
				parts:   strings.Split(fold(glob), "/"),
				written: strings.Split(glob, "/"),
				glob:    len(at),
				pattern: i,
				excepts: j > 0,
			})
		}
	}
	return at
}

// fold takes the way through upper case, since some letters have two forms in lower case.
func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }

// next returns the parts that are left once a name has matched the first that is no **.
func (r rest) next(name string) (parts []string, matches bool) {
	parts = r.parts
	for parts[0] == anyFolders {
		parts = parts[1:]
	}
	return parts[1:], doublestar.MatchUnvalidated(parts[0], name)
}

// Names reports whether a pattern names an entry of the folder.
func (at Position) Names(name string) bool {
	name = fold(name)
	var named, excepted []int
	for _, r := range at {
		switch left, matches := r.next(name); {
		case !matches || len(left) > 0:
		case r.excepts:
			excepted = append(excepted, r.pattern)
		default:
			named = append(named, r.pattern)
		}
	}
	return slices.ContainsFunc(named, func(pattern int) bool { return !slices.Contains(excepted, pattern) })
}

// Enter returns the position in a subfolder. It is empty if nothing can be named there.
func (at Position) Enter(name string) (below Position) {
	name = fold(name)
	add := func(r rest) {
		same := func(other rest) bool { return other.glob == r.glob && len(other.parts) == len(r.parts) }
		if !slices.ContainsFunc(below, same) {
			below = append(below, r)
		}
	}
	for _, r := range at {
		if r.parts[0] == anyFolders {
			add(r)
		}
		if left, matches := r.next(name); matches && len(left) > 0 {
			r.parts = left
			add(r)
		}
	}
	if !slices.ContainsFunc(below, func(r rest) bool { return !r.excepts }) {
		return nil
	}
	return below
}

// Shallow returns the position less the globs that would go on to any depth from here.
func (at Position) Shallow() Position {
	return slices.DeleteFunc(slices.Clone(at), func(r rest) bool { return r.parts[0] == anyFolders })
}

// Spelled returns the names that the globs spell out for this folder, and whether none has a wildcard here.
func (at Position) Spelled() (names []string, all bool) {
	all = true
	for _, r := range at {
		if name := r.written[len(r.written)-len(r.parts)]; name == Quote(name) {
			names = append(names, name)
		} else {
			all = false
		}
	}
	return names, all
}

// Key is the same for two positions from one [Start] only if they match alike.
func (at Position) Key() string {
	var key []byte
	for _, r := range at {
		key = append(strconv.AppendInt(key, int64(r.glob), 10), ':')
		key = append(strconv.AppendInt(key, int64(len(r.parts)), 10), ' ')
	}
	return string(key)
}
