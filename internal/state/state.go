package state

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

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
