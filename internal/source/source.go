// Package source is what the two sources of tools, scripts and servers, have in common:
// the record that a digest covers, the judgement that seals a tool as Declared or
// Trusted, and the command that runs its code with the power that it is due.
package source

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/standing"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Host is what all the tools of one open workspace share.
type Host struct {
	workspace.Places
	Project string
	Ledger  *ledger.Ledger
	Clock   state.Clock
	Store   *pin.Store
	Runner  proc.Runner
	Bound   *Bound // on every manifest; nil for none
	Logger  *slog.Logger

	Overseer Overseer // nil for a foundry that has no policy
	hidden   atomic.Pointer[[]string]
	lent     atomic.Pointer[Loans]
}

// Vars returns a new expander of variables for the workspace.
func (h *Host) Vars() *launch.Vars { return &launch.Vars{Workspace: h.Root} }

// Loans are values of variables, by the name of the one server that gets them.
type Loans map[string]map[string]string

// Lend gives servers values that the host's environment lacks. Two may have one name for different secrets.
func (h *Host) Lend(loans Loans) { h.lent.Store(&loans) }

// VarsOf returns a new expander of variables for a server's entry.
func (h *Host) VarsOf(entry workspace.Server) *launch.Vars {
	lent := func(name string) (value string, set bool) {
		if loans := h.lent.Load(); loans != nil {
			value, set = (*loans)[entry.Name][name]
		}
		return value, set
	}
	return &launch.Vars{Workspace: h.Root, File: entry.EnvFile, Lent: lent}
}

// History returns what the ledger says of a name, and the time by which to judge that.
func (h *Host) History(view *ledger.View, name string) (standing.History, time.Time) {
	history := standing.HistoryOf(view, h.Project, name)
	return history, h.Clock.Now(history.Expires())
}

// ProblemIn returns err as a problem in a file, at the line that err names if it names one.
func ProblemIn(source string, err error) contract.Problem {
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		source, err = at.Source(), at.Err
	}
	return contract.Problem{Severity: contract.Error, Source: source, Message: err.Error(), Hint: hint.Terminal.Next(err)}
}

// Withheld is the refusal of a tool that may not run at all.
func Withheld(name string, cause error) error {
	return hint.Mark(fmt.Errorf("%s is withheld: %w", text.Line(text.Clip(name, 200)), cause), contract.ErrWithheld)
}

// ErrMoved refuses a call that was decided on a tool which is no longer there as it was.
var ErrMoved = hint.Wrap(errors.New("it changed after the call was decided"), "make the call again")

// ErrUnpinned marks a Declared tool that is not what its server's pin signed.
var ErrUnpinned = errors.New("it is not what was pinned")

// ErrNothingToPin marks a server that has no Declared tool.
var ErrNothingToPin = errors.New("there is nothing to pin")

// ErrStaysDeclared marks the refusal to adopt what by its nature can't become a fact, such as a remote server.
var ErrStaysDeclared = errors.New("it stays Declared")

// Names returns a tool's name and, if that differs, its alias.
func Names(c contract.ToolContract) []string {
	if c.Alias() == c.Name() {
		return []string{c.Name()}
	}
	return []string{c.Name(), c.Alias()}
}
