package run

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// CanConfine reports whether a process is to be confined where its recipe asks for that.
// Only a machine that has no sandbox at all is excused: after any other failure, the start is refused.
func CanConfine() bool { return !errors.Is(confine.Available(), confine.ErrUnavailable) }

// CheckKeys returns why a key of a script's reach can't take effect, or nil.
func CheckKeys(spec launch.Process, readOnly bool) error {
	judgesReads := slices.ContainsFunc(spec.Egress, func(e allow.Entry) bool {
		return len(e.ReadRequests) > 0 || len(e.GraphQL) > 0
	})
	switch keys := spec.ReachKeys(); {
	case readOnly && len(spec.Writes) > 0:
		return hint.Wrap(errors.New("writes has no effect on a tool that claims read_only"), "remove one of the two")
	case !readOnly && spec.Writes == nil && len(keys) > 0:
		return Unheld(keys, "a tool that has neither read_only nor writes")
	case !readOnly && judgesReads:
		err := errors.New("read_requests and graphql have no effect on a writer, which may send any request")
		return hint.Wrap(err, "narrow it with paths, or claim read_only")
	}
	return CheckSandbox(spec)
}

// Unheld is the error for keys of a process that is never confined.
func Unheld(keys []string, what string) error {
	return hint.Wrap(fmt.Errorf("%s can't take effect: %s runs unconfined", strings.Join(keys, ", "), what),
		"list what it may change in writes, as in writes = [], which confines it")
}

// CheckSandbox returns an error for a reach on a machine that can't enforce one.
func CheckSandbox(spec launch.Process) error {
	if keys := spec.ReachKeys(); len(keys) > 0 && !CanConfine() {
		return judge.SeeDoctor(fmt.Errorf("%s can't take effect: %w", strings.Join(keys, ", "), confine.Available()))
	}
	return nil
}

// CheckWrites returns why no process could be given a recipe's writes, or nil.
func (h *Host) CheckWrites(spec launch.Process) error {
	writes, err := names(spec.Writes, h.Vars().In(os.DevNull))
	if err != nil {
		return err
	}
	return confine.Profile{State: h.State.Dir(), Writes: writes}.CheckWrites()
}
