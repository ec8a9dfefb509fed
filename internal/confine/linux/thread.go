//go:build linux && (amd64 || arm64)

package linux

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// A thread is the one from which a confined process is forked. It is restricted for good,
// so it forks once, and never goes back to the runtime.
type thread struct {
	id       int
	listener int // -1 if there is none

	release chan struct{} // it ends when this is closed
	done    chan struct{}
}

// forkOnNewThread starts cmd under a filter, in the given Landlock layers. The child is
// held until the thread ends. The caller must end the thread, even after an error.
func forkOnNewThread(kind filterKind, cmd *exec.Cmd, layers ...int) (*thread, error) {
	t := &thread{listener: -1, release: make(chan struct{}), done: make(chan struct{})}
	started := make(chan error, 1)
	go doom(func() {
		defer close(t.done)
		t.id = unix.Gettid()
		err := t.fork(kind, cmd, layers)
		started <- err
		if err == nil && cmd.SysProcAttr.Ptrace {
			awaitStop(cmd.Process.Pid)
		}
		<-t.release
	}, func() {})
	return t, <-started
}

// fork restricts the calling thread, and starts cmd from it.
func (t *thread) fork(kind filterKind, cmd *exec.Cmd, layers []int) error {
	err := noNewPrivileges()
	if err != nil {
		return err
	}
	t.listener, err = kind.install()
	if err != nil {
		return err
	}
	return forkRestricted(cmd, layers)
}

func (t *thread) end() {
	close(t.release)
	<-t.done
}

// closeListener is for a thread that has ended with no child to supervise.
func (t *thread) closeListener() {
	if t.listener >= 0 {
		unix.Close(t.listener)
	}
}

func noNewPrivileges() error {
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	return nil
}

// doom runs f on a thread that ends with the calling goroutine, and locked once it has one.
func doom(f, locked func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		locked()
		f()
		return
	}
	// The main thread never ends. While it is locked, f can't land on it.
	moved := make(chan struct{})
	go doom(f, func() { close(moved) })
	<-moved
	locked()
	runtime.UnlockOSThread()
}
