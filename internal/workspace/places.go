package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/state"
)

// Places are a workspace, as absolute paths with no links, and the state folder.
//
// A workspace is known by its repository. A linked worktree has the records of the main checkout,
// and its .toolgrade too, unless it has its own.
type Places struct {
	Root     string // where tools run
	Main     string // Root or, in a linked worktree, the same folder of the main checkout
	State    state.Folder
	Supplied *Supplied // nil but for a service

	files string // the one of the two that has .toolgrade; "" for Root
	alone bool   // Root has a record of init of its own
	trial string // a folder that stands in for .toolgrade and for that record, or ""
}

// Locate resolves a workspace and a state folder, which it makes if need be. An empty
// home is the default of [state.Find].
func Locate(dir, home string) (Places, error) {
	root, err := ResolveRoot(dir)
	if err != nil {
		return Places{}, err
	}
	folder, err := state.Find(home)
	if err != nil {
		return Places{}, err
	}
	if disk.Within(folder.Dir(), root) || disk.Within(root, folder.Dir()) {
		return Places{}, hint.Wrap(nested("the state folder "+folder.Dir(), root),
			"work in a project's own folder, or set TOOLGRADE_HOME to a folder apart from it")
	}
	p := placesAt(root)
	p.State = folder
	p.alone = p.Main != root && disk.Exists(folder.Workspace(root))
	return p, folder.Make()
}

// placesAt returns a workspace with no state folder.
func placesAt(root string) Places {
	p := Places{Root: root, Main: mainOf(root)}
	if !hasConfig(root) && hasConfig(p.Main) {
		p.files = p.Main
	}
	return p
}

// mainOf returns the counterpart of a folder in the main checkout of its repository.
func mainOf(dir string) string {
	top := gitdir.CheckoutOf(dir)
	if top == "" {
		return dir
	}
	return filepath.Join(gitdir.MainCheckout(top), strings.TrimPrefix(dir, top))
}

func hasConfig(dir string) bool { return disk.Exists(filepath.Join(dir, File)) }

// Alone returns the places of a worktree that is to have a record of its own, as init gives it.
func (p Places) Alone() Places {
	p.alone = true
	return p
}

// InMain returns places in which a new .toolgrade is made in the main checkout, where each worktree finds it.
func (p Places) InMain() Places {
	if !hasConfig(p.Root) {
		p.files = p.Main
	}
	return p
}

// OnTrial returns places whose config, policy and record are in a folder of the state folder. What is
// saved or added there changes nothing in the workspace, and counts as shown nowhere else.
func (p Places) OnTrial() Places {
	p.trial = p.State.SetupTrial(p.Main)
	return p
}

// IsOnTrial reports whether the places are those of [Places.OnTrial].
func (p Places) IsOnTrial() bool { return p.trial != "" }

// Path returns where a file or a folder is that is written from the workspace's root, as [File] is.
func (p Places) Path(written string) string {
	switch {
	case p.trial != "" && slices.Contains([]string{File, LocalFile, PolicyFile}, written):
		return filepath.Join(p.trial, filepath.Base(written))
	case written == LocalFile: // it is never committed, so only the main checkout has it
		return disk.From(cmp.Or(p.Main, p.Root), written)
	case strings.HasPrefix(written+"/", Dir+"/"):
		return disk.From(cmp.Or(p.files, p.Root), written)
	}
	return disk.From(p.Root, written)
}

// recordRoot returns the folder that init's record is of.
func (p Places) recordRoot() string {
	if p.alone {
		return p.Root
	}
	return cmp.Or(p.Main, p.Root)
}

// RecordFile returns where init's record is.
func (p Places) RecordFile() string {
	if p.trial != "" {
		return filepath.Join(p.trial, "record.json")
	}
	return p.State.Workspace(p.recordRoot())
}

func nested(folder, root string) error {
	return fmt.Errorf("%s and the workspace %s lie one inside the other, so a tool could write the state", folder, root)
}

// TempDir returns where scratch folders are made, or "" for the system's, which a service never uses.
func (p Places) TempDir() string {
	if p.Supplied == nil {
		return ""
	}
	return cmp.Or(p.Supplied.Scratch, os.DevNull)
}

// ResolveRoot returns a workspace's folder as an absolute path with no links.
func ResolveRoot(dir string) (string, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	return root, hint.Wrap(err, "name a folder that exists")
}

// LocateHome is [Locate] for a command that needs no workspace.
func LocateHome() (Places, error) {
	folder, err := state.Find("")
	if err != nil {
		return Places{}, err
	}
	return Places{State: folder}, folder.Make()
}

// Find returns the nearest folder, from dir upwards, that has a config, or else dir. In a linked
// worktree, the config of the main checkout's same folder counts, and no folder above the worktree does.
func Find(dir string) string {
	if root, found := find(dir); found {
		return root
	}
	return dir
}

func find(dir string) (root string, found bool) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", false
	}
	if real := disk.Resolve(abs); mainOf(real) != real {
		top := gitdir.CheckoutOf(real)
		for at := real; disk.Within(at, top); at = filepath.Dir(at) {
			if hasConfig(at) || hasConfig(mainOf(at)) {
				return at, true
			}
		}
		return "", false
	}
	for !hasConfig(abs) && abs != filepath.Dir(abs) {
		abs = filepath.Dir(abs)
	}
	return abs, hasConfig(abs)
}

// FindOrTop is [Find], but that with no config it returns the top of the checkout that dir is in.
// A repository of the whole home folder is no project's.
func FindOrTop(dir string) string {
	if root, found := find(dir); found {
		return root
	}
	real, err := ResolveRoot(dir)
	if err != nil {
		return dir // Locate reports it
	}
	top := gitdir.CheckoutOf(real)
	home, _ := os.UserHomeDir() // with none, no repository holds it
	if top == "" || (home != "" && disk.Within(disk.Resolve(home), top)) {
		return dir
	}
	return top
}
