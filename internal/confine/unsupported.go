//go:build !linux || !(amd64 || arm64)

package confine

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

type kernel struct{}

func probe() (Machine, error) {
	err := fmt.Errorf("%w: it needs Linux on amd64 or arm64, and this is %s on %s",
		ErrUnavailable, runtime.GOOS, runtime.GOARCH)
	return Machine{kernel: kernel{}}, err
}

func unreachable(err error) bool { return errors.Is(err, syscall.ENOTDIR) }

// Limits fails with [ErrUnavailable].
func (Machine) Limits() (how, misses string, err error) { return "", "", Available() }

// A Supervisor watches a confined process. There is none on this system.
type Supervisor struct{}

// A Starter starts nothing here.
type Starter struct{}

// Close does nothing.
func (*Starter) Close() {}

// Start fails with [ErrUnavailable].
func (*Starter) Start(*exec.Cmd, Profile) (*Supervisor, error) { return nil, Available() }

// Take returns nothing.
func (*Supervisor) Take() []Attempt { return nil }

// Started does nothing.
func (*Supervisor) Started() {}

// Stale is false.
func (*Supervisor) Stale() bool { return false }

// Linger returns at once.
func (*Supervisor) Linger(time.Duration) {}

// Close does nothing.
func (*Supervisor) Close() {}
