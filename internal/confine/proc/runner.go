package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Runner owns processes and their scratch folders. If the host dies, even by
// SIGKILL, a watchdog ends the first and removes the second. The zero value is ready.
type Runner struct {
	TempDir string // where scratch folders are made; "" for the system's

	sandbox confine.Starter
	turns   *queue // nil for the machine's

	mu       sync.Mutex
	root     string
	watchdog *watchdog
	running  []*Process // by the slot that the watchdog knows each by; nil where one is free
	closed   bool
}

// rootPrefix begins the name of the folder that holds one runner's scratch folders. Digits follow it.
const rootPrefix = "toolgrade-"

// IsRootName reports whether an entry of the temporary folder is named as a runner names its own.
func IsRootName(name string) bool {
	digits, ok := strings.CutPrefix(name, rootPrefix)
	return ok && digits != "" && strings.Trim(digits, "0123456789") == ""
}

func (r *Runner) prepare() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errors.New("the workspace is closed")
	}
	if r.root != "" {
		return nil
	}
	made, err := os.MkdirTemp(r.TempDir, rootPrefix)
	if err != nil {
		return hint.Wrap(fmt.Errorf("no scratch folder can be made: %w", err),
			"set TMPDIR, or a service's Folder, to a folder that you can write")
	}
	root, err := filepath.Abs(made)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err == nil {
		r.watchdog, err = startWatchdog(root)
	}
	if err != nil {
		Remove(made)
		return err
	}
	r.root = root
	return nil
}

// Scratch makes a private folder.
func (r *Runner) Scratch() (string, error) {
	if err := r.prepare(); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(r.root, "")
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	// A cleaner of old temporary files took the root. Only one call makes it again.
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := os.Lstat(r.root); errors.Is(err, fs.ErrNotExist) {
		if err := os.Mkdir(r.root, 0o700); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(r.root, "")
}

// Folder returns the path of a folder, which may not exist yet, that is removed with the runner's scratch
// folders and is as private. Its name is a word.
func (r *Runner) Folder(name string) (string, error) {
	if err := r.prepare(); err != nil {
		return "", err
	}
	return filepath.Join(r.root, name), nil
}

// add puts a process in the watchdog's care, unless the runner is closed.
func (r *Runner) add(p *Process) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	slot := slices.Index(r.running, nil)
	if slot < 0 {
		slot = len(r.running)
		r.running = append(r.running, nil)
	}
	r.running[slot] = p
	if r.watchdog.watch(slot, p.cmd.Process.Pid) != nil {
		r.replaceWatchdog()
	}
	return true
}

// replaceWatchdog follows a watchdog that someone has killed. If it can't, the next start tries again.
func (r *Runner) replaceWatchdog() {
	next, err := startWatchdog(r.root)
	if err != nil {
		return
	}
	r.watchdog.stop()
	r.watchdog = next
	for slot, p := range r.running {
		if p != nil {
			_ = next.watch(slot, p.cmd.Process.Pid) // the next start sees a failure too
		}
	}
}

func (r *Runner) remove(p *Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slot := slices.Index(r.running, p); slot >= 0 {
		r.running[slot] = nil
		r.watchdog.forget(slot)
	}
}

// Close kills what still runs, and waits for it.
func (r *Runner) Close() {
	r.mu.Lock()
	running := slices.DeleteFunc(slices.Clone(r.running), func(p *Process) bool { return p == nil })
	first := !r.closed
	r.closed = true
	r.mu.Unlock()
	for _, p := range running {
		p.Kill()
	}
	for _, p := range running {
		<-p.done
	}
	r.sandbox.Close()
	if first && r.root != "" {
		Remove(r.root)
		r.watchdog.stop()
	}
}

// Remove removes a folder, even one in which a tool has taken away the right to write.
func Remove(dir string) {
	if dir == "" || syscall.Rmdir(dir) == nil || os.RemoveAll(dir) == nil {
		return
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	_ = fs.WalkDir(root.FS(), ".", func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	root.Close()
	_ = os.RemoveAll(dir) // nothing more can be done
}
