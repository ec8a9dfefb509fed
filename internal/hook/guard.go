package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A mention is a path that a call of the client's own tools names.
type mention struct {
	path string // absolute
	// mayCreate is for a path that is surely a file's, and so counts even if there is none yet.
	mayCreate bool
	// isBareWord is for one such as "private" in a command, which need not mean the folder of that name.
	isBareWord bool
}

// guard answers for a call that leads to something hidden. What hide names and the state folder are
// denied, and a secret asks. It goes only by the call's arguments: no kernel holds these tools.
// So it does not see what `grep -r` or a script comes upon, nor a file that the user mentions with @.
func (c *call) guard(tool clientTool) Answer {
	args := rawjson.Salvage(c.args)
	dir := cmp.Or(c.dir, c.project)
	var mentions []mention
	var s search
	switch tool.touches {
	case byPath:
		for _, key := range []string{"file_path", "notebook_path", "path"} {
			if written := args.TextOf(key); written != "" {
				mentions = append(mentions, mention{path: pathFrom(dir, written), mayCreate: true})
			}
		}
	case byCommand:
		mentions = mentionsIn(args.TextOf("command"), dir)
	case byNames, bySearch:
		s = searchOf(args, dir, tool.touches)
		mentions = s.mentions()
	}
	if len(mentions) == 0 {
		return Answer{}
	}

	host := &run.Host{Places: c.Places, Hidden: c.hidden}
	profile, err := host.Hiding(nil, host.Vars())
	if err != nil {
		return doubt(err)
	}
	var paths []string
	for _, m := range mentions {
		paths = append(paths, m.path)
	}
	found, err := profile.Look(paths, s.trees())
	var a Answer
	for _, m := range slices.Concat(mentions, s.reaches(found)) {
		a = stricter(a, c.judge(m, found))
	}
	if err != nil {
		return stricter(a, doubt(err))
	}
	return a
}

func (c *call) judge(m mention, found *confine.Findings) Answer {
	cause := found.Why(m.path)
	wouldBeSecret := m.mayCreate && found.WouldHide(m.path)
	if wouldBeSecret || found.HoldsSecrets(m.path) {
		cause = max(cause, confine.AsSecret)
	}
	says := func(effect Effect, what string) Answer {
		reason := fmt.Sprintf("%.200q %s", disk.Short(c.Root, m.path), what)
		return Answer{Effect: effect, Reason: reason, Remedy: audit.ByNothing}
	}
	hidden := Deny
	if info, err := os.Stat(m.path); m.isBareWord && err == nil && info.IsDir() {
		hidden = Ask
	}
	switch {
	case cause == confine.NotHidden || c.isClientsWork(m.path):
		return Answer{}
	case cause == confine.AsState:
		return says(hidden, "is hidden, since it is toolgrade's own state")
	case cause == confine.ByHide:
		return says(hidden, "is hidden by hide in "+workspace.File)
	case c.bypasses:
		// The client would prompt even so, or refuse the call if no one is there. This question is
		// no rule of the user's, who has said that they want none.
		return Answer{}
	case wouldBeSecret:
		return says(Ask, "has the name of a secret")
	}
	return says(Ask, "may hold a secret")
}

// pathFrom reads a path as the client's file tools do.
func pathFrom(dir, written string) string {
	path := strings.TrimSpace(written)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", "~/") {
		path = home + path[1:]
	}
	return disk.From(dir, path)
}

// hidden is what setup and init have recorded, and what the config says now. Either may be unreadable.
func (c *call) hidden() (paths []string) {
	if c.record != nil {
		paths = c.record.Hide
	}
	if c.config == nil {
		return paths
	}
	accepted, _ := c.Accepted(c.config) // nil adds nothing
	return slices.Concat(paths, accepted.Hidden(c.config))
}

// isClientsWork reports whether a path is in the folder where the client keeps this conversation's
// long results, or in its memory, which a worktree shares with the main checkout. Tools may
// not read those, but the client can't work without them.
func (c *call) isClientsWork(path string) bool {
	own := disk.Resolve(filepath.Dir(c.transcript))
	projects := filepath.Dir(own)
	path = disk.Resolve(path)
	if filepath.Base(projects) != "projects" || !disk.Within(path, projects) {
		return false
	}
	_, inProject, _ := strings.Cut(disk.Short(projects, path), "/")
	return disk.Within(path, own) || strings.HasPrefix(inProject+"/", "memory/")
}
