// Package confine starts a process that the kernel holds to a [Profile], and reports what
// it attempts beyond that. [Probe] says what this machine can enforce, and a [Starter]
// starts the process. docs/security.md lists what is not enforced.
//
// What is hidden is hidden by its path. A hard link to a hidden file, a bind mount of it and a copy are readable,
// and so is what a deeper link in a hidden folder leads to. A repository in the reftable format keeps its reflog in
// the tables that git needs, so a token there is readable too.
package confine

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// ErrUnavailable marks the error of a system that can't confine. It lasts as long as the
// host does. No other error of this package says that there is no sandbox.
var ErrUnavailable = errors.New("there is no sandbox here")

// A Machine describes what this machine can enforce, as it was probed.
type Machine struct {
	Mechanism string    // how processes are confined, in words
	Features  []Feature // all that differs between the machines that can confine

	supervised bool
	kernel     kernel
}

// A Feature is something that not every kernel has.
type Feature struct {
	Name    string
	Present bool
	Guards  string // what it is used for
	StandIn string // what does that where it is absent
}

// Supervision returns why a confined process can't be watched here, or nil. Without a
// supervisor it is held all the same, but no attempt is seen, so a witness shows nothing.
// The error is not [ErrUnavailable].
func (m Machine) Supervision() error {
	if m.supervised {
		return nil
	}
	err := errors.New("the kernel refuses toolgrade a seccomp listener, as it does when a process above has one")
	return hint.Wrap(err,
		"run toolgrade outside that sandbox or container; under WSL2, take networkingMode=mirrored out of .wslconfig")
}

// CanHold returns why a process with this profile can't start here, or nil.
func (m Machine) CanHold(p Profile) error {
	if len(p.Writes) == 0 && (p.Network == NetworkNone || p.Network == NetworkOpen) {
		return nil
	}
	err := m.Supervision()
	if err != nil {
		return fmt.Errorf("egress and writes need a supervisor: %w", err)
	}
	return nil
}

// Probe returns what this machine can enforce. An error that is [ErrUnavailable] means
// nothing. Any other is a passing failure, such as a lack of descriptors: the caller must
// refuse what it was about to do, and the next call probes again.
//
// Setting TOOLGRADE_SANDBOX=off makes the sandbox unavailable.
func Probe() (Machine, error) {
	if strings.EqualFold(os.Getenv("TOOLGRADE_SANDBOX"), "off") {
		return Machine{}, fmt.Errorf("%w: TOOLGRADE_SANDBOX is off", ErrUnavailable)
	}
	return thisMachine.get(probe)
}

// Available returns the error of [Probe].
func Available() error {
	_, err := Probe()
	return err
}

var thisMachine probeCache

// A probeCache keeps the first result of a probe that will not change.
type probeCache struct {
	mu      sync.Mutex
	settled bool
	machine Machine
	err     error
}

func (c *probeCache) get(probe func() (Machine, error)) (Machine, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled {
		return c.machine, c.err
	}
	machine, err := probe()
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return Machine{}, fmt.Errorf("the sandbox could not be probed just now: %w", err)
	}
	c.settled = true
	c.machine, c.err = machine, err
	return machine, err
}
