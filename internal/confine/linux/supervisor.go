//go:build linux && (amd64 || arm64)

package linux

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Supervisor answers the system calls that the filter shows it, for one confined
// process and all its descendants.
type Supervisor struct {
	kernel   Kernel
	rules    Rules
	family   *family
	limiter  *limiter
	handlers []handler
	listener *os.File      // nil where the kernel gives none
	closing  *os.File      // an eventfd that ends the wait of a thread of its own, if it has one
	gone     chan struct{} // closed once no confined process is left, or by Close
	started  atomic.Bool
}

// A handler answers one family of trapped calls for one confined process. Its answer is
// called from one goroutine, and every other trapped call waits meanwhile: a handler that
// must wait returns [answered], and calls [notification.reply] from a goroutine of its own.
type handler interface {
	// answer reports false to leave the call to the next handler.
	answer(*notification) (response, bool)
	// close is called once, after the last answer.
	close()
}

// adopt marks and limits a child that is still held.
func adopt(k Kernel, leader int, rules Rules) (*Supervisor, error) {
	f, err := newFamily(leader)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{kernel: k, rules: rules, family: f, gone: make(chan struct{})}
	s.limiter, err = newLimiter(f, rules)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// listen starts answering.
func (s *Supervisor) listen(listener int) {
	if listener < 0 {
		close(s.gone) // no one can tell
		return
	}
	if s.rules.ForShell {
		s.handlers = append(s.handlers, shellCalls{Supervisor: s, writable: s.rules.writable()})
	}
	if s.rules.watchesReads() {
		reads := newReads(s.rules, &s.started)
		reads.asGuest = s.rules.ForShell && isRootAsGuest(s.family.leader)
		s.handlers = append(s.handlers, reads)
	}
	if s.rules.watchesReads() && !s.rules.ForShell {
		// The caller and the supervisor then take turns on one CPU. Before Linux 6.6 this fails, and each open is slower.
		// A shell does without: it would draw the threads of a build to one CPU, which costs more than it saves.
		_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	}
	if s.rules.Network.Mode == EgressNetwork { // what this one leaves goes to sockets, which refuses the internet
		s.handlers = append(s.handlers, &egressSockets{proxy: s.rules.Network.Proxy})
	}
	s.handlers = append(s.handlers, &sockets{Supervisor: s}, s.family, signals{s}, files{s, s.rules.writable()})
	if s.rules.WatchReads {
		// Every open waits for the supervisor, so it has a thread that waits in the kernel. In the
		// runtime's poller each call would wake a second thread, which doubles its cost.
		if closing, err := unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
			s.closing = os.NewFile(uintptr(closing), "closing")
		}
	}
	if s.closing == nil {
		_ = unix.SetNonblock(listener, true) // so that the runtime polls it; it fails only on a bad descriptor
	}
	s.listener = os.NewFile(uintptr(listener), "seccomp")
	go func() {
		defer close(s.gone)
		if conn, err := s.listener.SyscallConn(); err == nil {
			_ = conn.Read(s.drain) // an error means Close; a trapped call then fails with ENOSYS
		}
	}()
}

// drain answers what is waiting, and reports whether every process has ended. With a thread of its
// own it waits for more, until that or Close.
func (s *Supervisor) drain(fd uintptr) (ended bool) {
	poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	timeout := 0
	if s.closing != nil {
		poll = append(poll, unix.PollFd{Fd: int32(s.closing.Fd()), Events: unix.POLLIN})
		timeout = -1
	}
	for {
		_, err := unix.Poll(poll, timeout)
		switch {
		case s.closing != nil && poll[1].Revents != 0:
			return true
		case err != nil || poll[0].Revents&unix.POLLERR != 0:
			continue // interrupted by a signal
		case poll[0].Revents&unix.POLLIN == 0:
			return poll[0].Revents != 0
		}
		n := &notification{listener: s.listener}
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n.request)))
		if errno != 0 {
			continue // the caller was interrupted, or has died
		}
		n.reply(s.answer(n))
	}
}

func (s *Supervisor) answer(n *notification) response {
	for _, h := range s.handlers {
		if r, taken := h.answer(n); taken {
			return r
		}
	}
	return failWith(unix.EPERM)
}

func (s *Supervisor) record(op, target string) { s.rules.Record(Refusal{Op: op, Target: target}) }

// Ended waits for up to d, and reports whether no confined process is left.
func (s *Supervisor) Ended(d time.Duration) bool {
	select {
	case <-s.gone:
		return true
	case <-time.After(d):
	}
	select { // after a pause of the host, both were ready
	case <-s.gone:
		return true
	default:
		return false
	}
}

// Started withdraws the stand-ins of [Rules.AtStart].
func (s *Supervisor) Started() { s.started.Store(true) }

// RecordLimits records each limit that was hit since it was last called.
func (s *Supervisor) RecordLimits() { s.limiter.record() }

// Close kills the process groups that the first one gave rise to, and stops watching.
func (s *Supervisor) Close() {
	s.family.disband()
	s.limiter.close()
	if s.closing != nil {
		_, _ = s.closing.Write(binary.NativeEndian.AppendUint64(nil, 1)) // it fails only after an earlier Close
		defer s.closing.Close()
	}
	if s.listener != nil {
		s.listener.Close()
	}
	<-s.gone
	for _, h := range s.handlers {
		h.close()
	}
	s.handlers = nil
}
