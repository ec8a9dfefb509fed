package rules

import (
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
)

// A reading is how one tool reads the paths that it is given.
type reading struct {
	root string
	tool gate.Tool
}

// within says whether the tool would find a path in a folder. It is Maybe where that depends on
// something that is not known of the tool, such as which of its folders a relative path starts at.
func (r reading) within(path, dir string) (Truth, error) {
	if err := checkPath(path); err != nil {
		return Failure, err
	}
	dir, err := findFolder(r.root, dir)
	if err != nil {
		return Failure, err
	}
	starts := r.tool.Starts
	if len(starts) == 0 {
		starts = []string{r.root}
	}
	inside := 0
	for _, start := range starts {
		found, err := withinFrom(absolute(r.root, start), path, dir)
		if err != nil {
			return Failure, err
		}
		if found {
			inside++
		}
	}
	isServers := r.tool.Server != ""
	switch {
	case mayExpand(path):
		return Maybe, nil
	case isServers && len(r.tool.Starts) == 0 && !filepath.IsAbs(path):
		return Maybe, nil
	case inside == len(starts):
		return True, nil
	case inside > 0:
		return Maybe, nil
	case isServers && r.mayBeRooted(path, dir):
		return Maybe, nil
	}
	return False, nil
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
	if filepath.IsAbs(path) && under(filepath.Clean(path), r.root) {
		return false // it says where in the workspace it is
	}
	for above := filepath.Dir(dir); ; above = filepath.Dir(above) {
		if under(filepath.Join(above, path), dir) {
			return true
		}
		if above == r.root || above == filepath.Dir(above) {
			return false
		}
	}
}
