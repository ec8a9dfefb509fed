//go:build linux && (amd64 || arm64)

package linux

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// markLimit is a resource limit that the kernel inherits, and has not enforced since Linux 2.4.
const markLimit = unix.RLIMIT_LOCKS

// maxGroups bounds the process groups that a family has at once.
const maxGroups = 256

// A family is a confined process and all its descendants. They are known by a mark: a
// random value of markLimit, which each inherits and the filter lets none change. Unlike
// an id, or a line of parents, it stays true when processes end.
type family struct {
	leader int
	mark   uint64

	mu        sync.Mutex
	groups    map[int]bool // the process groups that it has made, beside the leader's
	disbanded bool
}

// familyPolicy keeps the mark as it is, and shows each change of group to the supervisor.
func (filterKind) familyPolicy(p map[uint32]block) {
	onlyReading := ifZero(low(2), onlyIfZero(high(2)), refuse)
	p[unix.SYS_PRLIMIT64] = ifZero(low(0), ifIn(low(1), []uint32{markLimit}, onlyReading, allow), refuse)
	p[unix.SYS_SETRLIMIT] = ifIn(low(0), []uint32{markLimit}, refuse, allow)
	p[unix.SYS_SETSID] = notify
	// The tag can be guessed in time, so it lets a process only lead a group of its own.
	leading := ifZero(low(0), ifZero(low(1), allow, notify), notify)
	p[unix.SYS_SETPGID] = ifIn(high(1), []uint32{groupTag()}, leading, notify)
}

func newFamily(leader int) (*family, error) {
	var host unix.Rlimit
	err := unix.Getrlimit(markLimit, &host)
	if err != nil {
		return nil, fmt.Errorf("reading the limit of file locks: %w", err)
	}
	if host.Max < 1<<31 { // a limit can only be lowered, and the mark must be unique
		return nil, fmt.Errorf("the hard limit of file locks (ulimit -Hx) is %d, and must be unlimited: %w",
			host.Max, unix.EINVAL)
	}
	f := &family{leader: leader, mark: rand.Uint64N(min(host.Max, 1<<63))}
	err = unix.Prlimit(leader, markLimit, &unix.Rlimit{Cur: f.mark, Max: f.mark}, nil)
	if err != nil {
		return nil, fmt.Errorf("marking the process: %w", err)
	}
	return f, nil
}

// kinship is what a process is to a family.
type kinship int

const (
	nobody kinship = iota // there is no such process
	stranger
	member
)

func (f *family) kinOf(pid int) kinship {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, markLimit, nil, &limit)
	switch {
	case pid <= 0 || err == unix.ESRCH:
		return nobody
	case err == nil && limit.Max == f.mark:
		return member
	}
	return stranger
}

// signal sends a signal to a member. The pidfd is taken before the mark is read, so a
// stranger that gets the id meanwhile receives nothing.
func (f *family) signal(pid int, sig unix.Signal) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	if f.kinOf(pid) != member {
		return unix.ESRCH
	}
	return unix.PidfdSendSignal(pidfd, sig, nil, 0)
}

// processes lists those that /proc shows.
func processes() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// inGroup returns those of pids that are in a process group, and have the given kinship.
func (f *family) inGroup(pids []int, group int, kin kinship) []int {
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool {
		its, err := unix.Getpgid(pid)
		return err != nil || its != group || f.kinOf(pid) != kin
	})
}

// membersOf returns the members that are in a process group now.
func (f *family) membersOf(group int) []int {
	pids, _ := processes() // without the list no group is the family's, which only refuses more
	return f.inGroup(pids, group, member)
}

func (f *family) close() {}

func (f *family) answer(n *notification) (response, bool) {
	switch n.number {
	case unix.SYS_SETSID:
		caller := n.process()
		return f.regroup(caller, caller), true
	case unix.SYS_SETPGID:
		pid := n.arg(0)
		if pid == 0 {
			pid = n.process()
		}
		return f.regroup(pid, cmp.Or(n.arg(1), pid)), true
	}
	return response{}, false
}

// regroup lets a member lead a new group, which kill then knows of, or join one of the
// family's. So a member is never in a stranger's group.
func (f *family) regroup(pid, group int) response {
	if f.kinOf(pid) != member {
		return failWith(unix.EPERM)
	}
	joins := group != pid
	if joins && len(f.membersOf(group)) == 0 {
		return failWith(unix.EPERM)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.groups) >= maxGroups {
		maps.DeleteFunc(f.groups, func(id int, _ bool) bool { return !groupExists(id) && f.kinOf(id) != member })
	}
	if f.disbanded || len(f.groups) >= maxGroups {
		return failWith(unix.EPERM)
	}
	if f.groups == nil {
		f.groups = map[int]bool{}
	}
	f.groups[group] = true
	return goOn
}

func groupExists(id int) bool { return unix.Kill(-id, 0) != unix.ESRCH }

// disband kills the members of a family that has made further groups, and lets it make no
// more. Whoever started the leader kills the leader's group.
func (f *family) disband() {
	f.mu.Lock()
	f.disbanded = true
	spread := len(f.groups) > 0
	f.mu.Unlock()
	if spread {
		f.kill()
	}
}

// kill ends every member. Killing a group is atomic, so none escapes by forking. The id of
// a group that has emptied may be a stranger's by now, and is then left alone.
func (f *family) kill() {
	f.mu.Lock()
	f.disbanded = true
	groups := append(slices.Collect(maps.Keys(f.groups)), f.leader)
	f.mu.Unlock()
	for _, id := range groups {
		_ = f.signal(id, unix.SIGKILL) // it may be about to lead that group, or have ended
	}
	pids, _ := processes() // without the list, a group's leader is still checked
	for _, id := range groups {
		if groupExists(id) && f.kinOf(id) != stranger && len(f.inGroup(pids, id, stranger)) == 0 {
			_ = unix.Kill(-id, unix.SIGKILL) // it may have emptied
		}
	}
	for _, pid := range pids { // one that moved between two groups while they were killed
		if f.kinOf(pid) == member {
			_ = f.signal(pid, unix.SIGKILL)
		}
	}
}
