package rules

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
)

// A reading is how one tool reads the paths that it is given.
type reading struct {
	root string
	tool gate.Tool
	seen map[string]fs.FileInfo // in this one call of within()
}

// targetsOf returns each place that the tool may take a path for: from each of its starts,
// and with "~" as the home folder and as a name.
func (r reading) targetsOf(path string) (targets []string, err error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	expanded, err := expandHome(path)
	if err != nil {
		return nil, err
	}
	starts := r.tool.Starts
	if len(starts) == 0 {
		starts = []string{r.root}
	}
	var spellings []string
	for _, start := range starts {
		start = absolute(r.root, start)
		spellings = append(spellings, absolute(start, path), absolute(start, expanded))
	}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		target, err := targetOf(spelling)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// within says whether the tool would find a path, which has these targets, in a real folder. It is Maybe where
// that depends on something that is not known of the tool, such as which of its folders a relative path starts at.
func (r reading) within(path string, targets []string, dir string) Truth {
	isServers := r.tool.Server != ""
	startsAnywhere := isServers && len(r.tool.Starts) == 0 && !filepath.IsAbs(path)
	if startsAnywhere || mayExpand(path) {
		return Maybe
	}
	inside := 0
	for _, target := range targets {
		if r.under(target, dir) {
			inside++
		}
	}
	switch {
	case inside == len(targets):
		return True
	case inside > 0, isServers && r.mayBeRooted(path, dir):
		return Maybe
	}
	return False
}

// mayExpand reports whether a path begins with what some tools replace: another user's ~, or a variable.
func mayExpand(path string) bool {
	first, _, hasMore := strings.Cut(filepath.ToSlash(path), "/")
	namesHome := strings.HasPrefix(first, "~") && first != "~"
	return hasMore && (namesHome || strings.HasPrefix(first, "$"))
}

// mayBeRooted reports whether a path would be in dir for a server that has a root above dir. That
// root may be in a file of its own, and a server may put it before an absolute path too.
func (r reading) mayBeRooted(path, dir string) bool {
	if filepath.IsAbs(path) && r.under(filepath.Clean(path), r.root) {
		return false // it says where in the workspace it is
	}
	for above := filepath.Dir(dir); ; above = filepath.Dir(above) {
		if r.under(filepath.Join(above, path), dir) {
			return true
		}
		if above == r.root || above == filepath.Dir(above) {
			return false
		}
	}
}
