package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A place is where a call stands in its session: which calls count as before it.
type place struct {
	before *gate.History
	keys   []sessions.Key
	looked atomic.Bool // the last decision looked at before
	fault  error       // the store's, if that is why the last decision denies

	// fixed is set once the call is counted. Later decisions on it, as after a wait or for a
	// retry, then see neither the call itself nor those that came after it.
	fixed bool

	// ahead is the calls that a speculation takes as made, although they have yet to be counted.
	ahead []gate.Tool

	// In a batch, calls take their places in order, although they run side by side.
	previous <-chan struct{} // closed once the call before it has taken its place, or has none to take
	placed   chan struct{}
}

// see sets the state of the session that the next decision rests on.
func (p *place) see(s sessions.State) {
	p.before = s.History
	for _, earlier := range p.ahead {
		p.before = p.before.With(earlier.Name, earlier.Labels(), time.Now())
	}
	p.keys = s.Keys
	p.looked.Store(false)
	p.fault = nil
}

// awaitPrevious waits until the call is the next of its batch.
func (p *place) awaitPrevious() {
	if p.previous != nil {
		<-p.previous
		p.previous = nil
	}
}

// release lets the next call of the batch take its place.
func (p *place) release() {
	p.awaitPrevious()
	if p.placed != nil {
		close(p.placed)
		p.placed = nil
	}
}

// noCalls is the history of a new session.
var noCalls = new(gate.History)

// guess decides the call as if its session were new, which needs no store. It reports whether
// any other session would get that answer too, unless it is unknown: a gate can see that a
// history is nil without looking into it. A question never stands, since the session may hold its answer.
func (r *request) guess() (stands bool) {
	r.place.see(sessions.State{History: noCalls})
	r.weigh()
	return !r.place.looked.Load() && r.decision.Effect != gate.Ask
}

// decide decides the call, and does not count it. It goes to the store only if the answer depends on that.
func (r *request) decide() {
	if r.place.fixed {
		r.weigh()
		return
	}
	if r.guess() {
		r.place.see(sessions.State{})
		ifUnknown := r.judge(false)
		if r.decision.Effect == gate.Deny || ifUnknown.Effect == gate.Allow {
			return
		}
	}
	r.decideAsStored()
}

// decideAsStored decides the call on its session as the store has it now.
func (r *request) decideAsStored() {
	state, err := r.home.store.Load(r.ctx, r.home.stored)
	if err != nil {
		r.denyFor(err)
		return
	}
	r.place.see(state)
	r.place.fixed = r.speculative // which is counted, and decided afresh, when its result is used
	r.weigh()
}

// permit decides the call, asks if it may and must, and counts the call once it is allowed.
func (r *request) permit(mayAsk bool) {
	r.decideAndCount()
	if r.decision.Effect != gate.Ask || !mayAsk {
		return
	}
	r.ask()
	if r.err == nil {
		r.decideAndCount() // the policy or the session may have changed meanwhile
	}
}

// decideAndCount decides the call, and adds it to its session if it is allowed. Where the
// decision rests on the session the two are one step, so two calls can't both take the last of a budget.
func (r *request) decideAndCount() {
	if r.place.fixed || r.speculative {
		r.decide()
		return
	}
	r.guess()
	if r.decision.Effect == gate.Ask && !r.place.looked.Load() {
		r.decideAsStored() // for its answers
	}
	switch {
	case r.place.looked.Load():
		r.countIfAllowed()
	case r.decision.Effect == gate.Allow:
		r.count()
	}
}

func (r *request) countIfAllowed() {
	r.place.awaitPrevious()
	err := r.home.store.AddIf(r.ctx, r.home.stored, func(state sessions.State) *sessions.Call {
		r.place.see(state)
		r.weigh()
		if r.decision.Effect != gate.Allow {
			return nil
		}
		return callOf(gate.Describe(r.tool))
	})
	if err != nil {
		r.denyFor(err)
		return
	}
	r.place.fixed = r.decision.Effect == gate.Allow
}

// count adds a call that was allowed with no look at its session's history.
func (r *request) count() {
	r.place.awaitPrevious()
	if r.ctx.Err() != nil { // a cancelled call will not start
		return
	}
	before, err := r.home.store.Add(r.ctx, r.home.stored, *callOf(gate.Describe(r.tool)))
	if err != nil {
		r.denyFor(err)
		return
	}
	r.place.see(before)
	r.place.fixed = true
	if before.History == nil { // the guess does not cover this, and an unknown history has counted nothing
		r.weigh()
	}
}

func callOf(t gate.Tool) *sessions.Call {
	return &sessions.Call{Name: t.Name, Labels: t.Labels(), At: time.Now()}
}

// denyFor denies the call because its session's store has failed.
func (r *request) denyFor(fault error) {
	r.place.see(sessions.State{})
	r.place.fault = fault
	r.decision = gate.Decision{Reason: storeFailed + ": " + hint.Host.Line(fault)}
}

const storeFailed = "its session's store failed"

// errStore marks the refusal of a call because its count or its answer could not be stored.
var errStore = errors.New("a store failed")

// storeError is the error of a call that denyFor has denied.
func (r *request) storeError() error {
	if err := r.ctx.Err(); err != nil {
		return r.notStarted(err)
	}
	err := fmt.Errorf("%s is refused: %s: %w", r.name(), storeFailed, r.place.fault)
	return hint.Mark(hint.Mark(err, errStore), ErrRefused)
}

// Count adds to the session something that the host is about to do for the agent with no
// call, such as reading an MCP server's resource. It counts as a call of the described tool.
//
// The gate has no say on it in general. But where the gate would deny or ask about such a call,
// and would not do so on the same ground in a new session, Count refuses with [ErrRefused].
func (d *Dispatcher) Count(ctx context.Context, t gate.Tool) error {
	r := d.prepare(ctx, Call{Name: t.Name})
	afresh := r.suppose(t, noCalls)
	var refused bool
	err := r.home.store.AddIf(ctx, r.home.stored, func(state sessions.State) *sessions.Call {
		r.decision = r.suppose(t, state.History)
		sameAnswer := r.decision.Effect == afresh.Effect && r.decision.EveryTime == afresh.EveryTime
		sameGround := sameAnswer && r.decision.Source == afresh.Source
		refused = r.decision.Effect != gate.Allow && !sameGround
		if refused {
			return nil
		}
		return callOf(t)
	})
	switch {
	case err != nil:
		r.denyFor(err)
		return r.storeError()
	case refused:
		return hint.Mark(fmt.Errorf("%s is refused: %s", text.Line(t.Name), r.decision), ErrRefused)
	}
	return nil
}

// Suppose returns the gate's answer to a call of the described tool, in this view and its session.
// It is for what [Dispatcher.Count] counts. It asks no one, and records nothing.
func (d *Dispatcher) Suppose(ctx context.Context, t gate.Tool, args json.RawMessage) gate.Decision {
	r := d.prepare(ctx, Call{Name: t.Name, Args: args})
	if reason := r.limits.Refuses(&t); reason != "" {
		return gate.Decision{Reason: reason}
	}
	state, err := r.home.store.Load(ctx, r.home.stored)
	if err != nil {
		r.denyFor(err)
		return r.decision
	}
	return r.suppose(t, state.History)
}

func (r *request) suppose(t gate.Tool, history *gate.History) gate.Decision {
	return r.askGate(gate.Request{Tool: t, Args: r.call.Args, Mode: r.mode, Principals: r.principals, Session: history})
}
