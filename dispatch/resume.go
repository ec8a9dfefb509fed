package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

var (
	// ErrPending means that the tool has not run yet, because the approver has answered [Later]
	// about this call or an earlier one of its batch. It is no result for a model: see [PendingOf].
	ErrPending = errors.New("the call waits for an answer")
	// ErrNotPending means that [Dispatcher.Resume] ran nothing, because the session waits for no such answer.
	ErrNotPending = errors.New("the question is not pending")
)

// A waiting is the error of each call that a [Pending] holds up.
type waiting struct {
	message string
	pending *Pending
}

func (w *waiting) Error() string        { return w.message }
func (w *waiting) Is(target error) bool { return target == ErrPending }

// PendingOf returns the question at which a batch has stopped, or nil if it has not. For
// [Dispatcher.Call], give it an Outcome with the error.
func PendingOf(outcomes ...Outcome) *Pending {
	for _, o := range outcomes {
		// Is does not look into the failure of a handler, which has run, and As does.
		if w, ok := errors.AsType[*waiting](o.Err); ok && errors.Is(o.Err, ErrPending) {
			return w.pending
		}
	}
	return nil
}

// whyItCannotWait is nil if the call's question can be left pending.
func (r *request) whyItCannotWait() error {
	isCounted := r.place.fixed && r.place.before != nil // an unknown history counts nothing
	switch {
	case frameOf(r.ctx) != nil:
		// To resume, that handler would have to run again from its start.
		return errors.New("a running tool has made the call, and its work is half done")
	case isCounted || r.neighboursHaveStarted():
		return errors.New("the call had been allowed, and counted in its session, before the policy came to ask")
	}
	return nil
}

// neighboursHaveStarted reports whether the batch has gone on past the call.
func (r *request) neighboursHaveStarted() bool {
	return r.hasNeighbours && r.place.placed == nil && r.waitsFor == nil
}

func (r *request) cannotWait(cause error) error {
	err := fmt.Errorf("%s needs approval: %s, and its question can't be left pending: %w", r.name(), r.decision, cause)
	return hint.Mark(err, ErrRefused)
}

// stop ends a batch at r, which has been answered [Later], once the calls before it are done.
// It returns the outcomes of r and of the calls after it.
func (d *Dispatcher) stop(ctx context.Context, r *request, calls []Call, done []Outcome) []Outcome {
	asker := r.waitsFor
	p, err := r.leavePending(calls, done)
	if err != nil {
		err = asker.cannotWait(err)
	} else {
		err = &waiting{message: r.name() + " waits for a person's answer", pending: p}
	}
	for _, held := range slices.Compact([]*request{asker, r}) {
		held.waitsFor = nil
		held.err = err
		_, _ = held.end()
	}

	outcomes := []Outcome{{Err: r.err}}
	for _, call := range calls[len(done)+1:] {
		name := text.Line(text.Clip(call.Name, 200))
		if p != nil {
			message := fmt.Sprintf("%s has not run: it comes after %s, which waits for a person's answer", name, r.name())
			outcomes = append(outcomes, Outcome{Err: &waiting{message: message, pending: p}})
			continue
		}
		// The approver meant these to wait too, so they do not go ahead of a question that no one has answered.
		later := d.begin(ctx, call)
		later.decision = gate.Decision{Reason: "it comes after " + r.name() + ", which got no answer"}
		later.err = hint.Mark(fmt.Errorf("%s is refused: %s", name, later.decision), ErrRefused)
		_, err := later.end()
		outcomes = append(outcomes, Outcome{Err: err})
	}
	return outcomes
}

// leavePending makes the value for the host to store, and gives the session its ticket.
func (r *request) leavePending(calls []Call, done []Outcome) (*Pending, error) {
	asker := r.waitsFor
	if err := asker.whyItCannotWait(); err != nil {
		return nil, err
	}
	batch := stoppedBatch{
		Nonce: rand.Text(), Session: r.session.name(), Principals: r.principals, Mode: r.mode,
		Limits: r.limits, Profiles: r.profiles, Calls: slices.Clone(calls),
		Ref: r.ref, Tool: r.toolID(), AskedArgs: asker.call.Args, Tried: r.tried, NotARead: r.notARead,
	}
	batch.Calls[len(done)] = r.call // the copy that was decided on
	for _, o := range done {
		batch.Done = append(batch.Done, storeOutcome(o))
	}
	if asker != r {
		batch.Step = asker.toolID()
		batch.Approved = r.approved
		batch.AnsweredBy = r.answeredBy
	}
	p, err := newPending(asker.question(), batch)
	if err != nil {
		return nil, err
	}
	if err := r.ticketHolder(r.session, p).put(r.ctx, p.ticket); err != nil {
		return nil, err
	}
	return p, nil
}

// ticketHolder returns the session that holds a question's ticket. One that was asked in none has a
// session to itself, since the history of such calls is in one process, and any replica may resume it.
func (c *core) ticketHolder(asked *session, p *Pending) *session {
	if asked != nil {
		return asked
	}
	return &session{store: c.config.Sessions, stored: hashOf("question", c.config.Project, p.batch.Nonce)}
}

// Resume answers a pending question, and runs the rest of its batch. It returns an outcome for each
// of [Pending.Calls]; those that were done do not run again. by names who answered, as in [AnsweredBy].
// A [No] refuses the call, and the batch goes on. It may stop at another question.
//
// d must be in the same session and mode, with the same principals, on any dispatcher of the same
// project that shares the sessions' store. Each call is decided anew, within d's bounds and the limits and profiles of
// the view that asked. A gate that [Dispatcher.Under] gave that view can't be stored: give it to d too.
// If the tool has another digest by now, a yes does not fit it, and it is decided as a new call is.
//
// An error means that this Resume ran nothing. Of all who resume one question, at most one gets
// outcomes, and the others get [ErrNotPending]. The answer is spent before anything runs. So if
// that one's process dies, the calls after [Pending.Done] may or may not have run, and never run again.
func (d *Dispatcher) Resume(ctx context.Context, p *Pending, answer Answer, by string) ([]Outcome, error) {
	if p == nil || p.stored == nil {
		return nil, fmt.Errorf("%w: the value is empty", ErrNotPending)
	}
	if err := d.mayResume(ctx, &p.batch, answer); err != nil {
		return nil, fmt.Errorf("the question is not answered: %w", err)
	}
	taken, err := d.ticketHolder(d.session, p).take(ctx, p.ticket)
	if err != nil {
		return nil, fmt.Errorf("taking the question from its session: %w", err)
	}
	if !taken {
		return nil, fmt.Errorf("%w: it has been answered, its session has ended, or the stored value was edited",
			ErrNotPending)
	}
	narrowed := d.with(view{limits: p.batch.Limits, profiles: p.batch.Profiles})
	return narrowed.Turn(ctx).finish(p.batch.Calls, p.Done(), &reply{Pending: p, answer: answer, by: by}), nil
}

// mayResume finds the mistakes that leave a question pending.
func (d *Dispatcher) mayResume(ctx context.Context, b *stoppedBatch, answer Answer) error {
	switch {
	case answer == Later:
		return errors.New("the answer is later")
	case frameOf(ctx) != nil:
		return errors.New("a tool can't answer for a person")
	case d.session.name() != b.Session:
		return fmt.Errorf("it was asked in the session %.200q, and this view is in %.200q", b.Session, d.session.name())
	case !slices.Equal(d.principals, b.Principals):
		return fmt.Errorf("it was asked for the principals %.200q, and this view has %.200q", b.Principals, d.principals)
	case d.mode.IsPlan() != b.Mode.IsPlan():
		return fmt.Errorf("it was asked in %s mode, and this view is in %s mode", b.Mode, d.mode)
	}
	return ctx.Err()
}

// A reply is the answer to a pending question, whose ticket has been taken.
type reply struct {
	*Pending
	answer Answer
	by     string
}

// resume brings a call that has been looked up anew to where it stopped, with the answer.
func (r *request) resume(a *reply) {
	r.ref = a.batch.Ref
	r.answeredBy = a.by
	switch {
	case !a.answer.yes(): // also if the policy no longer asks
		r.decision = a.question.Decision
		r.wanted = a.question.Wanted
		r.err = r.saidNo()
	case r.err != nil || r.toolID() != a.batch.Tool:
	case a.batch.Step != toolID{}:
		r.stepReply = a
		if a.batch.Approved {
			r.approved = true
			r.answeredBy = a.batch.AnsweredBy
		}
	default:
		r.tried = a.batch.Tried
		r.wanted = a.question.Wanted
		r.notARead = a.batch.NotARead
		r.accept(a)
	}
}

// accept takes a yes that fits the call. It answers an "ask", and lifts no denial. It lasts
// only if such an answer was on offer then, and is on offer now.
func (r *request) accept(a *reply) {
	r.answeredBy = a.by
	r.approved = true
	answer := r.narrowed(a.answer)
	if answer == Once || !slices.Contains(a.question.Answers, answer) {
		return
	}
	r.decideAsStored()
	if r.place.fault != nil {
		r.refuse()
		return
	}
	r.decision = r.judge(false) // as it is before any answer
	if err := r.keep(answer); err != nil {
		r.err = r.unanswered(err)
	}
}
