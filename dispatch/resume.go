package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

var (
	// ErrPending means that the tool has not run yet, because the approver has answered [Later]
	// about this call or an earlier one of its batch. It is no result for a model: see [PendingOf].
	ErrPending = errors.New("the call waits for an answer")
	// ErrNotPending means that [Dispatcher.Resume] ran nothing, because the question has been answered, the
	// value was edited, or its session has ended, has been forgotten or is in another store.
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

	rest := calls[len(done)+1:]
	outcomes := []Outcome{{Err: r.err}}
	if p == nil {
		return append(outcomes, d.refuseAfter(ctx, r, "got no answer", rest)...)
	}
	for _, call := range rest {
		name := text.Line(text.Clip(call.Name, 200))
		message := fmt.Sprintf("%s has not run: it comes after %s, which waits for a person's answer", name, r.name())
		outcomes = append(outcomes, Outcome{Err: &waiting{message: message, pending: p}})
	}
	return outcomes
}

// refuseAfter refuses the rest of r's batch, so that no fault lets a call go ahead of a question.
func (d *Dispatcher) refuseAfter(ctx context.Context, r *request, what string, rest []Call) (outcomes []Outcome) {
	for _, call := range rest {
		later := d.begin(ctx, call)
		later.decision = gate.Decision{Reason: "it comes after " + r.name() + ", which " + what}
		later.err = hint.Mark(fmt.Errorf("%s is refused: %s", later.name(), later.decision), ErrRefused)
		_, err := later.end()
		outcomes = append(outcomes, Outcome{Err: err})
	}
	return outcomes
}

// metAFault reports whether the call, which has ended, was kept from running by a fault, and not by a decision.
func (r *request) metAFault() bool {
	return r.attempts == 0 && (errors.Is(r.err, ErrNotStarted) || errors.Is(r.err, errStore))
}

// leavePending makes the value for the host to store, and gives the session its ticket.
func (r *request) leavePending(calls []Call, done []Outcome) (*Pending, error) {
	asker := r.waitsFor
	if err := asker.whyItCannotWait(); err != nil {
		return nil, err
	}
	batch := storedPending{
		Nonce: rand.Text(), Session: exact(r.session.name()), Principals: retyped[exact](r.principals),
		Plan: r.mode.IsPlan(), Ceiling: r.limits.Ceiling, ReadOnly: r.limits.ReadOnly,
		Ref: r.ref, Tool: r.toolID(), Tried: r.tried, NotARead: exact(r.notARead),
	}
	for _, patterns := range r.profiles {
		batch.Profiles = append(batch.Profiles, retyped[exact](patterns))
	}
	for _, call := range calls {
		batch.Calls = append(batch.Calls, storeCall(call))
	}
	batch.Calls[len(done)] = storeCall(r.call) // the copy that was decided on
	for _, o := range done {
		batch.Done = append(batch.Done, storeOutcome(o))
	}
	if asker != r {
		batch.Step = asker.toolID()
		batch.Approved = r.approved
		batch.AnsweredBy = exact(r.answeredBy)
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

func (r *request) toolID() toolID {
	c := r.tool.Contract()
	return toolID{Name: exact(c.Name()), Digest: c.Provenance().Digest()}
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
// The answered call runs by itself, and the others after it. A [No] refuses the call, and the batch goes on.
// It may stop at another question, so use [PendingOf] again.
//
// d must be in the same session and mode, with the same principals, on any dispatcher of the same
// project that shares the sessions' store. Each call is decided anew, within d's bounds and the limits and profiles of
// the view that asked. A gate that [Dispatcher.Under] gave that view can't be stored: give it to d too.
// If the tool has another digest by now, a yes does not fit it, and it is decided as a new call is.
//
// An error means that this Resume ran nothing. Of all who resume one question, at most one gets
// outcomes, and the others get [ErrNotPending]. The answer is spent before anything runs. So if
// that one's process dies, the calls after [Pending.Done] may or may not have run, and never run again.
//
// If a fault keeps the call from starting, such as the store's or the end of ctx, the question is put
// back, and the error is [ErrPending]: resume it again. Where the store fails so that the question may or may
// not be pending, the error says that. If ctx ends later, the calls that are left fail as in any batch,
// and the answer is spent. So in a request's handler, give Resume a [context.WithoutCancel].
func (d *Dispatcher) Resume(ctx context.Context, p *Pending, answer Answer, by string) ([]Outcome, error) {
	if p == nil || p.stored == nil {
		return nil, fmt.Errorf("%w: the value is empty", ErrNotPending)
	}
	if err := d.mayResume(ctx, &p.batch, answer); err != nil {
		return nil, fmt.Errorf("the question is not answered: %w", err)
	}
	holder := d.ticketHolder(d.session, p)
	taking, cancel := ticketContext(ctx)
	defer cancel()
	taken, err := holder.store.Take(taking, holder.stored, p.ticket)
	if err != nil {
		return nil, inDoubt(fmt.Errorf("taking the question from its session: %w", err))
	}
	if !taken {
		return nil, fmt.Errorf("%w: it has been answered, its session has ended, the stored value was edited, "+
			"or it was asked with another store of sessions", ErrNotPending)
	}

	asked := view{limits: gate.Limits{Ceiling: p.batch.Ceiling, ReadOnly: p.batch.ReadOnly}}
	for _, patterns := range p.batch.Profiles {
		asked.profiles = append(asked.profiles, retyped[string](patterns))
	}
	a := &reply{batch: &p.batch, question: p.Question(), answer: answer, by: by}
	outcomes := d.with(asked).Turn(ctx).finish(p.Calls(), p.Done(), a)
	if a.fault != nil {
		return nil, holder.putBack(ctx, p.ticket, a.fault)
	}
	return outcomes, nil
}

// ticketContext outlasts ctx, since a change of the store that is cut off leaves the ticket in doubt.
func ticketContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
}

// putBack makes a question pending again, whose answer has led to nothing because of a fault. It tries
// only once: a put whose reply was lost may have been taken by another, and a second would let the call run twice.
func (s *session) putBack(ctx context.Context, ticket sessions.Key, fault error) error {
	ctx, cancel := ticketContext(ctx)
	defer cancel()
	state, err := s.store.Load(ctx, s.stored)
	if err == nil && state.History == nil { // it may have been ended just now, and its questions with it
		return fmt.Errorf("%w: nothing has run, and its session is unknown: %w", ErrNotPending, fault)
	}
	if err == nil {
		err = s.put(ctx, ticket)
	}
	if err != nil {
		return inDoubt(fmt.Errorf("%w; and putting the question back: %w", fault, err))
	}
	err = fmt.Errorf("nothing has run, and the question is still pending: %w", fault)
	return hint.Wrap(hint.Mark(err, ErrPending), "resume it again")
}

func inDoubt(cause error) error {
	return hint.Wrap(fmt.Errorf("nothing has run, and the question may or may not be pending still: %w", cause),
		"resume it again; if it is then not pending, and no one else has resumed it, make its remaining calls anew")
}

// mayResume finds the mistakes that leave a question pending.
func (d *Dispatcher) mayResume(ctx context.Context, b *storedPending, answer Answer) error {
	switch {
	case answer != No && !answer.yes(): // a slip in a host's form must not spend the question
		return fmt.Errorf("%.40q is no answer: give %q, %q or another of the question's Answers", answer, No, Once)
	case frameOf(ctx) != nil:
		return errors.New("a tool can't answer for a person")
	case d.session.name() != string(b.Session):
		return fmt.Errorf("it was asked in the session %.200q, and this view is in %.200q", b.Session, d.session.name())
	case !slices.Equal(d.principals, retyped[string](b.Principals)):
		return fmt.Errorf("it was asked for the principals %.200q, and this view has %.200q", b.Principals, d.principals)
	case d.mode.IsPlan() != b.Plan:
		return fmt.Errorf("this view is in %s mode, and it was asked in the other", d.mode)
	}
	return ctx.Err()
}

// A reply is the answer to a pending question, whose ticket has been taken.
type reply struct {
	batch    *storedPending
	question Question
	answer   Answer
	by       string

	fault error // set if one has kept its call from starting; nothing of the batch has then run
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
			r.answeredBy = string(a.batch.AnsweredBy)
		}
	default:
		r.tried = a.batch.Tried
		r.wanted = a.question.Wanted
		r.notARead = string(a.batch.NotARead)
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
