//go:build linux && (amd64 || arm64)

package linux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A notification is one trapped system call, whose caller waits for a response.
type notification struct {
	request
	listener *os.File
	path     string // for an open, once [notification.opened] has found it
}

// request is the kernel's struct seccomp_notif.
type request struct {
	id     uint64
	pid    uint32 // of the calling thread
	_      uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

var (
	// goOn lets the kernel carry out the call. The caller's other threads can change its
	// memory and its descriptors first, so nothing that was read from those may justify it.
	goOn = response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	// succeed makes the call return 0, and do nothing.
	succeed = response{}
	// answered sends nothing: the call has had its response, or gets it later.
	answered = response{flags: 1 << 31}
)

func failWith(errno unix.Errno) response { return response{errno: -int32(errno)} }

// outcome passes on the result of what the supervisor did for the caller.
func outcome(err error) response {
	if err == nil {
		return succeed
	}
	if errno, known := errors.AsType[unix.Errno](err); known {
		return failWith(errno)
	}
	return failWith(unix.EPERM)
}

// arg returns an argument of type int, whose upper half the kernel ignores.
func (n *notification) arg(i int) int { return int(int32(n.args[i])) }

// ioctl makes a request of the listener. It is safe from any goroutine, and after Close.
func (n *notification) ioctl(op uintptr, data unsafe.Pointer) unix.Errno {
	conn, err := n.listener.SyscallConn()
	if err != nil {
		return unix.EBADF
	}
	errno := unix.EINTR
	err = conn.Control(func(fd uintptr) {
		for errno == unix.EINTR {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, op, uintptr(data))
		}
	})
	if err != nil {
		return unix.EBADF
	}
	return errno
}

// waits reports whether the caller is still there. A thread is killed in mid-call whenever its process exits.
func (n *notification) waits() bool {
	return n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)) != unix.ENOENT
}

// reply ends the call. That fails only if no one waits for it any more.
func (n *notification) reply(r response) {
	if r == answered {
		return
	}
	r.id = n.id
	_ = n.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// addFD is the kernel's struct seccomp_notif_addfd.
type addFD struct {
	id                               uint64
	flags, source, target, openFlags uint32
}

// give makes the call return a copy of the host's descriptor fd, which stays open.
func (n *notification) give(fd int, closeOnExec bool) response {
	add := addFD{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd)}
	if closeOnExec {
		add.openFlags = unix.O_CLOEXEC
	}
	errno := n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	if errno != 0 {
		return failWith(errno)
	}
	return answered
}

// replace puts a copy of the host's descriptor fd in the place of the caller's target.
func (n *notification) replace(target, fd int, closeOnExec bool) error {
	add := addFD{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), target: uint32(target)}
	if closeOnExec {
		add.openFlags = unix.O_CLOEXEC
	}
	errno := n.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	if errno != 0 {
		return errno
	}
	return nil
}

// procNumber reads a number from a line, not the first, of one of the caller's files in /proc.
func (n *notification) procNumber(file, key string, base int) (int, error) {
	data, err := os.ReadFile(n.proc() + "/" + file)
	if err != nil {
		return 0, err
	}
	_, text, _ := strings.Cut(string(data), "\n"+key+":\t")
	text, _, _ = strings.Cut(text, "\n")
	number, err := strconv.ParseInt(text, base, 0)
	return int(number), err
}

// process returns the id of the calling thread's process, or 0 if that can't be read.
func (n *notification) process() int {
	if hasThread(int(n.pid), int(n.pid)) {
		return int(n.pid)
	}
	pid, _ := n.procNumber("status", "Tgid", 10)
	return pid
}

func (n *notification) descriptorFlags(fd int) (int, error) {
	return n.procNumber("fdinfo/"+strconv.Itoa(fd), "flags", 8)
}

// times returns the two times that a call sets, or nil for the present.
func (n *notification) times(c call) ([]unix.Timespec, error) {
	if n.args[c.value] == 0 {
		return nil, nil
	}
	words := 4
	if c.timeUnit == time.Second {
		words = 2
	}
	data, _ := n.memory(n.args[c.value], 8*words)
	if len(data) < 8*words {
		return nil, unix.EFAULT
	}
	word := func(i int) int64 { return int64(binary.NativeEndian.Uint64(data[8*i:])) }
	if c.timeUnit == time.Second {
		return []unix.Timespec{{Sec: word(0)}, {Sec: word(1)}}, nil
	}
	unit := int64(c.timeUnit)
	return []unix.Timespec{{Sec: word(0), Nsec: word(1) * unit}, {Sec: word(2), Nsec: word(3) * unit}}, nil
}

// byDescriptor reports whether an operand is a descriptor with no path.
func (n *notification) byDescriptor(o operand) bool {
	return o.dir != none && (o.path == none || n.args[o.path] == 0)
}

func (n *notification) proc() string { return "/proc/" + strconv.Itoa(int(n.pid)) }

func (n *notification) link(name string) string {
	target, _ := os.Readlink(n.proc() + "/" + name)
	return target
}

// memory reads the caller's, as far as it is mapped.
func (n *notification) memory(address uint64, size int) ([]byte, bool) {
	if size == 0 {
		return nil, false
	}
	buf := make([]byte, size)
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(size)
	first := min(size, os.Getpagesize()-int(address%uint64(os.Getpagesize())))
	remote := []unix.RemoteIovec{
		{Base: uintptr(address), Len: first},
		{Base: uintptr(address) + uintptr(first), Len: size - first},
	}
	got, err := unix.ProcessVMReadv(int(n.pid), []unix.Iovec{local}, remote, 0)
	return buf[:max(got, 0)], err == nil
}

const unseen = "a file whose name could not be read"

// opened returns the absolute path that an open names.
func (n *notification) opened(c call) string {
	if n.path == "" {
		n.path = n.file(c.operands[0], n.arg(c.flags)&unix.O_NOFOLLOW == 0)
	}
	return n.path
}

// text reads a path from the caller's memory. Few are long, so it first reads little.
func (n *notification) text(address uint64) (text []byte, ok bool) {
	for _, size := range []int{256, unix.PathMax} {
		data, read := n.memory(address, size)
		before, _, ends := bytes.Cut(data, []byte{0})
		text, ok = before, read
		if ends || !read {
			break
		}
	}
	return text, ok
}

// file returns the absolute path of an operand.
func (n *notification) file(o operand, follow bool) string {
	name := "cwd"
	if o.dir != none && int32(n.args[o.dir]) != unix.AT_FDCWD {
		name = "fd/" + strconv.Itoa(int(int32(n.args[o.dir])))
	}
	var path []byte
	if o.path != none && n.args[o.path] != 0 {
		var ok bool
		path, ok = n.text(n.args[o.path])
		if !ok {
			return unseen
		}
	}
	if bytes.HasPrefix(path, []byte("/")) {
		return n.resolve("/", string(path), follow)
	}
	dir := n.link(name)
	switch {
	case dir == "":
		return unseen
	case len(path) == 0:
		return dir
	}
	return n.resolve(dir, string(path), follow)
}

// resolve follows links as the caller would, for whom /proc/self is its own.
func (n *notification) resolve(dir, path string, follow bool) string {
	at := dir
	if filepath.IsAbs(path) {
		at = "/"
	}
	if whole := at + "/" + path; hasNoLink(whole) {
		return filepath.Clean(whole)
	}
	rest := strings.Split(strings.TrimRight(path, "/"), "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if next == "/proc/self" || next == "/proc/thread-self" {
			at = n.proc()
			if next == "/proc/thread-self" { // it lies two folders deeper, which matters to a later ..
				at += "/task/" + filepath.Base(at)
			}
			continue
		}
		target, err := os.Readlink(next)
		const maxLinks = 40 // as in the kernel
		meansTheLink := len(rest) == 0 && !follow
		if err != nil || meansTheLink || links == maxLinks {
			at = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			at = "/"
		} else if strings.HasPrefix(next, "/proc/") && strings.Contains(target, ":[") {
			return target
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at
}

// hasNoLink reports whether a path is absolute and has no link, as far as it exists. It takes one
// walk of the kernel's, where following each part takes one for each.
func hasNoLink(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	fd, err := openExact(path, unix.O_PATH|unix.O_DIRECTORY, 0) // so that for a file there is nothing to close
	if err != nil {
		// The parts after a file or a missing one were not looked at, and .. could lead back to a link.
		stopsShort := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
		return stopsShort && !strings.Contains(path, "..")
	}
	unix.Close(fd)
	return true
}
