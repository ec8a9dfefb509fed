package wiring

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// beforeWrite is called before each step that changes the disk. A test dies there, or writes meanwhile.
var beforeWrite = func(step, path string) {}

// A writer replaces files in one step each. Its caller holds the lock that all repositories share.
//
// The new text is staged in the state folder, where no tool reads and git does not look. A
// rename needs one file system, so failing that it is staged in the git folder, and last beside
// the file. What a kill leaves there is removed by the next run.
type writer struct {
	state string
	git   string // "" outside a repository
}

const (
	stagedPrefix = ".toolgrade-staged-"
	// rescuePrefix marks a staged text that is whole, while it is being written over a file.
	rescuePrefix = ".toolgrade-rescue-"
)

func read(path string) (content, error) {
	data, err := limit.ReadFile(path, 4*limit.Message)
	if errors.Is(err, fs.ErrNotExist) {
		return content{}, nil
	}
	return content{text: string(data), exists: err == nil}, err
}

// target returns the file that a path leads to, even through a link to one that is not there yet.
func target(path string) string {
	const maxLinks = 40
	for range maxLinks {
		path = disk.Resolve(path)
		link, err := os.Readlink(path)
		if err != nil {
			break
		}
		path = disk.From(filepath.Dir(path), link)
	}
	return path
}

var errChanged = errors.New("another program keeps changing it")

// update applies an edit to what a file holds. If another program writes the file meanwhile, the
// edit is applied again to that. Without a lock that both take, a write that falls between the
// last look and the rename is lost all the same.
func (w writer) update(path string, edit func(now content) (content, error)) error {
	const attempts = 50
	path = target(path)
	for range attempts {
		now, err := read(path)
		if err != nil {
			return err
		}
		next, err := edit(now)
		if err != nil || next == now {
			return err
		}
		if err := w.swap(path, now, next); !errors.Is(err, errChanged) {
			return err
		}
	}
	return hint.Wrap(fmt.Errorf("%s: %w", path, errChanged), "close the client, and try again")
}

func (w writer) set(path string, next content) error {
	return w.update(path, func(content) (content, error) { return next, nil })
}

// holds is the last look before a step that changes a file.
func holds(step, path string, was content) error {
	beforeWrite(step, path)
	now, err := read(path)
	if err == nil && now != was {
		return errChanged
	}
	return err
}

func (w writer) swap(path string, was, next content) error {
	if !next.exists {
		if err := holds("remove", path, was); err != nil {
			return err
		}
		if err := os.Remove(path); !errors.Is(err, syscall.EBUSY) {
			return err
		}
		if !isTOML(path) { // a file that is mounted can only be emptied
			next.text = emptyObject
		}
		return w.overwrite(path, was, next.text)
	}
	if err := os.MkdirAll(w.state, 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	var err error
	for _, folder := range w.stagingFolders(path) {
		err = replace(path, filepath.Join(folder, stagedPrefix+nameFor(path)), was, next.text)
		if !errors.Is(err, syscall.EXDEV) {
			break
		}
	}
	cannotRename := errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)
	if was.exists && cannotRename {
		return w.overwrite(path, was, next.text)
	}
	return err
}

func (w writer) stagingFolders(path string) []string {
	if w.git == "" {
		return []string{w.state, filepath.Dir(path)}
	}
	return []string{w.state, w.git, filepath.Dir(path)}
}

func nameFor(path string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))) }

// replace renames a staged file over path, with the mode and the owner of the one that is there.
func replace(path, staged string, was content, text string) error {
	defer os.Remove(staged)
	if err := stage(staged, text); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil {
		if err := inherit(staged, info); err != nil {
			return err
		}
	}
	if err := holds("rename", path, was); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

func stage(path, text string) error {
	beforeWrite("stage", path)
	_ = os.Remove(path) // so that nothing is written through a link of that name
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

// overwrite is for a file that can't be replaced, such as one that is mounted by itself. That is
// not one step, so the whole text is kept until it is done.
func (w writer) overwrite(path string, was content, text string) error {
	staged := filepath.Join(w.state, stagedPrefix+nameFor(path))
	rescue := filepath.Join(w.state, rescuePrefix+nameFor(path))
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	defer os.Remove(staged)
	if err := stage(staged, text); err != nil {
		return err
	}
	if err := holds("overwrite", path, was); err != nil {
		return err
	}
	if err := os.Rename(staged, rescue); err != nil {
		return err
	}
	// Empty lines cover the old end, so that the file is valid before it is cut too.
	padding := strings.Repeat("\n", max(0, len(was.text)-len(text)))
	if _, err := f.WriteString(text + padding); err != nil {
		return err
	}
	beforeWrite("truncate", path)
	if err := errors.Join(f.Truncate(int64(len(text))), f.Sync()); err != nil {
		return err
	}
	return os.Remove(rescue)
}

// recover finishes a write over one of paths that a kill cut short, and removes what was staged.
func (w writer) recover(paths []string) error {
	folders := map[string]bool{w.state: true}
	for _, path := range paths {
		if isClaudeCodesOwn(path) {
			_ = breakStaleLock(path) // whoever needs the lock reports that it can't be had
		}
		real := target(path)
		for _, folder := range w.stagingFolders(real) {
			folders[folder] = true
		}
		rescue := filepath.Join(w.state, rescuePrefix+nameFor(real))
		whole, _ := read(rescue) // there is seldom one
		if !whole.exists {
			continue
		}
		now, err := read(real)
		if err != nil {
			return err
		}
		isUncut := strings.HasPrefix(now.text, whole.text) && isBlank(now.text[len(whole.text):])
		if isUncut || check(path, now.text) != nil {
			if err := w.overwrite(real, now, whole.text); err != nil {
				return err
			}
		}
		_ = os.Remove(rescue)
	}
	for folder := range folders {
		entries, _ := os.ReadDir(folder) // it need not exist
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), stagedPrefix) {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
	}
	return nil
}
