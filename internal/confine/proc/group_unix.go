//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// startInGroup starts cmd as the leader of a new process group.
func startInGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return startUnstoppably(cmd)
}

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // the group may be empty
	_ = p.Kill()                              // or its leader may have left it
}

func terminateGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) } // it may be empty

func groupLives(p *os.Process) bool { return syscall.Kill(-p.Pid, 0) == nil }

// A watchdog is a shell that reads a pipe from the host, which ends when the host does.
type watchdog struct {
	cmd  *exec.Cmd
	pipe io.WriteCloser
}

// watchdogScript keeps each process group in a numbered variable, so that a line costs the
// same however many there are. The line "SLOT GROUP" fills a slot, and "SLOT" empties it.
const watchdogScript = `trap '' HUP INT TERM
last=0
while read -r slot group; do
	[ "$slot" = stop ] && exit
	eval "group$slot=\$group"
	[ "$slot" -gt "$last" ] && last=$slot
done
while [ "$last" -ge 0 ]; do
	eval "group=\$group$last"
	[ -n "$group" ] && kill -s KILL -- "-$group"
	last=$((last - 1))
done
exec rm -rf -- "$1"`

func startWatchdog(scratch string) (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "toolgrade-watchdog", scratch)
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.Dir = "/"
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = startInGroup(cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	return &watchdog{cmd, pipe}, nil
}

// watch fails if the watchdog is dead.
func (w *watchdog) watch(slot, group int) error {
	_, err := fmt.Fprintln(w.pipe, slot, group)
	return err
}

func (w *watchdog) forget(slot int) { fmt.Fprintln(w.pipe, slot) } // a dead one kills nothing

func (w *watchdog) stop() {
	fmt.Fprintln(w.pipe, "stop")
	_ = w.cmd.Wait() // it has nothing to report
}

// readHeld reads what a pipe holds, whatever its deadline, and does not wait for more.
func readHeld(pipe *os.File, buf []byte) (int, error) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	var n int
	var readErr error
	if err := conn.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), buf) }); err != nil {
		return 0, err
	}
	switch {
	case n > 0:
		return n, nil
	case readErr == nil, errors.Is(readErr, syscall.EAGAIN):
		return 0, io.EOF
	}
	return 0, readErr
}

// freeDescriptors returns how many more files the host may open.
func freeDescriptors() int {
	var rlimit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit) != nil {
		return plenty
	}
	open, err := os.ReadDir("/dev/fd")
	if errors.Is(err, syscall.EMFILE) {
		return 0
	}
	return int(min(rlimit.Cur, plenty)) - len(open)
}
