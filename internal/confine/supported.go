//go:build linux && (amd64 || arm64)

package confine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
)

type kernel = linux.Kernel

func unreachable(err error) bool { return linux.Unreachable(err) }

func probe() (Machine, error) {
	k, err := linux.Probe()
	if _, lasting := errors.AsType[*linux.UnsupportedError](err); lasting {
		return Machine{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err != nil {
		return Machine{}, err
	}
	return describe(k), nil
}

func describe(k kernel) Machine {
	m := Machine{Mechanism: fmt.Sprintf("Landlock ABI %d and seccomp", k.ABI), supervised: k.Listener, kernel: k}
	for _, f := range k.Features() {
		m.Features = append(m.Features, Feature(f))
	}
	return m
}

// Limits says how [Limits] are held here, and what that way misses.
func (Machine) Limits() (how, misses string, err error) {
	const scratch = "the scratch folder is measured five times a second, " +
		"so it can pass its limit until then, and files that are deleted or unlistable do not count"
	parent, err := linux.DelegatedCgroup()
	if parent != "" || err != nil {
		return "by a cgroup under " + parent, scratch, err
	}
	processes := "processes counts on top of the user's others"
	if os.Getuid() == 0 {
		processes = "processes does not bind root, which this is"
	}
	const memory = "memory_mb bounds each process apart, counts the stacks that its threads reserve, " +
		"and misses shared mappings"
	return "by rlimits, since no cgroup v2 is delegated", memory + "; " + processes + "; " + scratch, nil
}

// A Starter starts confined processes. The zero value is ready.
type Starter struct {
	views viewCache
}

// Close frees what is kept between starts.
func (s *Starter) Close() { s.views.close() }

// Start starts cmd confined, as the leader of a new process group. Its standard
// streams must be files. Close the supervisor once cmd has been waited for.
func (s *Starter) Start(cmd *exec.Cmd, p Profile) (*Supervisor, error) {
	machine, err := Probe()
	if err != nil {
		return nil, err
	}
	return s.startOn(machine, cmd, p)
}

func (s *Starter) startOn(machine Machine, cmd *exec.Cmd, p Profile) (*Supervisor, error) {
	err := machine.CanHold(p)
	if err != nil {
		return nil, err
	}
	err = p.makeWrites()
	if err != nil {
		return nil, err
	}
	onlyReads := len(p.Writes) == 0 && !p.Egress.AnyMethod
	if p.Cache != "" { // after the check of Writes, which keeps those out of the state folder
		p.Writes = append(slices.Clip(p.Writes), p.Cache)
	}
	v, err := s.views.get(p)
	if err != nil {
		return nil, err
	}
	supervisor := &Supervisor{views: &s.views, profile: p, outline: v.outline}
	rules := linux.Rules{
		View:    v.View,
		Spare:   &v.spare,
		Scratch: p.Scratch,
		Writes:  p.Writes,
		Record:  func(r linux.Refusal) { supervisor.record(r, v) },
		Limits: linux.Limits{
			Memory:  int64(p.Limits.MemoryMB) << 20,
			Tasks:   p.Limits.Processes,
			Scratch: int64(p.Limits.ScratchMB) << 20,
		},
	}
	rules.AtStart = v.envCopies(p, cmd.Env)
	rules.ForShell = p.Watch != nil
	rules.WatchReads = p.WatchReads || rules.ForShell
	rules.WatchLookups = p.WatchReads && p.WatchLookups
	rules.OnlyReads = onlyReads
	err = setNetwork(&rules, cmd, p, supervisor.add)
	if err != nil {
		return nil, err
	}
	supervisor.linux, err = linux.Start(machine.kernel, cmd, rules)
	if err != nil {
		return nil, err
	}
	return supervisor, nil
}

// A Supervisor watches one confined process and all its descendants.
type Supervisor struct {
	linux   *linux.Supervisor
	log     attemptLog
	views   *viewCache
	profile Profile
	outline map[string]uint64 // of the view with which the process started
}

func (s *Supervisor) record(r linux.Refusal, v *view) {
	a := Attempt{Op: r.Op, Target: r.Target, Why: r.Why, Missing: r.Missing}
	// What stands in for a file that a rule names has none of its text, so that read is as good as refused.
	a.StandIn = r.StandIn && !slices.ContainsFunc(v.over(r.Target), func(h hiding) bool { return h.ruled })
	a.Hidden = a.IsRead() && !a.Missing && v.hides(s.profile, a.Target)
	if s.profile.Watch != nil {
		s.profile.Watch(a, r.CommandLine())
		return
	}
	s.log.add(a)
}

// add takes an attempt that no system call waits on.
func (s *Supervisor) add(a Attempt) {
	if s.profile.Watch != nil {
		s.profile.Watch(a, nil)
		return
	}
	s.log.add(a)
}

// Take returns the attempts since the last Take, less the harmless ones.
func (s *Supervisor) Take() []Attempt {
	s.linux.RecordLimits()
	return s.log.take()
}

// Stale reports whether the process would read differently if it were started now: a file
// was made or replaced beside a hidden one, or a secret has appeared where it can read.
// A process's rules can't be changed, so restart it. If that can't be told, it is stale.
func (s *Supervisor) Stale() bool {
	v, err := s.views.get(s.profile)
	return err != nil || !maps.Equal(v.outline, s.outline)
}

// Linger watches the descendants of a process that has ended, for up to d. One
// that is still there by then is an attempt: no one saw what it would have done.
func (s *Supervisor) Linger(d time.Duration) {
	if !s.linux.Ended(d) {
		s.add(Attempt{Op: "leave", Target: "a process running"})
	}
}

// Close kills the process groups that the first one gave rise to, and stops watching.
func (s *Supervisor) Close() { s.linux.Close() }
