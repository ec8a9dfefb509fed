package wiring

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockFolder locks a folder itself, which writes nothing and ends with the process. Where the
// file system has no such lock, the file at spare stands in. waiting may be nil.
func lockFolder(folder, spare string, waiting func()) (unlock func(), err error) {
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		if err := os.MkdirAll(filepath.Dir(spare), 0o700); err != nil {
			return nil, err
		}
		lock = flock.New(spare)
		locked, err = lock.TryLock()
	}
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		err = lock.Lock()
	}
	return func() { _ = lock.Close() }, err
}

// Claude Code's lock is a folder beside the file. Its holder touches it now and then, and one
// that has not been touched for this long may be taken over.
const claudeLockStale = 10 * time.Second

func isClaudeCodesOwn(path string) bool { return filepath.Base(path) == ".claude.json" }

// breakStaleLock removes one whose holder has died, as Claude Code would.
func breakStaleLock(path string) error {
	info, err := os.Lstat(path + ".lock")
	if err != nil || time.Since(info.ModTime()).Abs() < claudeLockStale {
		return nil
	}
	if err := os.Remove(path + ".lock"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// lockAsClaudeCode takes the lock under which Claude Code reads and writes its own file.
func lockAsClaudeCode(path string) (unlock func(), err error) {
	lock := path + ".lock"
	for {
		err := os.Mkdir(lock, 0o755)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) { // then the client can't lock it either
			return func() {}, nil
		}
		if err := breakStaleLock(path); err != nil {
			return nil, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case now := <-time.After(claudeLockStale / 4):
				_ = os.Chtimes(lock, now, now)
			}
		}
	}()
	return func() {
		close(done)
		_ = os.Remove(lock)
	}, nil
}
