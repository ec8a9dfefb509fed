package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/state"
)

// ErrNotAllowedHere means that a line surely does not rest on the hook's allow, and is to run as it is.
var ErrNotAllowedHere = errors.New("the hook has not allowed this command")

const (
	// freshFor is how long a result is shown. After that the command is run again.
	freshFor = 5 * time.Second
	// awaitedFor is longer than the client waits for another hook, which may rewrite an allowed command.
	awaitedFor = 15 * time.Minute
)

// RunLine takes the place of the shell, for a line that Claude Code has given its prefix. pid is the client's.
//
// A line that may rest on the hook's allow never runs unconfined. It gets the result of the hook's run, if
// that is fresh and was started in the same way. Otherwise it runs as a read, and fails unless that is clean.
func (h Hook) RunLine(ctx context.Context, pid, program, written string, output io.Writer) (status int, err error) {
	folder := state.At(h.Home)
	book := bookOf(folder, h.Prefix, pid)
	line, badLine := parseLine(written)
	var call *bashCall
	var isRead, isLost bool
	err = book.update(func(p *page) error {
		isRead = true
		h.Project = p.Project
		if isLost = book.takeLost(p); !isLost {
			call = book.take(p, line.command)
		}
		return nil
	})
	switch {
	case !isRead:
		// These go, or every later command would fail too.
		book.takeLost(new(page))
		_ = os.Remove(book.awaitsFile())
		return 0, notRun(err)
	case isLost:
		return 0, notRun(errors.New("the note on a command that the hook allowed is lost"))
	case call == nil:
		return 0, ErrNotAllowedHere
	case badLine != nil:
		return 0, notRun(badLine)
	}

	dir, err := os.Getwd()
	if err != nil {
		return 0, notRun(err)
	}
	now := start{Shell: program, Prelude: line.prelude, Dir: dir}
	r := call.Ran
	isSame := call.Command == line.command && r.Start.Shell == now.Shell && r.Start.Prelude == now.Prelude
	if !isSame || disk.Resolve(r.Start.Dir) != disk.Resolve(dir) || time.Since(call.Time).Abs() > freshFor {
		session := clientrun.Join(folder)
		defer session.Close()
		if r, err = h.read(ctx, session, usersRules(h.Project), now, line.command); err != nil {
			return 0, notRun(err)
		}
	}
	if _, err := output.Write(r.Output); err != nil {
		return 0, err
	}
	if r.Status == 0 && r.EndDir != "" {
		return 0, os.WriteFile(line.dirFile, []byte(r.EndDir+"\n"), 0o600)
	}
	return r.Status, nil
}

func notRun(why error) error {
	err := fmt.Errorf("this command has had no effect. Its prompt may have been skipped, and %w", why)
	return hint.Wrap(err, "run it again")
}

// take returns the allowed call that a command may be, or nil if it is none.
func (b book) take(p *page, command string) *bashCall {
	for i, call := range slices.Backward(p.Calls) {
		if call.Command == command && !call.isLeft() {
			b.remove(p, i)
			return &call
		}
	}
	// The hook has seen this text, and the client has prompted for it or needs no allow.
	if slices.ContainsFunc(p.Calls, func(call bashCall) bool { return call.Command == command && call.isLeft() }) {
		return nil
	}
	// The hook has not, so it is the user's own command, or one that another hook or the client has rewritten.
	for i, call := range p.Calls {
		if call.isLeft() || call.MayHaveCome || time.Since(call.Time) > awaitedFor {
			continue
		}
		p.Rewritten = true
		// While another call is under way, this may be that one, and the allowed one is then still to come.
		isAnother := func(other bashCall) bool {
			isThisCall := other.Agent == call.Agent && other.Command == call.Command
			return !isThisCall && other.isLeft() && other.isRecent()
		}
		p.Calls[i].MayHaveCome = !slices.ContainsFunc(p.Calls, isAnother)
		return &call
	}
	return nil
}
