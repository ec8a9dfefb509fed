//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// The Landlock ABI that brought each feature.
const (
	MinABI      = 2 // moving a file between folders
	abiTruncate = 3
	abiTCP      = 4
	abiDevices  = 5
	abiScopes   = 6
)

// A Kernel is what this machine offers. Each field comes from asking the kernel for the
// feature, never from its version.
type Kernel struct {
	ABI          int  // of Landlock
	Listener     bool // a seccomp filter can show calls to a supervisor
	KillableWait bool // only SIGKILL interrupts a call that the supervisor has received
	Ptrace       bool // a child can be held at its exec
}

// A Feature is something that not every supported kernel has.
type Feature struct {
	Name    string
	Present bool
	Guards  string // what it is used for
	StandIn string // what does that where it is absent
}

// Features lists all that differs between supported kernels.
func (k Kernel) Features() []Feature {
	return []Feature{
		{"Landlock truncation", k.ABI >= abiTruncate, "truncating a file",
			"the filter allows O_TRUNC only in an open for writing, and the supervisor does truncate itself"},
		{"Landlock TCP", k.ABI >= abiTCP, "connecting and binding",
			"the filter, which refuses them on every kernel"},
		{"Landlock devices", k.ABI >= abiDevices, "commands to a device",
			"the filter, which allows only reading ones on every kernel"},
		{"Landlock scopes", k.ABI >= abiScopes, "signals and abstract sockets",
			"the supervisor passes on signals to the tool's own processes, and the filter refuses SIGIO; " +
				"a tool can send the host SIGURG, which it ignores"},
		{"seccomp listener", k.Listener, "seeing attempts, and acting for the tool",
			"the filter refuses whatever the supervisor would have done; " +
				"nothing can be adopted, and tools with egress or writes do not start"},
		{"killable wait", k.KillableWait, "answering each trapped call once",
			"none: a signal may make a tool repeat a call that was done for it"},
		{"ptrace", k.Ptrace, "holding a child at its start",
			"a shell that waits on a pipe"},
	}
}

// An UnsupportedError says why this machine can't confine, however often it is asked,
// and what to change.
type UnsupportedError struct{ reason string }

func (e *UnsupportedError) Error() string { return e.reason }

func unsupported(format string, args ...any) error {
	return &UnsupportedError{fmt.Sprintf(format, args...)}
}

// lasting reports whether err is how a kernel or a container says no. Any other
// failure, such as a lack of descriptors, memory or processes, may pass.
func lasting(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOSYS, unix.EOPNOTSUPP, unix.EPERM, unix.EACCES, unix.EINVAL, unix.EBUSY, unix.ENOENT:
		return true
	}
	return false
}

const allowInContainer = "in a container, use a seccomp profile that allows landlock_*, seccomp, openat2 and pidfd_open"

// Probe finds out what the kernel offers. Only an [UnsupportedError] is final.
func Probe() (Kernel, error) {
	abi, err := probeLandlock()
	if err != nil {
		return Kernel{}, err
	}
	// It starts with everything, and gives up one feature for each refusal.
	k := Kernel{ABI: abi, Listener: true, KillableWait: true, Ptrace: true}
	for {
		err := k.try()
		inFilter := errors.Is(err, errFilter)
		switch {
		case !lasting(err):
			return k, err
		case inFilter && k.KillableWait && errors.Is(err, unix.EINVAL):
			k.KillableWait = false
		case inFilter && k.Listener:
			k.Listener = false
		case !inFilter && k.Ptrace && errors.Is(err, unix.EPERM):
			k.Ptrace = false
		default:
			return k, unsupported("a trial start of /bin/sh failed (%v); %s", err, allowInContainer)
		}
	}
}

func probeLandlock() (abi int, err error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch {
	case errno == unix.EOPNOTSUPP:
		return 0, unsupported("the kernel has Landlock, but it is switched off; " +
			"add landlock to lsm= on the kernel's command line")
	case errno == unix.ENOSYS:
		return 0, unsupported("the kernel offers no Landlock; "+
			"use Linux 5.19 or later, built with CONFIG_SECURITY_LANDLOCK, and %s", allowInContainer)
	case lasting(errno):
		return 0, unsupported("a filter above this process refuses Landlock (%v); %s", errno, allowInContainer)
	case errno != 0:
		return 0, fmt.Errorf("asking for Landlock: %w", errno)
	case version < MinABI:
		return 0, unsupported("the kernel has Landlock ABI %d, and %d is needed; use Linux 5.19 or later", version, MinABI)
	}
	return int(version), nil
}

// try starts a real program, since a container's own filter can refuse any step.
func (k Kernel) try() error {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return fmt.Errorf("pidfd_open: %w", err)
	}
	unix.Close(pidfd)
	_, err = os.Stat("/proc/self/fd")
	if err != nil {
		return fmt.Errorf("/proc must be mounted: %w", err)
	}
	// Package os tests once for pidfds. That must not happen on a restricted thread.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}

	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = null, null, null
	view := View{Grants: []Grant{{Path: "/"}}}
	s, err := Start(k, cmd, Rules{View: view, Record: func(Refusal) {}})
	if err != nil {
		return err
	}
	defer s.Close()
	return cmd.Wait()
}
