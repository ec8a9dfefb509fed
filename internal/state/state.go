// Package state owns the layout of the state folder: what a host keeps outside every
// workspace, where no confined tool can read or write it. docs/formats.md describes each file.
package state

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Folder is a state folder.
type Folder struct{ dir string }

// At returns the state folder at an absolute path. It touches no file.
func At(dir string) Folder { return Folder{dir} }

// Nowhere is the state of a host that has no writable folder. Nothing is found in it, and
// nothing can be stored.
func Nowhere() Folder { return Folder{os.DevNull} }

// OnDisk is false for [Nowhere].
func (f Folder) OnDisk() bool { return f != Nowhere() }

// Find returns the state folder at dir with its links resolved. An empty dir is
// $TOOLGRADE_HOME, or toolgrade in the user's state directory.
func Find(dir string) (_ Folder, err error) {
	if dir == "" {
		dir, err = defaultDir()
	}
	if err != nil {
		return Folder{}, hint.Command(err, "name a state folder", "set TOOLGRADE_HOME")
	}
	dir, err = filepath.Abs(dir)
	return Folder{disk.Resolve(dir)}, err
}

func defaultDir() (string, error) {
	if dir := os.Getenv("TOOLGRADE_HOME"); dir != "" {
		return dir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "toolgrade"), nil
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "toolgrade"), err
	}
	dir, err := os.UserHomeDir()
	return filepath.Join(dir, ".local", "state", "toolgrade"), err
}

// Make creates the folder if need be, and closes it to other users.
func (f Folder) Make() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return hint.Command(err, "choose a state folder that you can write",
			"set TOOLGRADE_HOME to a folder that you can write")
	}
	info, err := os.Stat(f.dir)
	switch {
	case err != nil || info.Mode().Perm()&0o077 == 0 || runtime.GOOS == "windows":
	case info.Mode()&os.ModeSticky != 0:
		err = fmt.Errorf("the state folder %s is shared with other users", f.dir)
	default:
		err = os.Chmod(f.dir, 0o700)
	}
	return hint.Command(err, "choose a state folder of your own", "set TOOLGRADE_HOME to a folder of your own")
}

// Dir is the folder itself.
func (f Folder) Dir() string { return f.dir }

// Approvers holds this host's root keys.
func (f Folder) Approvers() string { return filepath.Join(f.dir, "approvers") }

// Key is the approver's key that init makes.
func (f Folder) Key() string { return filepath.Join(f.dir, "approver_key") }

// KeyPointer holds the path of the key that init was given.
func (f Folder) KeyPointer() string { return filepath.Join(f.dir, "default_key") }

// Ledger is the ledger of a host that names no other store.
func (f Folder) Ledger() string { return filepath.Join(f.dir, "ledger.jsonl") }

// Seen is the folder in which the host notes how far it has read each ledger.
func (f Folder) Seen() string { return filepath.Join(f.dir, "seen") }

// Audit is the audit log.
func (f Folder) Audit() string { return filepath.Join(f.dir, "audit.jsonl") }

// WitnessLog has a line for each tool's witness, in the form of the audit log.
func (f Folder) WitnessLog() string { return filepath.Join(f.dir, "witnesses.jsonl") }

// OperatorPolicy is the policy that binds every workspace.
func (f Folder) OperatorPolicy() string { return filepath.Join(f.dir, "policy.toml") }

// Workspaces is the folder of init's records.
func (f Folder) Workspaces() string { return filepath.Join(f.dir, "workspaces") }

// Workspace is init's record of the workspace at root.
func (f Folder) Workspace(root string) string {
	return filepath.Join(f.Workspaces(), fmt.Sprintf("%x.json", sha256.Sum256([]byte(root))))
}

// Login is the OAuth login to a remote server of the workspace at root.
func (f Folder) Login(root, server string) string {
	return filepath.Join(f.dir, "logins", fmt.Sprintf("%x.json", sha256.Sum256([]byte(root+"\x00"+server))))
}

// Witness is the report of a passed witness, by its hash.
func (f Folder) Witness(hash string) string {
	return filepath.Join(f.dir, "witness", filepath.Base(strings.TrimPrefix(hash, "sha256:"))+".json")
}
