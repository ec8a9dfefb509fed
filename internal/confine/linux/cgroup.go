//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// DelegatedCgroup returns the folder under which the host may make cgroups that limit
// memory and processes, or "" if there is none. It changes nothing.
func DelegatedCgroup() (string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", unlessUnreachable(err)
	}
	_, own, unified := strings.Cut("\n"+string(memberships), "\n0::/")
	own, _, _ = strings.Cut(own, "\n")
	if !unified || !filepath.IsLocal(own) {
		return "", nil
	}
	return delegatedAround(filepath.Join(cgroupRoot, own), delegated)
}

// delegatedAround is [DelegatedCgroup] for a host in the cgroup own. That is the host's unit of
// systemd, or else the cgroup above its own. It is never outside the unit, where a tool would
// escape the unit's limits, and outlive its stop.
func delegatedAround(own string, isDelegated func(dir string) bool) (string, error) {
	dir := own
	if !isUnit(own) {
		dir = filepath.Dir(own)
	}
	if filepath.Ext(dir) == ".slice" || !isDelegated(dir) {
		return "", nil
	}
	// In a unit the host passes the controllers on itself. Elsewhere that must have been done for it.
	list := "cgroup.subtree_control"
	if isUnit(dir) {
		list = "cgroup.controllers"
	}
	found, err := hasControllers(filepath.Join(dir, list))
	if !found {
		return "", unlessUnreachable(err)
	}
	return dir, nil
}

func isUnit(dir string) bool { return filepath.Ext(dir) == ".service" || filepath.Ext(dir) == ".scope" }

func hasControllers(list string) (bool, error) {
	text, err := os.ReadFile(list)
	controllers := strings.Fields(string(text))
	return slices.Contains(controllers, "memory") && slices.Contains(controllers, "pids"), err
}

// passControllersOn lets the cgroups in a delegated one be limited. A cgroup that has processes
// can't do that, so they are first moved into one of their own, as systemd asks of such a unit.
func passControllersOn(dir string) error {
	control := filepath.Join(dir, "cgroup.subtree_control")
	done, err := hasControllers(control)
	if done || err != nil {
		return err
	}
	const tries = 10 // a process may fork while the others are moved
	for range tries {
		err = moveProcesses(dir, filepath.Join(dir, "host"))
		if err != nil {
			return err
		}
		err = writeControl(control, "+memory +pids")
		if !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}

func moveProcesses(from, to string) error {
	pids, err := os.ReadFile(filepath.Join(from, "cgroup.procs"))
	if err != nil || len(pids) == 0 {
		return err
	}
	err = os.MkdirAll(to, 0o755)
	if err != nil {
		return err
	}
	for pid := range strings.FieldsSeq(string(pids)) {
		err = writeControl(filepath.Join(to, "cgroup.procs"), pid)
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

func unlessUnreachable(err error) error {
	if Unreachable(err) {
		return nil
	}
	return err
}

// delegated reports whether a cgroup was handed to this user. Root can write them all, and a
// user all those of the user's own systemd, so there it takes the mark that systemd leaves.
func delegated(dir string) bool {
	writable := func(path string) bool { return unix.Access(path, unix.W_OK) == nil }
	if !writable(dir) || !writable(filepath.Join(dir, "cgroup.procs")) {
		return false
	}
	ofUsersSystemd := isUnit(dir) && writable(filepath.Dir(dir))
	if os.Geteuid() != 0 && !ofUsersSystemd {
		return true
	}
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		_, err := unix.Getxattr(dir, name, nil)
		return err == nil
	})
}

// A cgroup holds one family.
type cgroup struct {
	dir  string
	seen map[string]string // the last count in each file of events
}

var sweepOnce sync.Once

// newCgroup makes a cgroup, and moves the held leader into it.
func newCgroup(parent string, leader int, limits Limits) (*cgroup, error) {
	sweepOnce.Do(func() { sweep(parent) })
	err := passControllersOn(parent)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, fmt.Sprintf("toolgrade-%d-", os.Getpid()))
	if err != nil {
		return nil, err
	}
	c := &cgroup{dir: dir, seen: map[string]string{}}
	err = c.limit(limits)
	if err == nil {
		err = c.set("cgroup.procs", int64(leader))
	}
	if err != nil {
		c.remove()
		return nil, err
	}
	return c, nil
}

// sweep removes the empty cgroups of hosts that were killed.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // what is missed now goes with the next host
	for _, entry := range entries {
		var host int
		_, err := fmt.Sscanf(entry.Name(), "toolgrade-%d-", &host)
		if err == nil && errors.Is(unix.Kill(host, 0), unix.ESRCH) {
			_ = unix.Rmdir(filepath.Join(parent, entry.Name()))
		}
	}
}

func (c *cgroup) limit(limits Limits) error {
	if limits.Tasks > 0 {
		err := c.set("pids.max", int64(limits.Tasks))
		if err != nil {
			return err
		}
	}
	if limits.Memory == 0 {
		return nil
	}
	err := c.set("memory.swap.max", 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel with no swap has no such file
		return err
	}
	return c.set("memory.max", limits.Memory)
}

func (c *cgroup) set(name string, value int64) error {
	return writeControl(filepath.Join(c.dir, name), strconv.FormatInt(value, 10))
}

func writeControl(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// counted reports whether an event has happened since the last time that this was asked.
func (c *cgroup) counted(file, event string) bool {
	events, _ := os.ReadFile(filepath.Join(c.dir, file)) // the limit holds even if this is missed
	_, count, found := strings.Cut("\n"+string(events), "\n"+event+" ")
	count, _, _ = strings.Cut(count, "\n")
	if !found || count == "0" || count == c.seen[file] {
		return false
	}
	c.seen[file] = count
	return true
}

// remove kills what is left in the cgroup. One that does not empty in time is left to [sweep].
func (c *cgroup) remove() {
	_ = c.set("cgroup.kill", 1) // the family's groups are killed too
	deadline := time.Now().Add(5 * time.Second)
	for errors.Is(unix.Rmdir(c.dir), unix.EBUSY) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
