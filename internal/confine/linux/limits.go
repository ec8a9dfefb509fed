//go:build linux && (amd64 || arm64)

package linux

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Limits bound what a family may use. Zero is no bound.
type Limits struct {
	Memory  int64 // in bytes
	Tasks   int   // processes and their threads
	Scratch int64 // in bytes
}

// fileSizeLimit is how large a file may grow, or 0. The kernel has one such limit for all
// of a process's files, so it is set only where they are all in the scratch folder.
func (r Rules) fileSizeLimit() int64 {
	if len(r.Writes) > 0 {
		return 0
	}
	return r.Limits.Scratch
}

// measureEvery is how often a scratch folder with a limit is measured.
const measureEvery = 200 * time.Millisecond

// A limiter holds a family to its limits: by a cgroup where one is delegated, and else by
// resource limits. No quota can be set without root, so the scratch folder is measured.
type limiter struct {
	rules  Rules
	family *family

	mu     sync.Mutex
	cgroup *cgroup     // nil without one, and once closed
	timer  *time.Timer // of the next measurement; nil if there is none
}

func newLimiter(f *family, rules Rules) (*limiter, error) {
	l := &limiter{rules: rules, family: f}
	err := lowerLimit(f.leader, unix.RLIMIT_FSIZE, rules.fileSizeLimit())
	if err == nil && (rules.Limits.Memory > 0 || rules.Limits.Tasks > 0) {
		err = l.limitMemoryAndTasks()
	}
	if err != nil {
		return nil, fmt.Errorf("setting its limits: %w", err)
	}
	if rules.Limits.Scratch > 0 && rules.Scratch != "" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timer = time.AfterFunc(measureEvery, l.measure)
	}
	return l, nil
}

func (l *limiter) limitMemoryAndTasks() error {
	limits := l.rules.Limits
	leader := l.family.leader
	parent, err := DelegatedCgroup()
	if err != nil {
		return err
	}
	if parent != "" {
		l.cgroup, err = newCgroup(parent, leader, limits)
		return err
	}
	// RLIMIT_AS would count what node and Go only reserve.
	err = lowerLimit(leader, unix.RLIMIT_DATA, limits.Memory)
	if err != nil || limits.Tasks == 0 {
		return err
	}
	// The kernel counts all of the user's tasks, so the limit is on top of those there are.
	others, err := tasksBeside(leader)
	if err != nil {
		return err
	}
	return lowerLimit(leader, unix.RLIMIT_NPROC, int64(others+limits.Tasks))
}

// lowerLimit sets a resource limit, unless value is 0 or the limit is lower already.
func lowerLimit(pid, resource int, value int64) error {
	if value == 0 {
		return nil
	}
	var limit unix.Rlimit
	err := unix.Prlimit(pid, resource, nil, &limit)
	if err != nil {
		return err
	}
	limit = unix.Rlimit{Cur: min(limit.Cur, uint64(value)), Max: min(limit.Max, uint64(value))}
	return unix.Prlimit(pid, resource, &limit, nil)
}

// tasksBeside counts the threads of the user's other processes.
func tasksBeside(leader int) (int, error) {
	pids, err := processes()
	tasks := 0
	for _, pid := range pids {
		var st unix.Stat_t
		if pid != leader && unix.Stat("/proc/"+strconv.Itoa(pid)+"/task", &st) == nil && int(st.Uid) == os.Getuid() {
			tasks += int(st.Nlink) - 2 // a folder has two links, and one for each folder in it
		}
	}
	return tasks, err
}

// measure kills a family whose scratch folder is full, or else comes again.
func (l *limiter) measure() {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.timer == nil:
	case l.scratchIsFull():
		l.timer = nil
		l.exceeded("scratch_mb")
		l.family.kill()
	default:
		l.timer.Reset(measureEvery)
	}
}

func (l *limiter) scratchIsFull() bool {
	const leastForAFile = 4 << 10 // so that empty files count, and the walk is bounded
	var used int64
	_ = filepath.WalkDir(l.rules.Scratch, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what was removed meanwhile takes no room
		}
		if info, err := entry.Info(); err == nil {
			used += max(leastForAFile, 512*info.Sys().(*syscall.Stat_t).Blocks)
		}
		if used >= l.rules.Limits.Scratch {
			return fs.SkipAll
		}
		return nil
	})
	return used >= l.rules.Limits.Scratch
}

func (l *limiter) exceeded(key string) {
	why := "raise " + key + " in its limits if it needs more"
	l.rules.Record(Refusal{Op: "exceed", Target: "its limit " + key, Why: why})
}

// record records the limits that the cgroup has hit.
func (l *limiter) record() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cgroup == nil {
		return
	}
	if l.cgroup.counted("memory.events", "oom_kill") {
		l.exceeded("memory_mb")
	}
	if l.cgroup.counted("pids.events", "max") {
		l.exceeded("processes")
	}
}

func (l *limiter) close() {
	l.record()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		if l.scratchIsFull() {
			l.exceeded("scratch_mb")
		}
	}
	if l.cgroup != nil {
		l.cgroup.remove()
	}
	l.timer = nil
	l.cgroup = nil
}
