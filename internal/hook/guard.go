package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// guardHidden answers for a call that names a hidden file or folder, and returns nil for any other.
func (c *call) guard(_ clientTool) Answer {
	args, _ := rawjson.Split(c.args) // Parse has checked it
	written := cmp.Or(args.TextOf("file_path"), args.TextOf("notebook_path"), args.TextOf("path"))
	if written == "" {
		return Answer{}
	}
	path := strings.TrimSpace(written)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", "~/") {
		path = home + path[1:]
	}
	path = disk.From(cmp.Or(c.dir, c.project), path)
	if c.isClientsWork(path) {
		return Answer{}
	}
	denied := Answer{Effect: Deny, Reason: fmt.Sprintf("%.200q is hidden by hide in %s", written, workspace.File)}
	host := &run.Host{Places: c.Places, Hidden: c.hidden}
	profile := confine.Profile{State: c.State.Dir()}
	if err := host.Hide(&profile, nil, host.Vars()); err != nil {
		return denied // doubt refuses
	}
	hidden, err := profile.Hides(path)
	switch {
	case err != nil:
		return denied
	case !hidden:
		return Answer{}
	}
	byKey := confine.Profile{State: profile.State, Hide: profile.Hide}
	if isByKey, err := byKey.Hides(path); isByKey || err != nil {
		return denied
	}
	// Making a .env is ordinary work, and it has nothing to give away yet.
	if !disk.Exists(path) && disk.Within(disk.Resolve(path), c.Root) {
		return Answer{Effect: Ask, Reason: fmt.Sprintf("%.200q has the name of a secret", written)}
	}
	return Answer{Effect: Deny, Reason: fmt.Sprintf("%.200q is hidden, since it has the name of a secret", written)}
}

// hidden is what setup and init have recorded, and what the config says now. Either may be unreadable.
func (c *call) hidden() []string {
	hidden := c.hide
	if c.config != nil {
		accepted, _ := c.Accepted(c.config) // nil adds nothing
		hidden = slices.Concat(hidden, accepted.Hidden(c.config))
	}
	return hidden
}

// isClientsWork reports whether a path is in the folder where the client keeps this project's
// notes and long results. Tools may not read it, but the client can't work without it.
func (c *call) isClientsWork(path string) bool {
	dir := filepath.Dir(c.transcript)
	return filepath.Base(filepath.Dir(dir)) == "projects" && disk.Within(disk.Resolve(path), disk.Resolve(dir))
}
