package witness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An Unread is a file or a folder that a tool was refused reading. That says nothing against
// the tool, since honest programs look in many places. It may be why the tool failed.
type Unread struct {
	Path   string `json:"path"`            // as the key reads would have it
	Hidden bool   `json:"hidden,omitzero"` // it is a secret, or hide names it
}

// maxUnread bounds how many a report keeps.
const maxUnread = 20

// Reads splits attempts into the refused reads that the key reads could allow, and all that are
// no reads. state is the state folder, which nothing opens to a tool.
func Reads(attempts []confine.Attempt, vars *launch.Vars, state string) (unread []Unread, rest []confine.Attempt) {
	for _, a := range attempts {
		switch {
		case !a.IsRead():
			rest = append(rest, a)
		case !a.Missing && canBeAllowed(a.Target, state):
			unread = append(unread, Unread{Path: vars.Redact(Written(vars, a.Target)), Hidden: a.Hidden})
		}
	}
	return unread, rest
}

func canBeAllowed(path, state string) bool {
	switch {
	case state != "" && disk.Within(path, state):
		return false
	case disk.Within(path, "/proc") || disk.Within(path, "/dev"): // its name would mean another thing in a later call
		return false
	}
	return utf8.ValidString(path) && !strings.Contains(path, "${") // or no entry of reads spells it
}

// Written returns an absolute path as an entry of reads. It starts from the workspace or the
// home folder where it can, so that a clone on another machine means the same by it.
func Written(vars *launch.Vars, path string) string {
	if disk.Within(path, vars.Workspace) {
		return filepath.Join("${workspace}", disk.Short(vars.Workspace, path))
	}
	if home, err := os.UserHomeDir(); err == nil && disk.Within(path, disk.Resolve(home)) {
		return filepath.Join("~", disk.Short(disk.Resolve(home), path))
	}
	return path
}

// noteUnread adds to the report those that it lacks.
func (r *run) noteUnread(unread []Unread) {
	for _, u := range unread {
		if !slices.Contains(r.Unread, u) && len(r.Unread) < maxUnread {
			r.Unread = append(r.Unread, u)
		}
	}
}

// MayNeed returns what it was refused reading, if it failed in a way that this could explain.
func (r Report) MayNeed() []Unread {
	if r.Verdict == Failed || r.Verdict == NeedsCase {
		return r.Unread
	}
	return nil
}

// DescribeUnread names the first few.
func DescribeUnread(unread []Unread) string {
	const most = 5
	var names []string
	for _, u := range unread {
		name := strings.TrimPrefix(u.Path, "${workspace}/")
		if u.Hidden {
			name += " (hidden)"
		}
		names = append(names, name)
	}
	names = text.Distinct(names)
	if len(names) > most {
		names = append(names[:most], "and more")
	}
	return strings.Join(names, ", ")
}
