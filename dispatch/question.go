package dispatch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Question is a call with the gate's answer to it. It encodes as JSON, and decodes as the same question but for
// two things: its Contract, which keeps its name and digest, is Declared, and Request.Session is unknown.
type Question struct {
	Contract contract.ToolContract
	Request  gate.Request
	Decision gate.Decision

	CallID  string   // the ID of the [Call]
	Session string   // the id of its session, if it is in one
	Answers []Answer // those that can take effect for this call, to offer a person

	// CanWait says that the approver may answer [Later]. It may not inside a sub-agent or any other tool, whose
	// work is half done, or for a call that was allowed before the policy came to ask.
	CanWait bool

	// These are for the built-in shell. Show both, since a yes is not limited to what was wanted. Show
	// the command too, from Request.Args, and Decision.Reason, which has what no path or host says:
	// that it would remove a file, say, or send a DELETE.
	Wanted *Wanted  `json:"wanted,omitempty"` // nil if the command has not been tried
	Allows []string `json:"allows,omitempty"` // all that a yes allows, in words; escape them for a terminal

	// Commands are patterns for the scope of a grant, such as "go test *", that would answer this command
	// of the shell and others like it. There are none if no pattern fits.
	Commands []string `json:"commands,omitempty"`
}

// An Approver answers a gate's "ask" for one call. The call holds no barrier meanwhile, and no timeout runs. A tool
// that made the call still holds its own, unless it is a sub-agent. The approver may be asked several questions at
// once, but those of one batch come in their order. An error denies.
type Approver interface {
	Approve(ctx context.Context, q Question) (Answer, error)
}

// An Answer is what a person says to a [Question]. Any other value, "" too, is [No] from an
// [Approver], and an error in [Dispatcher.Resume].
type Answer string

// The answers. The last four cover the tool at its present digest, in the same mode, for the call's principals.
// Arguments are the same if only their spacing, escapes or order of keys differ, and only their hash is kept.
//
// Only No and Once are on offer for a tool that requires approval, a rule with always = true, or an unconfined
// command. The next two need a session, and the last two a keeper, such as that of toolgrade.WithGrantKey.
// An answer that is not among [Question.Answers] is Once. For the built-in shell, whose arguments are all that
// it does, Always is AlwaysTheseArgs: to allow more for good, grant [Question.Commands], or write a rule.
const (
	No                  Answer = "no"
	Once                Answer = "once"
	ForSessionTheseArgs Answer = "session-these-args" // for the rest of the [Dispatcher.Session]
	ForSession          Answer = "session"            // the same, with any arguments
	AlwaysTheseArgs     Answer = "always-these-args"  // from now on, by an [ArgsGrantKeeper]
	Always              Answer = "always"             // from now on, with any arguments, by a [GrantKeeper]
)

// Later is an approver's answer for a person who has yet to give one. The batch stops at the call, which
// fails with [ErrPending], as do the calls after it. Give the model nothing yet: store [PendingOf] as JSON, show
// a person its Question, and give the answer to [Dispatcher.Resume]. Where the question can't wait, as
// [Question.CanWait] says, those calls are all refused with the cause.
const Later Answer = "later"

// AnswerFunc is a function as an [Approver].
type AnswerFunc func(context.Context, Question) (Answer, error)

// Approve calls f.
func (f AnswerFunc) Approve(ctx context.Context, q Question) (Answer, error) { return f(ctx, q) }

func (a Answer) yes() bool {
	return slices.Contains([]Answer{Once, ForSessionTheseArgs, ForSession, AlwaysTheseArgs, Always}, a)
}

type answeredByKey struct{}

// AnsweredBy names the person whose answer an [Approver] is about to return, for the call's
// [Record]. ctx is the one that Approve was given. The name is the host's word, and decides nothing.
func AnsweredBy(ctx context.Context, name string) {
	if by, ok := ctx.Value(answeredByKey{}).(*atomic.Pointer[string]); ok {
		by.Store(&name)
	}
}

// A GrantKeeper is a [Grants] that can store the answer [Always].
type GrantKeeper interface {
	Grants
	// Keep makes a standing grant that answers q from now on. An error refuses the call.
	Keep(ctx context.Context, q Question) error
}

// An ArgsGrantKeeper is a [GrantKeeper] that can also store the answer [AlwaysTheseArgs]. That
// has a method of its own, so that no keeper takes it for a grant of every call.
type ArgsGrantKeeper interface {
	GrantKeeper
	// KeepForArgs is Keep for only those calls whose [gate.Request.ArgsHash] is that of q.Request.
	KeepForArgs(ctx context.Context, q Question) error
}

// approval is the session's key for an answer that covers the arguments with this hash, or any for "".
func (r *request) approval(args string) sessions.Key {
	digest := r.tool.Contract().Provenance().Digest()
	return hashOf("answer", digest, fmt.Sprint(r.mode), fmt.Sprintf("%q", r.principals), args)
}

func (r *request) approvedForSession() bool {
	if len(r.place.keys) == 0 {
		return false
	}
	return r.place.holds(r.approval("")) || r.place.holds(r.approval(rawjson.ArgsHash(r.call.Args)))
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
		answers = append(answers, ForSessionTheseArgs, ForSession)
	}
	if _, keeps := r.config.Grants.(ArgsGrantKeeper); keeps {
		answers = append(answers, AlwaysTheseArgs)
	}
	if _, keeps := r.config.Grants.(GrantKeeper); keeps && !r.isShell() {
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
		CanWait: r.decision.Effect == gate.Ask && r.whyItCannotWait() == nil,
		Wanted:  r.wanted.clone(), Allows: r.allows(), Commands: r.commands(),
	}
}

// ask puts the gate's question to the approver. After a yes, the caller decides again.
func (r *request) ask() {
	answer, err := r.consult()
	switch {
	case err != nil:
		r.err = r.unanswered(err)
	case answer == Later && r.neighboursHaveStarted(): // too late to stop the batch
		r.err = r.cannotWait(r.whyItCannotWait())
	case answer == Later:
		r.waitsFor = r
		r.err = ErrPending
	case !answer.yes():
		r.err = r.saidNo()
	default:
		r.approved = true
	}
}

func (r *request) saidNo() error {
	return hint.Mark(fmt.Errorf("%s is refused: the approver said no", r.name()), ErrRefused)
}

func (r *request) unanswered(cause error) error {
	// An approver's error is no pending question, even if it passes on that of some other call.
	err := fmt.Errorf("%s needs approval: %s, and %w", r.name(), r.decision, hint.Unmark(cause, ErrPending))
	if r.notARead != "" {
		err = fmt.Errorf("%w; as a read, %s", err, r.notARead)
	} else if r.wanted != nil {
		err = fmt.Errorf("%w; it wanted %s", err, r.wanted)
	}
	return r.withHowToApprove(hint.Mark(err, ErrRefused))
}

// consult gets an answer, and stores one that is meant to last.
func (r *request) consult() (answer Answer, err error) {
	if r.approver == nil {
		return No, errors.New("there is no one to ask")
	}
	resume := running.PauseForHost(r.ctx) // the clocks of the tools that make this call
	defer resume()
	defer func() {
		if p := recover(); p != nil {
			answer, err = No, fmt.Errorf("the approver panicked: %v", p)
		}
	}()
	by := new(atomic.Pointer[string])
	by.Store(new(string))
	answer, err = r.approver.Approve(context.WithValue(r.ctx, answeredByKey{}, by), r.question())
	if err != nil {
		return No, err
	}
	r.answeredBy = *by.Load()
	return answer, r.keep(r.narrowed(answer))
}

// narrowed keeps a person's "always" to one command from allowing every other.
func (r *request) narrowed(answer Answer) Answer {
	if answer == Always && r.isShell() {
		return AlwaysTheseArgs
	}
	return answer
}

// keep stores an answer that is meant to last, if it is on offer.
func (r *request) keep(answer Answer) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("storing the answer panicked: %v", p)
		}
	}()
	if !slices.Contains(r.answers(), answer) {
		return nil
	}
	switch answer {
	case ForSessionTheseArgs:
		err = r.session.put(r.ctx, r.approval(rawjson.ArgsHash(r.call.Args)))
	case ForSession:
		err = r.session.put(r.ctx, r.approval(""))
	case AlwaysTheseArgs:
		err = r.config.Grants.(ArgsGrantKeeper).KeepForArgs(r.ctx, r.question())
	case Always:
		err = r.config.Grants.(GrantKeeper).Keep(r.ctx, r.question())
	}
	if err != nil {
		return hint.Mark(fmt.Errorf("the answer could not be stored: %w", err), errStore)
	}
	return nil
}

func (r *request) withHowToApprove(err error) error {
	if r.asksEveryTime() {
		return hint.Wrap(err, "no grant answers for it, so call it where a person can be asked")
	}
	grant := "toolgrade grant " + text.Word(r.name())
	if r.mode.IsPlan() {
		grant += " --mode plan"
	}
	for _, pattern := range r.commands() {
		grant += " --commands " + text.ForShell(pattern)
	}
	caution := ""
	if r.isShell() && r.commands() == nil {
		caution = ", which allows every command"
	}
	return hint.Command(err, "an approver can allow it from now on with a grant"+caution,
		"an approver can allow it from now on with `%s`%s", grant, caution)
}
