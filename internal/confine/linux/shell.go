//go:build linux && (amd64 || arm64)

package linux

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/disk"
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
}

// shellCalls comes before every other handler, so no call that [filterKind.shellPolicy] shows reaches those.
type shellCalls struct{ *Supervisor }

func (shellCalls) close() {}

func (s shellCalls) answer(n *notification) (response, bool) {
	if c := watched[n.number]; c.flags != 0 {
		return s.open(n, c)
	}
	switch {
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

func (s shellCalls) open(n *notification, c call) (response, bool) {
	flags := n.arg(c.flags)
	if flags&unix.O_PATH != 0 {
		return response{}, false
	}
	path := n.opened(c)
	if file, ok := s.ofAStranger(path); ok {
		s.rules.Record(Refusal{Op: "read", Target: "/proc/*/" + file, Caller: int(n.pid)})
		if file == "cmdline" {
			return failWith(unix.EACCES), true
		}
	}
	if program := dispensableTo(path, flags); program != "" && s.wouldRefuseWriting(path) && n.program() == program {
		return n.giveContent("", flags&unix.O_CLOEXEC != 0), true
	}
	return response{}, false
}

// dispensableTo returns the program for which an open may as well give a new file in memory, or "". These
// are files that no variable moves: caches whose loss changes no answer, and the lock on a folder of outputs.
func dispensableTo(path string, flags int) string {
	if flags&unix.O_CREAT == 0 {
		return ""
	}
	switch name := filepath.Base(path); {
	case name == ".eslintcache" || strings.HasSuffix(name, ".tsbuildinfo"):
		return "node"
	case name == ".cargo-lock" || name == ".cargo-artifact-lock":
		return "cargo"
	}
	return ""
}

func (s shellCalls) wouldRefuseWriting(path string) bool {
	return s.rules.OnlyReads && !disk.WithinAny(path, s.rules.writable()) && disk.Exists(filepath.Dir(path))
}

var inProcessFolder = regexp.MustCompile(`^/proc/([0-9]+)(?:/task/[0-9]+)?(?:/([^/]*)|$)`)

// publicFiles are those of a process that any other may read, and that hold no secret.
var publicFiles = []string{"stat", "statm", "status", "comm", "cgroup", "limits", "mounts", "mountinfo", "task"}

// ofAStranger returns the name of a file in the folder of a process outside the family, unless it is public.
//
// Landlock refuses most of those, but not cmdline, where a password may be. The supervisor refuses
// that. It is no guarantee: the path is in the caller's memory, and can change once it has been read.
func (s shellCalls) ofAStranger(path string) (file string, ok bool) {
	if !strings.HasPrefix(path, "/proc/") {
		return "", false
	}
	m := inProcessFolder.FindStringSubmatch(path)
	if m == nil || slices.Contains(publicFiles, m[2]) {
		return "", false
	}
	pid, err := strconv.Atoi(m[1])
	return m[2], err == nil && s.family.kinOf(pid) == stranger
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
