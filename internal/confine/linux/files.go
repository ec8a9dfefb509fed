//go:build linux && (amd64 || arm64)

package linux

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// writingFlags are those of an open that may change a file.
const writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// filePolicy shows the supervisor each call that changes a file.
func (k filterKind) filePolicy(p map[uint32]block) {
	for number, c := range watched {
		switch {
		case !k.landlockJudges(c):
			p[number] = notify
		case c.flags == 0:
			p[number] = k.watch()
		case k.ABI < abiTruncate && !k.Listener:
			p[number] = ifTruncatesUnseen(low(c.flags), denied, allow)
		default:
			p[number] = ifBits(low(c.flags), writingFlags, k.watch(), allow)
		}
	}
	otherIoctls := among([]uint32{unix.FS_IOC_SETFLAGS, fsSetXattr}, notify, fail(unix.ENOTTY))
	p[unix.SYS_IOCTL] = ifIn(low(1), readingIoctls, allow, otherIoctls)
}

// landlockJudges reports whether a call may go on, since Landlock refuses it outside the writable paths.
func (k Kernel) landlockJudges(c call) bool {
	return !c.metadata && (c.op != "truncate" || k.ABI >= abiTruncate)
}

// truncatesUnseen reports whether an open empties a file without asking to write it, which
// is all that Landlock checks below ABI 3.
func truncatesUnseen(flags int) bool {
	mode := flags & unix.O_ACCMODE
	return flags&unix.O_TRUNC != 0 && mode != unix.O_WRONLY && mode != unix.O_RDWR
}

// ifTruncatesUnseen is [truncatesUnseen] for a filter.
func ifTruncatesUnseen(offset uint32, yes, no block) block {
	unseen := []uint32{unix.O_TRUNC | unix.O_RDONLY, unix.O_TRUNC | unix.O_ACCMODE}
	return slices.Concat(load(offset), mask(unix.O_TRUNC|unix.O_ACCMODE), among(unseen, yes, no))
}

// files records changes to files outside the writable paths. A call that Landlock judges
// goes on, so the kernel would refuse it even if this were fooled. Any other never does:
// the supervisor makes the change itself, to a file that it has opened and checked.
type files struct {
	*Supervisor
	writable []string
}

func (files) close() {}

func (f files) answer(n *notification) (response, bool) {
	c, known := watched[n.number]
	if !known {
		return response{}, false
	}
	follow := c.follow && (c.atFlags == 0 || n.arg(c.atFlags)&unix.AT_SYMLINK_NOFOLLOW == 0)
	var targets []string
	for _, o := range c.operands {
		targets = append(targets, n.file(o, follow))
	}
	if r, taken := f.privateMemory(n, c, targets); taken {
		return r, true
	}
	if c.op == "chmod" {
		if r, taken := idleChmod(targets[0], uint32(n.args[c.value])); taken {
			return r, true
		}
	}
	outside := false
	for _, target := range targets {
		if !f.free(c, target) {
			outside = true
			f.recordChange(n, c, target)
		}
	}
	switch {
	case c.flags != 0 && f.kernel.ABI < abiTruncate && truncatesUnseen(n.arg(c.flags)):
		return failWith(unix.EACCES), true
	case f.kernel.landlockJudges(c):
		return goOn, true
	case outside && c.op == "truncate":
		return failWith(unix.EACCES), true // as Landlock answers
	case outside:
		return failWith(unix.EPERM), true
	}
	return outcome(f.change(n, c, targets[0])), true
}

// idleChmod takes a chmod that gives a program the mode that it has, as packages do to make
// sure that theirs can run. It does nothing, and answers as the kernel would with no sandbox.
func idleChmod(path string, mode uint32) (r response, taken bool) {
	var st unix.Stat_t
	if mode&unix.S_IXUSR == 0 || unix.Lstat(path, &st) != nil || st.Mode != unix.S_IFREG|mode&^unix.S_IFMT {
		return r, false
	}
	if user := unix.Geteuid(); user != 0 && user != int(st.Uid) {
		return failWith(unix.EPERM), true
	}
	return succeed, true
}

func (f files) mayWrite(path string) bool { return disk.WithinAny(path, f.writable) }

// free reports whether the call is within the rules, or changes nothing that lasts.
func (f files) free(c call, path string) bool {
	switch {
	case c.op == "remove" || c.op == "rename": // these change the folder that holds the name
		return slices.ContainsFunc(f.writable, func(root string) bool { return path != root && disk.Within(path, root) })
	case f.mayWrite(path):
		return true
	case c.op == "mkdir": // mkdir -p asks for folders that exist
		_, err := os.Lstat(path)
		return err == nil
	}
	for _, anonymous := range []string{"pipe:[", "socket:[", "/memfd:"} { // these are on no disk
		if strings.HasPrefix(path, anonymous) {
			return true
		}
	}
	return c.op == "write" && slices.Contains(Sinks, path)
}

func (f files) recordChange(n *notification, c call, target string) {
	why := ""
	switch {
	case target == unseen && f.rules.ForShell && !n.waits():
		return
	case target == unseen:
		why = "the kernel did not let toolgrade read the call; that happens to a process " +
			"that has outlived its parent, and wherever kernel.yama.ptrace_scope is 2 or more"
	case c.op == "chown" && besideADatabase(target): // SQLite does so as root, and ignores the result
		return
	case c.flags != 0:
		var harmless bool
		why, harmless = sqliteOpen(target, n.arg(c.flags))
		if harmless {
			return
		}
		if opensADatabase(target, n.arg(c.flags)) {
			c.op = "open the database"
		}
	}
	f.rules.Record(Refusal{Op: c.op, Target: target, Why: why, Caller: int(n.pid)})
}

// ownPath names the very file that the host has open, for calls that take no O_PATH descriptor.
func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// openWritable opens the file that a call names, and makes sure of where it is.
func (f files) openWritable(n *notification, o operand, path string) (fd int, err error) {
	if n.byDescriptor(o) { // the file may have no name
		fd, err = unix.Open(n.proc()+"/fd/"+strconv.Itoa(n.arg(o.dir)), unix.O_PATH|unix.O_CLOEXEC, 0)
	} else {
		fd, err = openExact(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return -1, err
	}
	where, err := os.Readlink(ownPath(fd))
	if err != nil || !f.mayWrite(where) {
		unix.Close(fd)
		return -1, unix.EPERM
	}
	return fd, nil
}

// change does for the process what the filter can't allow by path.
func (f files) change(n *notification, c call, path string) error {
	fd, err := f.openWritable(n, c.operands[0], path)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	if err != nil {
		return err
	}
	if os.Geteuid() == 0 && st.Uid != 0 { // the host has a capability for this, and the tool has none
		return unix.EPERM
	}
	switch c.op {
	case "chmod":
		return unix.Chmod(ownPath(fd), uint32(n.args[c.value])&(unix.S_ISVTX|0o777))
	case "truncate":
		return f.truncate(fd, int64(n.args[c.value]))
	case "utimes":
		times, err := n.times(c)
		if err != nil {
			return err
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, ownPath(fd), times, 0)
	case "chown": // copying programs set the owner that a file has already
		if keeps(n.arg(c.value), st.Uid) && keeps(n.arg(c.value+1), st.Gid) {
			return nil
		}
		return unix.EPERM
	}
	return unix.EOPNOTSUPP // as on a file system with no such attributes, which programs allow for
}

func keeps(id int, present uint32) bool { return id == -1 || uint32(id) == present }

func (f files) truncate(fd int, size int64) error {
	if most := f.rules.fileSizeLimit(); most > 0 && size > most {
		return unix.EFBIG
	}
	return unix.Truncate(ownPath(fd), size)
}
