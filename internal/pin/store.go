package pin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/state"
)

// A Store keeps copies of code, in which nothing ever writes, and installed packages. Each
// is a folder that is named by its sum.
type Store struct {
	hasher filetree.Hasher
	folder state.Folder
}

// NewStore returns the store in a state folder.
func NewStore(folder state.Folder) *Store { return &Store{folder: folder} }

// Path returns the folder of the copy with a sum.
func (s *Store) Path(sum string) string { return filepath.Join(s.folder.Code(), filepath.Base(sum)) }

// Hold keeps other processes from pruning until release is called.
func (s *Store) Hold() (release func(), err error) {
	lock := flock.New(s.folder.CodeLock())
	return func() { lock.Close() }, lock.RLock()
}

// ErrAltered marks a copy that no longer has the sum in its name.
var ErrAltered = errors.New("its pinned copy was altered")

// Copy returns the checked copy of c, and makes it if there is none. It is nil for
// code with nothing to copy, and for code that runs in place.
func (s *Store) Copy(c *Code) (*Tree, error) {
	switch {
	case c.Tree == nil || c.InPlace:
		return nil, nil
	case c.Package != nil && c.Tree.Sum != c.Package.Tree:
		return nil, ErrAltered
	case c.Package != nil:
		return c.Tree, nil
	}
	dir := s.Path(c.Tree.Sum)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := s.write(c.Tree); err != nil {
			return nil, fmt.Errorf("pinning a copy: %w", err)
		}
	}
	copy, err := s.hasher.Folder(dir, nil)
	if disk.Passing(err) {
		return nil, fmt.Errorf("checking its pinned copy: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrAltered, err)
	}
	if copy.Sum != c.Tree.Sum {
		return nil, fmt.Errorf("%w: %s", ErrAltered, strings.Join(compare(c.Tree, copy), ", "))
	}
	return copy, nil
}

// setAside renames an altered folder, since a tool may have kept data in it.
func setAside(dir string) error {
	return os.Rename(dir, fmt.Sprintf("%s.altered-%d", dir, time.Now().UnixNano()))
}

// build fills a new folder in parent, and then gives it the name that fill returns.
func (s *Store) build(parent string, fill func(dir string) (sum string, err error)) error {
	release, err := s.Hold()
	if err != nil {
		return err
	}
	defer release()
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "tmp-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	sum, err := fill(dir)
	if err != nil {
		return err
	}
	err = os.Rename(dir, filepath.Join(parent, sum))
	if errors.Is(err, fs.ErrExist) {
		return nil // another process was first
	}
	return err
}

func (s *Store) write(t *Tree) error {
	return s.build(s.folder.Code(), func(dir string) (string, error) {
		for _, f := range t.Files {
			if err := copyEntry(dir, t.Base, f); err != nil {
				return "", err
			}
		}
		return t.Sum, nil
	})
}

// copyEntry puts one entry of the tree at base into dir. A link leads to the copy of its target, and never out of dir.
func copyEntry(dir, base string, f filetree.File) error {
	to := filepath.Join(dir, f.Path)
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if f.Kind != "link" {
		return copyFile(to, filepath.Join(base, f.Path), f)
	}
	target, _ := filepath.Rel(filepath.Dir(to), filepath.Join(dir, f.Sum)) // both are absolute
	return os.Symlink(target, to)
}

// copyFile hashes the bytes as it copies them, so an edit since the scan never reaches the store.
func copyFile(to, from string, f filetree.File) error {
	mode := fs.FileMode(0o400)
	if f.Kind == "exec" {
		mode = 0o500
	}
	// A child that is forked meanwhile would hold the file open for writing, and so fail its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	sum, err := filetree.CopySum(out, from)
	err = errors.Join(err, out.Close())
	if err == nil && sum != f.Sum {
		err = fmt.Errorf("%s changed while it was being copied", f.Path)
	}
	return err
}
