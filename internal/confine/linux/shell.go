//go:build linux && (amd64 || arm64)

package linux

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file has what [Rules.ForShell] adds. None of it lets a process do what it otherwise could not.

// unrecorded are the calls that the filter otherwise refuses by itself, always or for some arguments.
var unrecorded = append([]uint32{
	unix.SYS_PTRACE, unix.SYS_CLONE, unix.SYS_SETPRIORITY, unix.SYS_PRLIMIT64,
	unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
}, refused...)

// shellPolicy has the supervisor refuse what the filter would, so that it is on record.
func (k filterKind) shellPolicy(p map[uint32]block) {
	if !k.forShell {
		return
	}
	show := func(number uint32, verdict block) {
		p[number] = slices.Clone(p[number])
		for i := range p[number] {
			if p[number][i] == verdict[0] {
				p[number][i] = notify[0]
			}
		}
	}
	for _, number := range unrecorded {
		show(number, refuse)
	}
	show(unix.SYS_SOCKET, denied)
	if isRoot {
		for number := range privileged {
			p[number] = notify
		}
	}
}

// privileged are the usual calls that need a capability, so that only root could make them with no sandbox.
// Each has the number of its arguments that are ids. Such a call needs none to keep the ids as they are.
var privileged = map[uint32]int{
	unix.SYS_SETUID: 1, unix.SYS_SETREUID: 2, unix.SYS_SETRESUID: 3,
	unix.SYS_SETGID: 1, unix.SYS_SETREGID: 2, unix.SYS_SETRESGID: 3, unix.SYS_SETGROUPS: 0,
	unix.SYS_CHROOT: 0, unix.SYS_PIVOT_ROOT: 0, unix.SYS_MOUNT: 0, unix.SYS_UMOUNT2: 0,
	unix.SYS_FSOPEN: 0, unix.SYS_FSPICK: 0, unix.SYS_MOVE_MOUNT: 0, unix.SYS_SWAPON: 0, unix.SYS_SWAPOFF: 0,
	unix.SYS_SETHOSTNAME: 0, unix.SYS_SETDOMAINNAME: 0, unix.SYS_SETTIMEOFDAY: 0, unix.SYS_CLOCK_SETTIME: 0,
	unix.SYS_INIT_MODULE: 0, unix.SYS_FINIT_MODULE: 0, unix.SYS_DELETE_MODULE: 0, unix.SYS_REBOOT: 0,
}

// keepsItsIDs reports whether a call of root's has some ids as arguments, and all are root's or none.
func (n *notification) keepsItsIDs(ids int) bool {
	for i := range ids {
		if !keeps(n.arg(i), 0) {
			return false
		}
	}
	return ids > 0
}

// shellCalls comes before every other handler, so no call that [filterKind.shellPolicy] shows reaches those.
type shellCalls struct {
	*Supervisor
	writable []string
}

func (shellCalls) close() {}

func (s shellCalls) answer(n *notification) (response, bool) {
	c, isOfAFile := watched[n.number]
	ids, isPrivileged := privileged[n.number]
	switch {
	case isPrivileged:
		if !n.keepsItsIDs(ids) {
			s.record("use", "root's privileges")
		}
		return goOn, true // as for any other confined process: it has no capability, so the kernel refuses
	case c.flags != 0 && s.refusesOpen(n, c):
		return failWith(unix.EACCES), true
	case isOfAFile:
		return s.discard(n, c)
	case slices.Contains(unrecorded, n.number):
		s.record("make", "the system call "+strconv.Itoa(int(n.number)))
		return failWith(unix.EPERM), true
	case n.number == unix.SYS_SOCKET && !isOrdinarySocket(n.arg(0), n.arg(1)&socketTypeBits, n.arg(2)):
		s.record("make", "a socket of a kind that is not allowed")
		return failWith(unix.EACCES), true
	}
	return response{}, false
}

// isOrdinarySocket reports whether a socket is of a kind that some filter shows the supervisor anyway.
func isOrdinarySocket(family, kind, protocol int) bool {
	switch {
	case family == unix.AF_UNIX:
		return kind == unix.SOCK_STREAM
	case family != unix.AF_INET && family != unix.AF_INET6:
		return false
	case kind == unix.SOCK_STREAM:
		return protocol == 0 || protocol == unix.IPPROTO_TCP
	}
	return kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
}

// dispensable has the files that no variable moves, and that a program does as well without: caches
// whose loss changes no answer, and the lock on a folder of outputs that are refused anyway.
var dispensable = []struct {
	program string // less any version at its end
	op      string // "" for any
	path    *lazy.Pattern
}{
	{program: "node", path: lazy.Regexp(`(/\.eslintcache|\.tsbuildinfo)$`)},
	{program: "cargo", path: lazy.Regexp(`/\.cargo(-artifact)?-lock$`)},
	{program: "python", path: lazy.Regexp(
		`/(\.pytest_cache|pytest-cache-files-\w+)(/(README\.md|\.gitignore|CACHEDIR\.TAG|v(/cache(/\w+)?)?))?$`)},
	// go build notes, in the module cache, the version of the commit that it builds.
	{program: "go", op: "mkdir", path: lazy.Regexp(`/(go|pkg|pkg/mod|cache|cache/download(/.*)?)$`)},
	{program: "go", path: lazy.Regexp(`/cache/download/.*/@v/[^/]*\.info([0-9]+\.tmp)?$`)},
}

// discard lets a program believe that it has made a [dispensable] file or folder. Nothing is done on the disk.
func (s shellCalls) discard(n *notification, c call) (response, bool) {
	creates := c.flags != 0 && n.arg(c.flags)&unix.O_CREAT != 0
	makes := creates || c.op == "mkdir" || c.op == "chmod" || c.op == "rename"
	if !makes {
		return response{}, false
	}
	for i, o := range c.operands {
		path := n.file(o, false)
		// A direct run may have left the file, which a new one then replaces. Nothing else may seem to change.
		replaces := creates || (c.op == "rename" && i == 1)
		if disk.WithinAny(path, s.writable) || (!replaces && disk.Exists(path)) {
			return response{}, false
		}
		if listsFailedTests(path) {
			return response{}, false
		}
		var programs []string
		for _, kind := range dispensable {
			if (kind.op == "" || kind.op == c.op) && kind.path.MatchString(path) {
				programs = append(programs, kind.program)
			}
		}
		if programs == nil || !slices.Contains(programs, strings.TrimRight(n.program(), "0123456789.")) {
			return response{}, false
		}
	}
	if creates {
		return n.giveContent("", n.arg(c.flags)&unix.O_CLOEXEC != 0), true
	}
	return succeed, true
}

// listsFailedTests reports whether a file has tests for `pytest --lf`. If a newer list were
// lost, that would run the old ones and pass. With none it runs all, and misses no failure.
func listsFailedTests(path string) bool {
	if filepath.Base(path) != "lastfailed" {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() > int64(len("{}"))
}

var inProcessFolder = lazy.Regexp(`^/proc/([0-9]+)(?:/task/[0-9]+)?(?:/([^/]*)|$)`)

// publicFiles are those of a process that any other may read, and that hold no secret.
var publicFiles = []string{"stat", "statm", "status", "comm", "cgroup", "limits", "mounts", "mountinfo", "task"}

// refusesOpen records an open in the folder of a process outside the family, and reports whether to refuse it.
//
// Landlock refuses most such files, but not cmdline, where a password may be. The supervisor refuses
// that. It is no guarantee: the path is in the caller's memory, and can change once it has been read.
func (s shellCalls) refusesOpen(n *notification, c call) bool {
	if n.arg(c.flags)&unix.O_PATH != 0 || !strings.HasPrefix(n.opened(c), "/proc/") {
		return false
	}
	m := inProcessFolder.FindStringSubmatch(n.opened(c))
	if m == nil || slices.Contains(publicFiles, m[2]) {
		return false
	}
	pid, err := strconv.Atoi(m[1])
	if err != nil || s.family.kinOf(pid) != stranger {
		return false
	}
	s.rules.Record(Refusal{Op: "read", Target: "/proc/*/" + m[2], Caller: int(n.pid)})
	return m[2] == "cmdline"
}

// needsPrivilege reports whether a program that the view grants would, with no sandbox, run as another user or group.
func needsPrivilege(path string) bool {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || isRoot {
		return false
	}
	return st.Mode&(unix.S_ISUID|unix.S_ISGID) != 0
}

var isRoot = os.Geteuid() == 0

// isRootAsGuest reports whether a process is root's, and works in another user's folder, as in a container.
// Only then is each open worth the stat of [needsCapability].
func isRootAsGuest(pid int) bool {
	var st unix.Stat_t
	return isRoot && unix.Stat("/proc/"+strconv.Itoa(pid)+"/cwd", &st) == nil && st.Uid != 0
}

// needsCapability reports whether root may read a file only by a capability, which a confined process has lost.
func needsCapability(path string) bool {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Uid == 0 {
		return false
	}
	byGroup := st.Gid == 0 && st.Mode&unix.S_IRGRP != 0
	return !byGroup && st.Mode&unix.S_IROTH == 0
}

// program returns the name of the file that the caller runs.
func (n *notification) program() string { return filepath.Base(n.link("exe")) }

// maxNotice is the size of the largest file that git is given a notice for.
const maxNotice = 1 << 20

// noticeForGit returns what git is given in place of a file in its working tree that it may not read.
// Refused, `git diff` would stop there, and show no other file either. The notice has the file's size,
// since git maps as many bytes as a stat has told it of.
func noticeForGit(n *notification, path string) (notice string, ok bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxNotice {
		return "", false
	}
	if n.program() != "git" || !disk.Within(path, n.link("cwd")) || strings.Contains(path, "/.git/") {
		return "", false
	}
	size := int(info.Size())
	notice = "# hidden by toolgrade: this is not the text of the file" + strings.Repeat(" ", size)
	return notice[:size-1] + "\n", true
}
