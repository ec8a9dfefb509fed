package run

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Witnessing is what sets a witness's process apart from a call's.
type Witnessing struct {
	// Budget bounds the requests of probes.
	Budget egress.Budget
	// Replies tell how far a call got.
	Replies egress.Replies
	// Sealed is for a tool that policy would deny. It has no network, and it can write
	// nowhere but in the copy of the workspace that it runs in.
	Sealed bool
	// Offline is for the trial of a server's writers. Whatever its recipe says, it holds no secret, and
	// its proxy has no entry: that sends nothing, and learns what was asked for.
	Offline bool
	// Lookups records the missing files that it looks for.
	Lookups bool
}

// profile resolves a recipe's reach into what the kernel and the proxy enforce.
func (h *Host) profile(p Placement, vars *launch.Vars, secrets masking) (*confine.Profile, error) {
	limits := launch.Stricter(p.Process.Limits, p.Shown.Limits)
	profile := &confine.Profile{State: h.State.Dir(), Limits: confine.Limits(limits)}
	profile.WatchReads = p.Witness != nil // it costs each open, so a call does without
	profile.WatchLookups = p.Witness != nil && p.Witness.Lookups
	p.setNetwork(profile, secrets)
	hide := slices.Concat(p.Process.Hide, p.Shown.Hide, secrets.files(vars.File))
	// An env_file is neither signed nor recorded, so an edit of it must not move a path.
	vars = vars.OfHost()
	if err := h.Hide(profile, hide, vars); err != nil {
		return nil, err
	}
	if err := h.setReads(profile, p, vars); err != nil {
		return nil, err
	}
	if p.Power == Writer {
		if err := p.setWrites(profile, vars); err != nil {
			return nil, err
		}
	}
	return profile, h.hideUnpinned(profile, p, vars)
}

// hideUnpinned hides the files that are not pinned because they were hidden, even if they are secrets no more.
func (h *Host) hideUnpinned(profile *confine.Profile, p Placement, vars *launch.Vars) error {
	files := p.Code.HiddenFiles()
	for _, file := range p.Code.HiddenFiles() {
		if vars.Workspace != h.Root && disk.Within(file, h.Root) { // it runs in a witness's copy
			files = append(files, filepath.Join(vars.Workspace, disk.Short(h.Root, file)))
		}
	}
	for _, file := range files {
		if disk.WithinAny(file, profile.Writes) { // where nothing can be hidden
			return h.unpinnedError(file)
		}
	}
	profile.Hide = append(profile.Hide, files...)
	profile.Lift = slices.DeleteFunc(profile.Lift, func(name string) bool { return slices.Contains(files, name) })
	return nil
}

// unpinnedError refuses a process from which one of its code's hidden files can't be kept.
func (h *Host) unpinnedError(file string) error {
	err := fmt.Errorf("it could now load %s, which is not pinned because it was hidden", disk.Short(h.Root, file))
	return hint.Wrap(err, "adopt it again")
}

// approved reports whether the keys that rest on an approver's word apply. Until then a
// reach is a claim, and only restricts.
func (p Placement) approved() bool { return p.Power != Bare && (p.Signed || p.Witness != nil) }

func (p Placement) sealed() bool { return p.Witness != nil && p.Witness.Sealed }

func (p Placement) offline() bool { return p.Witness != nil && p.Witness.Offline }

func (p Placement) setNetwork(profile *confine.Profile, secrets masking) {
	// A tool that works without a host is refused it just as its witness was, since it may not outlive a failed lookup.
	isHost := func(pattern string) bool { return !strings.ContainsAny(pattern, "/~") }
	takesAll := slices.ContainsFunc(p.Tolerated, isHost)
	switch {
	case p.Power == Bare || p.sealed():
		return
	case p.offline():
		profile.Network = confine.NetworkEgress
		profile.Egress = egress.Config{Learn: true}
		return
	case p.Process.Network && p.Unshown:
		return
	case p.Process.Network:
		profile.Network = confine.NetworkOpen
		return
	case len(p.Process.Egress) == 0 && p.Witness == nil && !takesAll:
		return
	}
	// A witness has a proxy even with no entry. It sends nothing, and learns what was asked for.
	profile.Network = confine.NetworkEgress
	profile.Egress = egress.Config{AnyMethod: p.Power == Writer, Secrets: secrets.byKey, TakesAll: takesAll}
	if p.Witness != nil {
		profile.Egress.Learn = true
		profile.Egress.Replies = &p.Witness.Replies
		profile.Egress.Budget = &p.Witness.Budget
	}
	for _, entry := range p.Process.Egress {
		if !p.approved() {
			entry = allow.Unsigned(entry)
		}
		entry.Secrets = slices.Concat(entry.Secrets, secrets.forAnyHost)
		profile.Egress.Entries = append(profile.Egress.Entries, entry)
	}
}

// setCode lets a process read its own code. Of a copy, that leaves out what is hidden in the
// original, but for the program itself.
func (p Placement) setCode(profile *confine.Profile, start pin.Start) {
	profile.Code = slices.Clone(start.Own)
	if p.Copy == nil || p.Copy == p.Code.Tree { // a package has no original
		return
	}
	profile.Copies = []confine.Copy{{Path: p.Copy.Base, Of: p.Code.Tree.Base}}
	for _, link := range p.Code.Tree.Borrowed {
		borrowed := confine.Copy{Path: filepath.Join(p.Copy.Base, link.Path), Of: link.Target}
		profile.Copies = append(profile.Copies, borrowed)
	}
	inCopy := func(word string) bool { return disk.Within(word, p.Copy.Base) }
	if i := slices.IndexFunc(start.Args, inCopy); i >= 0 && gather.IsCode(start.Args[i]) {
		profile.Code = append(profile.Code, start.Args[i])
	}
}

func (p Placement) setWrites(profile *confine.Profile, vars *launch.Vars) (err error) {
	profile.Writes, err = names(p.Process.Writes, vars)
	switch {
	case !p.sealed():
	case p.Process.Writes == nil:
		profile.Writes = []string{vars.Workspace}
	default:
		outside := func(path string) bool { return !disk.Within(path, vars.Workspace) }
		profile.Writes = slices.DeleteFunc(profile.Writes, outside)
	}
	return err
}

func names(written []string, vars *launch.Vars) ([]string, error) {
	paths := make([]string, len(written))
	for i := range written {
		var err error
		paths[i], err = vars.Name(written[i])
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// Hide makes a profile hide the secrets, what the workspace hides from every confined process, and own.
// A process that runs in a copy of the workspace can still name the original, so each
// path is hidden in both.
func (h *Host) Hide(profile *confine.Profile, own []string, vars *launch.Vars) error {
	profile.Unread = h.Unread
	return h.hide(profile, slices.Concat(h.Hidden(), own), vars)
}

func (h *Host) hide(profile *confine.Profile, written []string, vars *launch.Vars) error {
	places := []*launch.Vars{vars}
	if vars.Workspace != h.Root {
		places = append(places, h.Vars())
	}
	if h.Beside != "" {
		places = append(places, &launch.Vars{Workspace: h.Beside})
	}
	profile.Secrets.Home = homeFolder()
	written = slices.DeleteFunc(written, func(path string) bool { return path == launch.SecretsName })
	for _, place := range places {
		paths, err := names(written, place)
		if err != nil {
			return err
		}
		profile.Hide = append(profile.Hide, paths...)
		profile.Secrets.Workspaces = append(profile.Secrets.Workspaces, place.Workspace)
	}
	return nil
}

// Hiding returns a profile that grants nothing, and has only what [Host.Hide] hides and the state folder.
func (h *Host) Hiding(own []string, vars *launch.Vars) (confine.Profile, error) {
	profile := confine.Profile{State: h.State.Dir()}
	err := h.Hide(&profile, own, vars)
	return profile, err
}

// MayHide reports whether the workspace hides a path from every confined process, or that is in doubt.
func (h *Host) MayHide(path string) bool {
	profile, err := h.Hiding(nil, h.Vars())
	if err != nil {
		return true
	}
	hidden, err := profile.Hides(path)
	return hidden || err != nil
}

// homeFolder returns where the user's secrets would be, or "" for a user with no such place.
// A service often runs with no HOME, though its account has a folder that still holds keys.
func homeFolder() string {
	if home, err := os.UserHomeDir(); err == nil {
		return disk.Resolve(home)
	}
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil && filepath.IsAbs(account.HomeDir) {
		return disk.Resolve(account.HomeDir)
	}
	return ""
}
