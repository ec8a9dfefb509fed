//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock's rights.
const (
	readFile   = unix.LANDLOCK_ACCESS_FS_READ_FILE
	readDir    = unix.LANDLOCK_ACCESS_FS_READ_DIR
	refer      = unix.LANDLOCK_ACCESS_FS_REFER
	writeFile  = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	makeSocket = unix.LANDLOCK_ACCESS_FS_MAKE_SOCK
	devices    = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// Every other right of ABI 6 but EXECUTE, which needs READ_FILE too.
	changes = (unix.LANDLOCK_ACCESS_FS_IOCTL_DEV<<1 - 1) &^ (unix.LANDLOCK_ACCESS_FS_EXECUTE | readFile | readDir)
)

// Sinks take any write and keep nothing.
var Sinks = []string{"/dev/null", "/dev/zero", "/dev/full"}

// A ruleset is one layer of a Landlock domain. An access needs a grant in each layer that
// handles it. The first error is kept for finish.
type ruleset struct {
	fd      int
	handled uint64
	err     error
}

func newRuleset(attr unix.LandlockRulesetAttr) *ruleset {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return &ruleset{fd: -1, err: errno}
	}
	return &ruleset{fd: int(fd), handled: attr.Handled_access_fs}
}

// finish returns the ruleset's descriptor.
func (r *ruleset) finish() (int, error) {
	if r.err != nil {
		unix.Close(r.fd)
		return -1, fmt.Errorf("making the Landlock rules: %w", r.err)
	}
	return r.fd, nil
}

// openExact opens a path in which there is no link, so that what is opened is what was
// named, whatever another process does meanwhile. With O_PATH and O_NOFOLLOW, the last
// element may be a link, which is opened itself.
func openExact(path string, flags int, mode uint32) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Mode: uint64(mode), Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, &how)
}

// grant skips a path that is gone or out of the user's reach, which can't be used anyway.
func (r *ruleset) grant(path string, access uint64) {
	if r.err != nil {
		return
	}
	fd, err := openExact(path, unix.O_PATH, 0)
	if err != nil {
		if !Unreachable(err) {
			r.err = &os.PathError{Op: "openat2", Path: path, Err: err}
		}
		return
	}
	defer unix.Close(fd)
	errno := r.add(fd, access)
	if errno == unix.EINVAL { // a file takes no right of a folder
		errno = r.add(fd, access&(readFile|writeFile))
	}
	// EBADFD: a file system that Landlock does not govern. ENOMSG: no right is left to grant.
	if errno != 0 && errno != unix.EBADFD && errno != unix.ENOMSG {
		r.err = &os.PathError{Op: "granting", Path: path, Err: errno}
	}
}

// Unreachable reports whether err is about the path that was looked up, as for a file
// that is missing or a mount that is broken, and not about the host or the system call.
func Unreachable(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.ELOOP, unix.ENAMETOOLONG,
		unix.ENOTCONN, unix.ESTALE, unix.EIO, unix.ENODEV, unix.EHOSTDOWN:
		return true
	}
	return false
}

func (r *ruleset) add(fd int, access uint64) unix.Errno {
	attr := unix.LandlockPathBeneathAttr{Allowed_access: access & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	return errno
}

// enter puts the calling thread in a further layer.
func enter(layer int) error {
	_, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(layer), 0, 0)
	if errno != 0 {
		return fmt.Errorf("entering the Landlock domain: %w", errno)
	}
	return nil
}

// writingLayer refuses every change, signal and connection that this kernel's Landlock
// knows of. [Kernel.Features] says what stands in for the rest.
func writingLayer(k Kernel, rules Rules) (int, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: changes}
	if k.ABI < abiTruncate {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if k.ABI < abiDevices {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if k.ABI >= abiTCP && rules.Network.Mode != OpenNetwork {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if k.ABI >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	r := newRuleset(attr)
	for _, path := range Sinks {
		r.grant(path, writeFile)
	}
	for _, path := range rules.writable() {
		r.grant(path, changes&^devices)
	}
	return r.finish()
}

// A Grant lets a file be read, or all that is in a folder. No link is in its path.
type Grant struct {
	Path      string
	NamesOnly bool // folders may be listed, but no file read
}

// A View is all that a process may read, beside its scratch folder.
type View struct {
	Grants     []Grant
	HidesNames bool // a folder can be listed only if it is granted

	// StandIns has, by a file's path, what the supervisor gives a process that opens it for
	// reading. The file itself is not granted. With any, every open waits for the supervisor.
	StandIns map[string]string
}

// A readingLayer is the ruleset of a view, and of a scratch folder.
type readingLayer struct {
	*ruleset
	scratch string // of the last process that it served
	served  int
}

// newReadingLayer returns a process's layer, for the caller to put in the rules' Spare.
func newReadingLayer(rules Rules) (*readingLayer, error) {
	layer := rules.Spare.take(rules.Scratch)
	if layer == nil {
		layer = &readingLayer{ruleset: rules.View.ruleset()}
	}
	layer.scratch = rules.Scratch
	layer.served++
	if rules.Scratch != "" {
		layer.grant(rules.Scratch, readFile|readDir)
	}
	_, err := layer.finish()
	return layer, err
}

func (v View) ruleset() *ruleset {
	handled := uint64(readFile | refer)
	if v.HidesNames {
		handled |= readDir
	}
	r := newRuleset(unix.LandlockRulesetAttr{Handled_access_fs: handled})
	r.grant("/", refer) // a layer that does not grant it refuses moves in the scratch folder too
	for _, g := range v.Grants {
		if g.NamesOnly {
			r.grant(g.Path, readDir)
		} else {
			r.grant(g.Path, readFile|readDir)
		}
	}
	return r
}
