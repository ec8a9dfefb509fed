package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Bound is the most that a host lets any manifest reach. It is checked twice: when a
// tool is looked up, so that its author is told, and against the very profile of each start,
// since a link can come to lead elsewhere.
type Bound struct {
	reads, writes []string // absolute, or from the workspace
	hosts         allow.Hosts
	env           []string
}

// NewBound follows the links in absolute paths now, once. Those below the workspace it never
// follows: a tool that may write there could move the bound.
func NewBound(root string, reads, writes, hosts, env []string) (*Bound, error) {
	b := &Bound{env: slices.Clone(env)}
	for i, path := range slices.Concat(writes, reads) {
		if path == "" || launch.Refers(path) || path[0] == '~' {
			return nil, hint.Wrap(fmt.Errorf("the bound has the path %q", path),
				`write it from the workspace or from /, with no variable; "." is the workspace`)
		}
		if filepath.IsAbs(path) && !disk.Within(path, root) {
			path = disk.Resolve(path)
		}
		b.reads = append(b.reads, path) // a writer can read what it may write
		if i < len(writes) {
			b.writes = append(b.writes, path)
		}
	}
	var err error
	b.hosts, err = allow.ParseHosts(hosts)
	if err != nil {
		return nil, fmt.Errorf("the bound: %w", err)
	}
	return b, nil
}

// narrow returns as much of some paths as the bound covers. It is for what a manifest gets without
// naming it, such as a repository that other tenants share. b may be nil.
func (b *Bound) narrow(root string, paths []string) []string {
	if b == nil {
		return paths
	}
	var bounds []string
	for _, path := range b.reads {
		bounds = append(bounds, disk.From(root, path))
	}
	// A bound below the workspace may have become a link, which is never followed.
	isLinked := func(path string) bool { return disk.Resolve(path) != path }
	return slices.DeleteFunc(Intersect(paths, bounds), isLinked)
}

func beyond(next, format string, args ...any) error {
	return hint.Wrap(fmt.Errorf("it asks for more than this host allows: "+format, args...), "%s", next)
}

var errUnconfined = beyond("claim read_only = true, or list what it changes in writes, and adopt it confined",
	"it would run unconfined")

// AdmitVariables refuses texts that name a variable beyond the bound. Each is JSON. Ask it
// before anything is expanded, and of all that can be: a schema's examples become a witness's arguments.
func (b *Bound) AdmitVariables(texts ...[]byte) error {
	for _, data := range texts {
		for i := 0; i < len(data); i++ {
			if data[i] != '"' {
				continue
			}
			end := rawjson.StringEnd(data, i)
			for _, r := range launch.References(rawjson.Unquote(data[i:end])) {
				if !slices.Contains(b.env, r.Name) {
					next := fmt.Sprintf("it may take only %q; a script can keep its own variables in a file", b.env)
					return beyond(next, "it takes %s from the environment", r.Name)
				}
			}
			i = end - 1
		}
	}
	return nil
}

// AdmitRecipe refuses a script that could never start within the bound.
func (h *Host) AdmitRecipe(c contract.ToolContract, build *judge.Build) error {
	if c.Claims().ReadOnly != contract.Yes && build.Process.Writes == nil {
		return errUnconfined
	}
	if !CanConfine() {
		return judge.SeeDoctor(fmt.Errorf("this host's bound on reach can't be enforced: %w", confine.Available()))
	}
	// As it would run in a witness, which is the most that it can get.
	asking := *build
	asking.FoundReads = slices.Concat(build.FoundReads, h.mentionedNow(build.Process, h.Vars(), true))
	if build.Err != nil { // its code may yet be written, and is checked when it starts
		asking.Code = new(pin.Code)
	}
	p := Placement{Build: &asking, Power: PowerFor(c, true), Witness: new(Witnessing), Vars: h.Vars().In(os.DevNull)}
	profile, err := h.profile(p, p.Vars, masking{})
	if err != nil {
		return err
	}
	return h.AdmitStart(p, profile, os.DevNull)
}

// AdmitStart refuses a process whose profile or code goes beyond the bound. profile is nil
// for one that is unconfined.
func (h *Host) AdmitStart(p Placement, profile *confine.Profile, scratch string) error {
	b := h.Bound
	switch {
	case profile == nil:
		return errUnconfined
	case profile.Network == confine.NetworkOpen:
		return beyond("list its hosts in egress", "network = true")
	}
	// A writer's witness runs in a copy of the workspace, to which the bound applies alike.
	within := func(path string, bounds []string) bool {
		path = disk.Resolve(path)
		return disk.Within(path, scratch) || slices.ContainsFunc(bounds, func(bound string) bool {
			return disk.Within(path, disk.From(h.Root, bound)) || disk.Within(path, disk.From(p.Vars.Workspace, bound))
		})
	}
	for _, path := range profile.Writes {
		if !within(path, b.writes) {
			next := fmt.Sprintf("keep writes within %q", b.writes)
			return beyond(next, "it writes %s", disk.Short(p.Vars.Workspace, path))
		}
	}
	for _, path := range slices.Concat(profile.Reads, profile.Lift, pinnedFiles(p)) {
		if !within(path, b.reads) && !confine.OfTheSystem(disk.Resolve(path)) && !isAbsentVenv(path) {
			next := fmt.Sprintf("give it reads, and keep those and its code within %q", b.reads)
			return beyond(next, "it reads %s", disk.Short(p.Vars.Workspace, path))
		}
	}
	for _, entry := range profile.Egress.Entries {
		if err := b.admitHost(entry); err != nil {
			return err
		}
	}
	return nil
}

// pinnedFiles returns the originals of the code that is copied, which the tool can read in its copy.
func pinnedFiles(p Placement) (paths []string) {
	if tree := p.Code.Tree; tree != nil {
		for _, file := range tree.Files {
			paths = append(paths, disk.From(tree.Base, file.Path))
		}
	}
	return paths
}

// isAbsentVenv knows the file that is granted beside every program, in case that is a Python's.
func isAbsentVenv(path string) bool {
	if filepath.Base(path) != "pyvenv.cfg" {
		return false
	}
	_, err := os.Lstat(path)
	return errors.Is(err, os.ErrNotExist)
}

func (b *Bound) admitHost(entry allow.Entry) error {
	if !b.hosts.Cover(entry.Host) {
		return beyond("name only hosts that this host allows", "it contacts %s", entry.Host)
	}
	if entry.PrivateNetwork {
		return beyond("name the address itself, if this host allows it", "private_network = true")
	}
	return nil
}
