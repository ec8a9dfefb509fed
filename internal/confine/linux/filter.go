//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A filterKind is all that a seccomp filter depends on.
type filterKind struct {
	Kernel
	network    NetworkMode
	watchReads bool // it needs a listener
	forShell   bool // so does this
	lookups    bool // and this, with watchReads
}

// groupTag marks the setpgid that the forked child makes before its exec, in bits that
// the kernel ignores. That call must not wait for the supervisor: the fork holds up a
// thread of the Go scheduler, which the supervisor may need.
var groupTag = sync.OnceValue(func() uint32 { return 1 + rand.Uint32N(1<<31-1) })

// policy maps each system call that is not simply allowed to its block.
func (k filterKind) policy() map[uint32]block {
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	p := map[uint32]block{}
	for _, number := range refused {
		p[number] = refuse
	}
	// What these do is written in memory, where a filter can't read it. Programs fall back to the older calls.
	opaque := []uint32{
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_CLONE3, unix.SYS_OPENAT2,
	}
	for _, number := range opaque {
		p[number] = missing
	}
	onSelf := ifZero(low(0), allow, refuse)
	scheduling := []uint32{
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
	}
	for _, number := range scheduling {
		p[number] = onSelf
	}
	p[unix.SYS_PTRACE] = onSelf // request 0 is PTRACE_TRACEME
	p[unix.SYS_SETPRIORITY] = ifZero(low(0), onlyIfZero(low(1)), refuse)
	p[unix.SYS_CLONE] = ifBits(low(0), namespaces|unix.CLONE_PARENT, refuse, allow)
	p[unix.SYS_FCNTL] = ifIn(low(1), []uint32{unix.F_SETLEASE, unix.F_SET_RW_HINT}, refuse, k.fcntlPolicy())
	p[unix.SYS_MADVISE] = ifIn(low(2), []uint32{unix.MADV_REMOVE}, refuse, allow)
	// Once the supervisor is gone the kernel would allow a new listener, which could let every trapped call go on.
	p[unix.SYS_SECCOMP] = ifBits(low(1), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, fail(unix.EBUSY), allow)
	k.filePolicy(p)
	k.readPolicy(p)
	k.familyPolicy(p)
	k.signalPolicy(p)
	k.socketPolicy(p)
	egressPolicy(p, k.network)
	k.shellPolicy(p)
	return p
}

func onlyIfZero(offset uint32) block { return ifZero(offset, allow, refuse) }

// watch is the verdict for a call that Landlock judges, and the supervisor only records.
func (k filterKind) watch() block {
	if k.Listener {
		return notify
	}
	return allow
}

// programs keeps the filter of each kind, once it has been compiled.
var programs sync.Map

func (k filterKind) program() block {
	if kept, known := programs.Load(k); known {
		return kept.(block)
	}
	program := compile(k.policy())
	if !k.Listener { // what the supervisor would have done is refused
		for i := range program {
			if slices.Equal(program[i:i+1], notify) {
				program[i] = refuse[0]
			}
		}
	}
	programs.Store(k, program)
	return program
}

var errFilter = errors.New("installing the seccomp filter")

// install puts the filter on the calling thread. The listener is -1 if the kernel has none.
func (k filterKind) install() (listener int, err error) {
	var flags uintptr
	if k.Listener {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	if k.Listener && k.KillableWait {
		flags |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	filter := k.program()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch {
	case errno != 0:
		return -1, fmt.Errorf("%w: %w", errFilter, errno)
	case !k.Listener:
		return -1, nil
	}
	return int(fd), nil
}
