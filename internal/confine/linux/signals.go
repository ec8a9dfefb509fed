//go:build linux && (amd64 || arm64)

package linux

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// signalPolicy shows kill to the supervisor, which records it. Where Landlock has no
// scopes, it shows every call that sends a signal, and the supervisor judges them.
func (k filterKind) signalPolicy(p map[uint32]block) {
	if k.ABI >= abiScopes {
		p[unix.SYS_KILL] = ifZero(low(1), allow, k.watch())
		if k.forShell {
			p[unix.SYS_KILL] = notify // signal 0 too, which is refused for another process
			p[unix.SYS_RT_SIGQUEUEINFO] = notify
			// Go tries this call with signal 0 before a fork, from a thread that must not wait.
			p[unix.SYS_PIDFD_SEND_SIGNAL] = ifZero(low(1), allow, notify)
		}
		return
	}
	for _, number := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		p[number] = notify
	}
	// The thread that forks has this filter and no supervisor yet, so its calls must not
	// wait. The Go runtime preempts other threads from it with SIGURG, and hangs if it can't.
	toHost := ifIn(low(2), []uint32{uint32(unix.SIGURG)}, allow, refuse)
	p[unix.SYS_TGKILL] = ifIn(low(0), []uint32{uint32(os.Getpid())}, toHost, notify)
	p[unix.SYS_PIDFD_SEND_SIGNAL] = missing // a descriptor can be swapped; callers fall back to kill
}

// fcntlPolicy refuses, where Landlock has no scopes, to have the kernel send a signal
// when a descriptor becomes ready.
func (k filterKind) fcntlPolicy() block {
	if k.ABI >= abiScopes {
		return allow
	}
	setFlags := among([]uint32{unix.F_SETFL}, ifBits(low(2), unix.O_ASYNC, refuse, allow), allow)
	return ifIn(low(1), []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETSIG}, refuse, setFlags)
}

// signals keeps a family's signals inside it. Each call's target is in a register, and
// only a target that the caller itself keeps alive is left to the kernel.
type signals struct{ *Supervisor }

func (signals) close() {}

func (s signals) answer(n *notification) (response, bool) {
	target, caller := n.arg(0), int(n.pid)
	switch n.number {
	case unix.SYS_KILL:
		return s.kill(n, target, n.arg(1)), true
	case unix.SYS_RT_SIGQUEUEINFO:
		return s.toProcess(n, target, n.arg(1)), true
	case unix.SYS_TGKILL, unix.SYS_RT_TGSIGQUEUEINFO:
		return s.toProcess(n, target, n.arg(2)), true
	case unix.SYS_PIDFD_SEND_SIGNAL:
		if s.kernel.ABI < abiScopes {
			break
		}
		// This is only for the record. Landlock judges the call, whatever the descriptor is by then.
		pid, err := n.procNumber("fdinfo/"+strconv.Itoa(target), "Pid", 10)
		if err == nil && s.family.kinOf(pid) == stranger {
			return s.refuse(n.arg(1)), true
		}
		return goOn, true
	case unix.SYS_TKILL:
		if target == caller {
			return goOn, true
		}
		if self := n.process(); hasThread(self, target) {
			return outcome(unix.Tgkill(self, target, unix.Signal(n.arg(1)))), true
		}
		return s.toProcess(n, target, n.arg(1)), true
	}
	return response{}, false
}

func hasThread(process, thread int) bool { return unix.Tgkill(process, thread, 0) == nil }

func (s signals) kill(n *notification, target, sig int) response {
	if target > 0 {
		return s.toProcess(n, target, sig)
	}
	own, err := unix.Getpgid(int(n.pid))
	namesOwnGroup := err == nil && own == -target
	if target == 0 || namesOwnGroup {
		return goOn
	}
	if target == -1 { // every process of the user
		return s.refuse(sig)
	}
	members := s.family.membersOf(-target)
	switch {
	case len(members) == 0 && groupExists(-target):
		return s.refuse(sig)
	case len(members) == 0:
		return failWith(unix.ESRCH)
	case s.kernel.ABI >= abiScopes:
		return goOn
	}
	for _, pid := range members {
		_ = s.family.signal(pid, unix.Signal(sig)) // it may have ended
	}
	return succeed
}

func (s signals) toProcess(n *notification, pid, sig int) response {
	if hasThread(pid, int(n.pid)) {
		return goOn
	}
	switch kin := s.family.kinOf(pid); {
	case kin == nobody:
		return failWith(unix.ESRCH)
	case kin == stranger:
		return s.refuse(sig)
	case s.kernel.ABI >= abiScopes:
		return goOn
	}
	return outcome(s.family.signal(pid, unix.Signal(sig)))
}

func (s signals) refuse(sig int) response {
	if sig != 0 || s.rules.ForShell { // 0 only asks whether the process is there
		s.record("signal", "another process")
	}
	return failWith(unix.EPERM)
}
