//go:build linux && (amd64 || arm64)

package linux

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// readPolicy shows the supervisor every open, and every exec, since running a file needs
// the right to read it.
func (k filterKind) readPolicy(p map[uint32]block) {
	if !k.watchReads {
		return
	}
	for number, c := range watched {
		if c.flags != 0 {
			p[number] = notify
		}
	}
	p[unix.SYS_EXECVE] = ifHostsOwnExec(allow, notify)
	p[unix.SYS_EXECVEAT] = notify
}

// ifHostsOwnExec tells apart the exec that the forked child makes, which must not wait for
// the supervisor: see [groupTag]. That call can carry no tag. It is known by coming from
// near the host's code, which is far from any shared C library, with zero in the arguments
// that it does not use. Another Go program's exec can look the same, and is then not recorded.
func ifHostsOwnExec(yes, no block) block {
	region := uint32(reflect.ValueOf(syscall.RawSyscall).Pointer() >> 32)
	unusedAreZero := yes
	for _, arg := range []int{3, 4, 5} {
		unusedAreZero = ifZero(low(arg), unusedAreZero, no)
	}
	return ifIn(atCallerHigh, []uint32{region - 1, region, region + 1}, unusedAreZero, no)
}

// reads records the reads that Landlock is about to refuse, and lets each call go on. The
// path is in the tool's memory, so a tool can keep a read off the record. It is refused all the same.
type reads struct {
	refused func(path string)
	files   map[string]bool // under which files can be read
	folders map[string]bool // under which folders can be listed
}

func newReads(rules Rules) reads {
	r := reads{refused: rules.RefusedRead, files: map[string]bool{}, folders: map[string]bool{}}
	r.folders["/"] = !rules.View.HidesNames
	for _, g := range rules.View.Grants {
		r.folders[g.Path] = true
		if !g.NamesOnly {
			r.files[g.Path] = true
		}
	}
	return r
}

func (reads) close() {}

func (r reads) answer(n *notification) (response, bool) {
	switch n.number {
	case unix.SYS_EXECVE:
		r.judgeProgram(n, n.file(byPath[0], true))
		return goOn, true
	case unix.SYS_EXECVEAT:
		r.judgeProgram(n, n.file(byBoth[0], true))
		return goOn, true
	}
	// The flags are in a register, which the tool can't change once the call is made. So
	// an open that goes on from here is one that the filter allows where no read is watched.
	c := watched[n.number]
	if c.flags == 0 || n.arg(c.flags)&writingFlags != 0 {
		return response{}, false
	}
	flags := n.arg(c.flags)
	if flags&unix.O_PATH == 0 { // which needs no right
		path := n.file(c.operands[0], flags&unix.O_NOFOLLOW == 0)
		r.judge(path, flags&unix.O_DIRECTORY != 0)
	}
	return goOn, true
}

// judge records a read of path that the view alone refuses.
func (r reads) judge(path string, mustBeFolder bool) {
	if !filepath.IsAbs(path) || covers(r.files, path) {
		return
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil || info.Mode()&(os.ModeSymlink|os.ModeSocket) != 0:
	case mustBeFolder && !info.IsDir():
	case info.IsDir() && covers(r.folders, path):
	case unix.Access(path, unix.R_OK) == nil:
		r.refused(path)
	}
}

// judgeProgram judges a program and, if it is a script, the interpreter that the kernel opens for it.
func (r reads) judgeProgram(n *notification, path string) {
	if !covers(r.files, path) {
		if unix.Access(path, unix.X_OK) == nil {
			r.judge(path, false)
		}
		return
	}
	if interpreter := interpreterOf(path); interpreter != "" {
		r.judge(n.resolve(n.link("cwd"), interpreter, true), false)
	}
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(path string) string {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return ""
	}
	fd, err := openExact(path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	head := make([]byte, 256) // as much as the kernel reads
	size, _ := unix.Read(fd, head)
	line, _, _ := bytes.Cut(head[:max(size, 0)], []byte("\n"))
	command, isScript := strings.CutPrefix(string(line), "#!")
	words := strings.Fields(command)
	if !isScript || len(words) == 0 {
		return ""
	}
	return words[0]
}

// covers reports whether path, or a folder above it, is in a set.
func covers(set map[string]bool, path string) bool {
	for !set[path] {
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
	return true
}
