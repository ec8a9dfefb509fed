package witness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A Copy stands in for the workspace in an unconfined witness. It shows accidents: a
// tool can still write to the real workspace by its path.
type Copy struct {
	Dir   string
	state map[string]entry
}

type entry struct {
	mode     fs.FileMode
	content  string // a file's hash, or a link's target
	modified time.Time
}

// NewCopy copies a workspace into the empty folder dir.
func NewCopy(ctx context.Context, workspace, dir string) (*Copy, error) {
	var names []string
	var size int64
	err := filepath.WalkDir(workspace, func(path string, d fs.DirEntry, err error) error {
		if disk.Within(path, filepath.Dir(dir)) { // the temporary folder may lie in the workspace
			return nil
		}
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		if isGone(err) && path != workspace {
			return nil
		}
		if err != nil {
			return err
		}
		names = append(names, disk.Short(workspace, path))
		size += info.Size()
		if len(names) > limit.PinnedFiles || size > limit.PinnedBytes {
			err := errors.New("it is past the limit of 200,000 files or 2 GiB")
			return hint.Wrap(err, "adopt the tool in a fresh clone, whose adoptions this one shares")
		}
		return ctx.Err()
	})
	for i := 1; err == nil && i < len(names); i++ {
		err = copyEntry(workspace, dir, names[i])
		if err == nil || isGone(err) {
			err = ctx.Err()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("copying the workspace for an unconfined witness: %w", err)
	}
	// With times well in the past, even a write that is undone at once shows.
	for _, name := range names {
		old, err := os.Lstat(filepath.Join(workspace, name))
		if err == nil && (old.IsDir() || old.Mode().IsRegular()) {
			// contents are compared in any case
			_ = os.Chtimes(filepath.Join(dir, name), time.Time{}, old.ModTime().Add(-2*time.Second))
		}
	}
	c := &Copy{Dir: dir}
	c.Changes(false)
	return c, nil
}

// isGone reports whether an error says that a file, or a folder above it, has been removed or
// replaced since it was listed. A build does that all the time, and the copy then goes without it.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func copyEntry(workspace, dir, name string) error {
	from, to := filepath.Join(workspace, name), filepath.Join(dir, name)
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(to, info.Mode().Perm()|0o700)
	case info.Mode()&fs.ModeSymlink != 0: // one that leads into the workspace must lead into the copy
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		target = disk.Resolve(disk.From(filepath.Dir(from), target))
		if disk.Within(target, workspace) {
			target = filepath.Join(dir, disk.Short(workspace, target))
		}
		return os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return nil
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// Changes returns what differs since the last call. With times, a touch counts.
func (c *Copy) Changes(times bool) (changes []confine.Attempt) {
	before, now := c.state, map[string]entry{}
	_ = filepath.WalkDir(c.Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil {
			now[path] = read(path, d)
		}
		return nil // what can't be read counts as removed
	})
	c.state = now
	var touched []confine.Attempt
	for _, path := range slices.Sorted(maps.Keys(now)) {
		old, is := before[path], now[path]
		wasTouched := times && !old.modified.Equal(is.modified)
		switch {
		case old.mode != is.mode || old.content != is.content:
			changes = append(changes, confine.Attempt{Op: "write", Target: path})
		case wasTouched && !is.mode.IsDir():
			changes = append(changes, confine.Attempt{Op: "write", Target: path})
		case wasTouched && filepath.Base(path) != ".git": // git makes and removes index.lock
			touched = append(touched, confine.Attempt{Op: "write in", Target: path})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if _, still := now[path]; !still {
			changes = append(changes, confine.Attempt{Op: "remove", Target: path})
		}
	}
	if len(changes) == 0 {
		return touched
	}
	return changes
}

func read(path string, d fs.DirEntry) (e entry) {
	info, err := d.Info()
	if err != nil {
		return e
	}
	e.mode, e.modified = info.Mode(), info.ModTime()
	if !e.mode.IsRegular() {
		e.content, _ = os.Readlink(path)
	} else if f, err := os.Open(path); err == nil {
		defer f.Close()
		sum := sha256.New()
		_, _ = io.Copy(sum, f) // a failure shows as a change
		e.content = string(sum.Sum(nil))
	}
	return e
}
