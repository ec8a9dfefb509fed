package judge

import (
	"errors"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Withheld is the refusal of a tool that may not run at all.
func Withheld(name string, cause error) error {
	return hint.Mark(fmt.Errorf("%s is withheld: %w", text.Line(text.Clip(name, 200)), cause), contract.ErrWithheld)
}

// ErrMoved refuses a call that was decided on a tool which is no longer there as it was.
var ErrMoved = hint.Wrap(errors.New("it changed after the call was decided"), "make the call again")

// nextStep returns what takes the tool further, if anything does. cause is why it is withheld, or nil.
func (j *Judgement) nextStep(cause error) hint.Step {
	name := text.Word(j.Contract.Name())
	remote := j.Build.URL != "" // so it has no code, and can't be adopted
	switch {
	case j.Status == standing.Enabled:
		return hint.Step{}
	case errors.Is(cause, ErrDefinitionChanged):
		return hint.Step{Host: "sign its server's definitions", Terminal: "toolgrade pin " + j.Contract.Server()}
	case j.Ready:
		return hint.Step{Host: "enable it", Terminal: "toolgrade enable " + name}
	case remote && cause != nil, j.isRevokedWriter():
		return toDeclared(name)
	case remote:
		return hint.Step{}
	case cause != nil || j.Contract.Claims().ReadOnly == contract.Yes:
		return hint.Step{Host: "adopt it", Terminal: "toolgrade adopt " + name}
	}
	return hint.Step{}
}

func toDeclared(name string) hint.Step {
	return hint.Step{Host: "return it to Declared", Terminal: "toolgrade revoke " + name + " --to-declared"}
}

// isRevokedWriter is for a server's unconfined writer, which an adoption would really run, and could not confine.
func (j *Judgement) isRevokedWriter() bool {
	isUnconfinedWriter := j.Contract.Claims().ReadOnly != contract.Yes && j.Build.Process.Writes == nil
	return j.Status == standing.Revoked && j.Contract.Server() != "" && isUnconfinedWriter
}

func (j *Judgement) refusal(cause error, next hint.Step) error {
	err := Withheld(j.Contract.Name(), cause)
	name := text.Word(j.Contract.Name())
	switch j.Status {
	case standing.Enabled:
		return SeeDoctor(err)
	case standing.Changed:
		return hint.Command(err, "have an approver read the change, and "+next.Host,
			"see the change with `toolgrade show %s`, then run `%s`", name, next.Terminal)
	}
	if next == toDeclared(name) {
		return hint.Command(err, "have an approver "+next.Host, "have an approver run `%s`", next.Terminal)
	}
	return hint.Command(err, "have an approver "+next.Host,
		"run `%s`, or have an approver run `%s`", next.Terminal, toDeclared(name).Terminal)
}

// SeeDoctor adds the next step for what this machine can't do.
func SeeDoctor(err error) error {
	return hint.Command(err, "the machine's operator has to mend that", "see `toolgrade doctor`")
}
