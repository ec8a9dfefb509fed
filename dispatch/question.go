package dispatch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Question is a call with the gate's answer to it. It encodes as JSON.
type Question struct {
	Contract contract.ToolContract
	Request  gate.Request
	Decision gate.Decision

	CallID  string   // the ID of the [Call]
	Session string   // the id of its session, if it is in one
	Answers []Answer // those that can take effect for this call, to offer a person

	// These are for the built-in shell. Show both, since a yes is not limited to what was wanted. Show
	// the command too, from Request.Args, and Decision.Reason, which has what no path or host says.
	Wanted *Wanted  `json:"wanted,omitempty"` // nil if the command has not been tried
	Allows []string `json:"allows,omitempty"` // all that a yes allows, in words; escape them for a terminal
}

// An Approver answers a gate's "ask" for one call. The call holds no barrier meanwhile,
// and no timeout runs. It may be asked several questions at once. An error denies.
type Approver interface {
	Approve(ctx context.Context, q Question) (Answer, error)
}

// An Answer is what a person says to a [Question]. Any other value, "" too, is [No].
type Answer string

// The answers. The last two cover the tool at its present digest, in the same mode, for
// the call's principals, with any arguments. Where one is not among [Question.Answers], it is [Once].
const (
	No         Answer = "no"
	Once       Answer = "once"
	ForSession Answer = "session" // for the rest of the [Dispatcher.Session]
	Always     Answer = "always"  // from now on, by a [GrantKeeper]
)

// AnswerFunc is a function as an [Approver].
type AnswerFunc func(context.Context, Question) (Answer, error)

// Approve calls f.
func (f AnswerFunc) Approve(ctx context.Context, q Question) (Answer, error) { return f(ctx, q) }

func (a Answer) yes() bool { return a == Once || a == ForSession || a == Always }

// A GrantKeeper is a [Grants] that can store the answer [Always].
type GrantKeeper interface {
	Grants
	// Keep makes a standing grant that answers q from now on. An error refuses the call.
	Keep(ctx context.Context, q Question) error
}

// An approval is what the answer [ForSession] covers.
type approval struct {
	digest     string
	mode       gate.Mode
	principals string
}

func (r *request) approval() approval {
	return approval{r.tool.Contract().Provenance().Digest(), r.mode, fmt.Sprintf("%q", r.principals)}
}

// asksEveryTime reports whether only an answer about this very call will do.
func (r *request) asksEveryTime() bool {
	return r.decision.EveryTime || r.tool.Contract().Claims().RequiresApproval
}

// answers returns those that can take effect for the call.
func (r *request) answers() []Answer {
	if r.decision.Effect != gate.Ask {
		return nil
	}
	answers := []Answer{No, Once}
	if r.asksEveryTime() {
		return answers
	}
	if r.session != nil {
		answers = append(answers, ForSession)
	}
	if _, keeps := r.config.Grants.(GrantKeeper); keeps {
		answers = append(answers, Always)
	}
	return answers
}

// question returns the call for a host to look at. It shares nothing that could be changed.
func (r *request) question() Question {
	req := r.request(false)
	req.Args, req.Principals = bytes.Clone(req.Args), slices.Clone(req.Principals)
	req.Session = r.place.before
	if req.Tool.Name == "" {
		req.Tool.Name = r.call.Name
	}
	decision := r.decision
	if r.notARead != "" {
		decision.Reason += "; as a read, " + r.notARead
	}
	return Question{
		Contract: r.tool.Contract(), Request: req, Decision: decision,
		CallID: r.call.ID, Session: r.session.name(), Answers: r.answers(),
		Wanted: r.wanted.clone(), Allows: r.allows(),
	}
}

// ask puts the gate's question to the approver, and then decides again: the policy may
// have changed meanwhile.
func (r *request) ask() {
	answer, err := r.consult()
	switch {
	case err != nil:
		err = fmt.Errorf("%s needs approval: %s, and %w", r.name(), r.decision, err)
		if r.notARead != "" {
			err = fmt.Errorf("%w; as a read, %s", err, r.notARead)
		} else if r.wanted != nil {
			err = fmt.Errorf("%w; it wanted %s", err, r.wanted)
		}
		r.err = r.withHowToApprove(hint.Mark(err, ErrRefused))
	case !answer.yes():
		r.err = hint.Mark(fmt.Errorf("%s is refused: the approver said no", r.name()), ErrRefused)
	default:
		r.approved = true
		r.decide()
	}
}

// consult gets an answer, and stores one that is meant to last.
func (r *request) consult() (answer Answer, err error) {
	if r.approver == nil {
		return No, errors.New("there is no one to ask")
	}
	resume := running.PauseForApprover(r.ctx) // the clocks of the tools that make this call
	defer resume()
	defer func() {
		if p := recover(); p != nil {
			answer, err = No, fmt.Errorf("the approver panicked: %v", p)
		}
	}()
	answer, err = r.approver.Approve(r.ctx, r.question())
	if err != nil || !slices.Contains(r.answers(), answer) {
		return answer, err
	}
	switch answer {
	case ForSession:
		r.session.approve(r.approval())
	case Always:
		if err := r.config.Grants.(GrantKeeper).Keep(r.ctx, r.question()); err != nil {
			return No, fmt.Errorf("the grant could not be stored: %w", err)
		}
	}
	return answer, nil
}

func (r *request) withHowToApprove(err error) error {
	if r.asksEveryTime() {
		return hint.Wrap(err, "no grant answers for it, so call it where a person can be asked")
	}
	grant := "toolgrade grant " + text.Word(r.name())
	if r.mode.IsPlan() {
		grant += " --mode plan"
	}
	return hint.Command(err, "an approver can allow it from now on with a grant",
		"an approver can allow it from now on with `%s`", grant)
}
