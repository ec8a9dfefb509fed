//go:build linux && (amd64 || arm64)

package confine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// calls are what "$CALL NAME ARGUMENT..." does. Each acts on what its test has set up.
var calls = map[string]func(args []string) error{
	"truncate":       func(a []string) error { return unix.Truncate(a[0], 1) },
	"truncate-read":  func(a []string) error { return second(unix.Open(a[0], unix.O_RDONLY|unix.O_TRUNC, 0)) },
	"truncate-ioctl": func(a []string) error { return second(unix.Open(a[0], unix.O_ACCMODE|unix.O_TRUNC, 0)) },
	"xattr":          func(a []string) error { return unix.Setxattr(a[0], "user.x", []byte("x"), 0) },
	"fchmod":         func(a []string) error { return unix.Fchmod(must(unix.Open(a[0], unix.O_RDONLY, 0)), 0o600) },
	"device": func([]string) error {
		return second(unix.IoctlGetInt(must(unix.Open("/dev/urandom", unix.O_RDONLY, 0)), unix.RNDGETENTCNT))
	},
	"tkill":      func(a []string) error { return raw(unix.SYS_TKILL, number(a[0]), uintptr(unix.SIGKILL), 0, nil) },
	"tgkill":     func(a []string) error { return unix.Tgkill(int(number(a[0])), int(number(a[0])), unix.SIGKILL) },
	"sigqueue":   func(a []string) error { return queue(number(a[0]), false) },
	"tgsigqueue": func(a []string) error { return queue(number(a[0]), true) },
	"pidfd": func(a []string) error {
		return unix.PidfdSendSignal(must(unix.PidfdOpen(int(number(a[0])), 0)), unix.SIGKILL, nil, 0)
	},
	"setown":    func(a []string) error { return sigio(int(number(a[0])), false) },
	"setown-ex": func(a []string) error { return sigio(int(number(a[0])), true) },
	"join": func(a []string) error {
		return errors.Join(unix.Setpgid(0, int(number(a[0]))), unix.Kill(0, unix.SIGKILL))
	},
	"datagram-socket": func([]string) error {
		_, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		return err
	},
	"unmark":         func([]string) error { return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{}) },
	"child":          killOwnChild,
	"dial":           dial,
	"listen":         func(a []string) error { return second(net.Listen(a[0], a[1])) },
	"listen-unbound": func([]string) error { return unix.Listen(must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)), 1) },
	"udp":            func(a []string) error { return sendTo(unix.SOCK_DGRAM, 0, a[0]) },
	"fastopen":       func(a []string) error { return sendTo(unix.SOCK_STREAM, unix.MSG_FASTOPEN, a[0]) },
	"multicast":      joinOnLoopback,
	"own-socket":     talkToItself,
	"interfaces":     func([]string) error { return second(fmt.Println(must(net.InterfaceByIndex(1)).Name)) },
	"repeat":         changeRepeatedly,
	"allocate":       allocate,
	"under-a-filter": underAFilter,
	"describe":       describeThisMachine,
}

func second[T any](_ T, err error) error { return err }

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}

func number(text string) uintptr { return uintptr(must(strconv.Atoi(text))) }

func raw(call, a, b, c uintptr, d unsafe.Pointer) error {
	_, _, errno := unix.Syscall6(call, a, b, c, uintptr(d), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func queue(pid uintptr, toThread bool) error {
	info := &unix.Siginfo{Signo: int32(unix.SIGKILL), Code: -1} // SI_QUEUE
	if toThread {
		return raw(unix.SYS_RT_TGSIGQUEUEINFO, pid, pid, uintptr(unix.SIGKILL), unsafe.Pointer(info))
	}
	_, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, pid, uintptr(unix.SIGKILL), uintptr(unsafe.Pointer(info)))
	if errno != 0 {
		return errno
	}
	return nil
}

// sigio has the kernel signal a process when a pipe becomes readable. It goes on after each refusal.
func sigio(pid int, extended bool) error {
	var pipe [2]int
	must(0, unix.Pipe(pipe[:]))
	fd := uintptr(pipe[0])
	if extended {
		owner := &[2]int32{1, int32(pid)} // F_OWNER_PID
		_, _, _ = unix.Syscall(unix.SYS_FCNTL, fd, unix.F_SETOWN_EX, uintptr(unsafe.Pointer(owner)))
	} else {
		_, _ = unix.FcntlInt(fd, unix.F_SETOWN, pid)
	}
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	return second(unix.Write(pipe[1], []byte("x")))
}

func killOwnChild([]string) error {
	cmd := exec.Command("sleep", "600")
	must(0, cmd.Start())
	must(0, cmd.Process.Kill())
	return second(fmt.Println(cmd.Wait()))
}

func dial(a []string) error {
	return second(must(net.Dial(a[0], a[1])).Write([]byte("x")))
}

func sendTo(kind, flags int, address string) error {
	to := netip.MustParseAddrPort(address)
	return unix.Sendto(must(unix.Socket(unix.AF_INET, kind, 0)), []byte("x"), flags, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
}

// joinOnLoopback joins a multicast group with a TCP socket, which the kernel announces.
func joinOnLoopback([]string) error {
	var request [136]byte // struct group_req
	request[0], request[8] = 1, unix.AF_INET
	copy(request[12:], []byte{239, 255, 0, 1})
	return unix.SetsockoptString(must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)), unix.IPPROTO_IP, unix.MCAST_JOIN_GROUP, string(request[:]))
}

func talkToItself(a []string) error {
	l := must(net.Listen("unix", a[0]))
	defer l.Close()
	client := must(net.Dial("unix", l.Addr().String()))
	server := must(l.Accept())
	go func() {
		time.Sleep(10 * time.Millisecond) // so that the reader has to poll
		fmt.Fprintln(client, "hello")
		client.Close()
	}()
	return second(io.Copy(os.Stdout, server))
}

func changeRepeatedly(a []string) error {
	for range 1000 { // about half are refused
		_ = unix.Chmod(a[0], 0o600)
		_ = unix.Truncate(a[0], 1)
	}
	return nil
}

// keepSwapping exchanges two names until it is stopped.
func keepSwapping(a, b string) (stop func() error) {
	var stopped atomic.Bool
	done := make(chan error)
	go func() {
		var err error
		for err == nil && !stopped.Load() {
			err = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
		}
		done <- err
	}()
	return func() error {
		stopped.Store(true)
		return <-done
	}
}

// allocate touches as many megabytes as it is told.
func allocate(a []string) error {
	memory := must(unix.Mmap(-1, 0, int(number(a[0]))<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	return nil
}
