// Package hint attaches the next step to an error, apart from its cause.
//
// A step that names a command of ours is only for someone who has that command. So it is
// attached with [Command], beside words for everyone else, and read for an [Audience].
package hint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A Step is what to do next, as each audience is told it. Either form may be empty.
type Step struct{ Host, Terminal string }

// An Audience is who reads a step.
type Audience uint8

const (
	// Host is a Go program that imports the library, and its users. They may have no command.
	Host Audience = iota
	// Terminal is someone who has the command.
	Terminal
	// Model is an agent's model, which may have a shell and does what it is told. It is told of
	// no command that signs or widens trust.
	Model
)

// forModels are the commands that a model may be told of. They only look or, as login does, need a
// person's browser. A command that is not listed is kept from it.
var forModels = []string{"doctor", "explain", "list", "login", "show"}

var commandName = lazy.Regexp(`\btoolgrade ([a-z]+)`)

func fitsModel(step string) bool {
	for _, named := range commandName.FindAllStringSubmatch(step, -1) {
		if !slices.Contains(forModels, named[1]) {
			return false
		}
	}
	return true
}

// Choose returns the audience's form of a step.
func (a Audience) Choose(s Step) string {
	switch {
	case a == Terminal:
		return s.Terminal
	case a == Model && fitsModel(s.Terminal):
		return s.Terminal
	}
	return s.Host
}

// Next returns the outermost next step in err's chain, or "".
func (a Audience) Next(err error) string { return a.Choose(Of(err)) }

// Line returns the cause and the next step as one line.
func (a Audience) Line(err error) string {
	if next := a.Next(err); next != "" {
		return err.Error() + "; " + next
	}
	return err.Error()
}

// A Hinted is an error that has a next step.
type Hinted interface {
	error
	NextStep() Step
}

type hinted struct {
	error
	next Step
}

func (h hinted) Unwrap() error  { return h.error }
func (h hinted) NextStep() Step { return h.next }

// With returns err, which may be nil, with a next step. The message of err is unchanged.
func With(err error, next Step) error {
	if err == nil || next == (Step{}) {
		return err
	}
	return hinted{err, next}
}

// Wrap is [With] for a step that is the same for every audience.
func Wrap(err error, format string, args ...any) error {
	next := fmt.Sprintf(format, args...)
	return With(err, Step{Host: next, Terminal: next})
}

// Command is [With] for a step that names a command or a flag. forHost, which may be
// empty, says the same without it.
func Command(err error, forHost, format string, args ...any) error {
	return With(err, Step{Host: forHost, Terminal: fmt.Sprintf(format, args...)})
}

// Of returns the outermost next step in err's chain, which is zero if there is none.
func Of(err error) Step {
	if h, ok := errors.AsType[Hinted](err); ok {
		return h.NextStep()
	}
	return Step{}
}
