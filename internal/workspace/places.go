package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/state"
)

// Places are a workspace, as an absolute path with no links, and the state folder.
type Places struct {
	Root     string
	State    state.Folder
	Supplied *Supplied // nil but for a service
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
	return Places{Root: root, State: folder}, folder.Make()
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

// Find returns the nearest folder, from dir upwards, that has a config, or else dir.
func Find(dir string) string {
	abs, err := filepath.Abs(dir)
	for at := abs; err == nil; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, File)); err == nil {
			return at
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	return dir
}
