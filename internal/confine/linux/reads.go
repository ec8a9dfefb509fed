//go:build linux && (amd64 || arm64)

package linux

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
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
	if k.lookups {
		for number := range lookups {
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

// reads hands out the view's stand-ins, and records the reads that Landlock is about to refuse.
// Every other call goes on. The path is in the tool's memory, so a tool can keep a read off the
// record, or miss a stand-in. The real file is refused all the same.
type reads struct {
	standIns map[string]string
	atStart  map[string]string // the same, with those that last only until started
	started  *atomic.Bool
	refused  func(Refusal) // nil if no record is kept
	forShell bool
	asGuest  bool            // see [isRootAsGuest]
	notices  bool            // git may be given one
	files    map[string]bool // under which files can be read
	folders  map[string]bool // under which folders can be listed
	granted  map[string]bool // files, less the scratch folder; nil unless lookups are recorded
}

func newReads(rules Rules, started *atomic.Bool) reads {
	r := reads{standIns: rules.View.StandIns, atStart: map[string]string{}, started: started}
	maps.Copy(r.atStart, rules.AtStart)
	maps.Copy(r.atStart, r.standIns)
	if !rules.WatchReads {
		return r
	}
	r.refused = rules.Record
	r.forShell = rules.ForShell
	r.notices = rules.ForShell && rules.OnlyReads
	r.files = map[string]bool{rules.Scratch: true}
	r.folders = map[string]bool{"/": !rules.View.HidesNames}
	for _, g := range rules.View.Grants {
		r.folders[g.Path] = true
		if !g.NamesOnly {
			r.files[g.Path] = true
		}
	}
	if rules.WatchLookups {
		r.granted = maps.Clone(r.files)
		delete(r.granted, rules.Scratch) // a private home lies there
	}
	return r
}

func (reads) close() {}

func (r reads) answer(n *notification) (response, bool) {
	switch n.number {
	case unix.SYS_EXECVE:
		r.judgeProgram(n, byPath[0])
		return goOn, true
	case unix.SYS_EXECVEAT:
		r.judgeProgram(n, byBoth[0])
		return goOn, true
	}
	if o, isLookup := lookups[n.number]; isLookup && r.granted != nil {
		// Most are of an open file or of the program's own modules, and are not worth following links for.
		written, _ := n.text(n.args[o.path])
		if len(written) > 0 && !covers(r.granted, filepath.Clean(string(written))) {
			r.noteIfMissing(n.file(o, true))
		}
		return goOn, true
	}
	// The flags are in a register, which the tool can't change once the call is made. So
	// an open that goes on from here is one that the filter allows where no read is watched.
	c := watched[n.number]
	flags := n.arg(c.flags)
	if c.flags == 0 || flags&writingFlags != 0 {
		return response{}, false
	}
	if flags&unix.O_PATH != 0 { // which needs no right
		return goOn, true
	}
	standIns := r.atStart
	if r.started.Load() {
		standIns = r.standIns
	}
	if r.refused == nil && (len(standIns) == 0 || !n.mayNameAConfig(c.operands[0], standIns)) {
		return goOn, true
	}
	path := n.opened(c)
	mustBeFolder := flags&unix.O_DIRECTORY != 0
	if content, found := standIns[path]; found && !mustBeFolder {
		if r.forShell {
			r.refused(Refusal{Op: "read", Target: path, StandIn: true, Caller: int(n.pid)})
		}
		return n.giveContent(content, flags&unix.O_CLOEXEC != 0), true
	}
	r.noteIfMissing(path)
	isRefused := r.refused != nil && r.judge(n, path, mustBeFolder)
	if isRefused && r.notices {
		if notice, ok := noticeForGit(n, path); ok {
			return n.giveContent(notice, flags&unix.O_CLOEXEC != 0), true
		}
	}
	return goOn, true
}

// noteIfMissing records a look for a file that does not exist, and that no grant would cover.
func (r reads) noteIfMissing(path string) {
	if r.granted == nil || !filepath.IsAbs(path) || covers(r.granted, path) {
		return
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		r.refused(Refusal{Op: "read", Target: path, Missing: true})
	}
}

// mayNameAConfig spares most opens the work of following their links. It knows a stand-in by
// the last part of its path, and a link to one by a name such as .gitconfig.
func (n *notification) mayNameAConfig(o operand, standIns map[string]string) bool {
	written, _ := n.text(n.args[o.path])
	name := filepath.Base(string(written))
	for path := range standIns {
		if filepath.Base(path) == name {
			return true
		}
	}
	return strings.Contains(name, "config")
}

// giveContent makes an open return a new file in memory.
func (n *notification) giveContent(content string, closeOnExec bool) response {
	fd, err := unix.MemfdCreate("stand-in", unix.MFD_CLOEXEC)
	if err != nil {
		return outcome(err)
	}
	file := os.NewFile(uintptr(fd), "stand-in")
	defer file.Close()
	_, err = file.WriteAt([]byte(content), 0)
	if err != nil {
		return outcome(err)
	}
	return n.give(fd, closeOnExec)
}

// judge records a read of path that the view alone refuses, and reports whether it is one.
func (r reads) judge(n *notification, path string, mustBeFolder bool) bool {
	mayBeRefused := path == unseen && n.waits()
	if r.forShell && (mayBeRefused || (r.asGuest && needsCapability(path))) {
		r.refused(Refusal{Op: "read", Target: path, Caller: int(n.pid)})
		return true
	}
	if !filepath.IsAbs(path) || covers(r.files, path) {
		return false
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil || info.Mode()&(os.ModeSymlink|os.ModeSocket) != 0:
	case mustBeFolder && !info.IsDir():
	case info.IsDir() && covers(r.folders, path):
	case unix.Access(path, unix.R_OK) == nil:
		r.refused(Refusal{Op: "read", Target: path, Caller: int(n.pid)})
		return true
	}
	return false
}

// judgeProgram judges a program and, if it is a script, the interpreter that the kernel opens for it.
func (r reads) judgeProgram(n *notification, program operand) {
	if r.refused == nil {
		return
	}
	path := n.file(program, true)
	if !covers(r.files, path) {
		if unix.Access(path, unix.X_OK) == nil {
			r.judge(n, path, false)
		}
		return
	}
	if r.forShell && needsPrivilege(path) {
		r.refused(Refusal{Op: "gain the privileges of", Target: filepath.Base(path), Caller: int(n.pid)})
	}
	if interpreter := interpreterOf(path); interpreter != "" {
		r.judge(n, n.resolve(n.link("cwd"), interpreter, true), false)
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
		end := strings.LastIndexByte(path, '/')
		if end <= 0 {
			return end == 0 && set["/"]
		}
		path = path[:end]
	}
	return true
}
