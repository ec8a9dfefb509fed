package dispatch

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A HistoryStore keeps what one session has done. It must be safe for concurrent use.
type HistoryStore interface {
	// Load returns the calls so far, or nil if they are unknown. It returns the same
	// pointer until there is another call.
	Load() *gate.History
	// Add records a call. If seen is not nil, the call was allowed on the strength of that
	// history: Add then records nothing, and returns false, unless it is still the latest.
	// An error refuses the call.
	Add(seen *gate.History, name string, labels gate.Labels) (added bool, err error)
}

// SessionIn is [Dispatcher.Session] for a run that reaches beyond this dispatcher, as one
// with several processes does. The gate sees the calls of all who use the store.
func (d *Dispatcher) SessionIn(id string, store HistoryStore) *Dispatcher {
	return d.with(view{session: newSession(id), history: store})
}

// A memoryHistory is the store of a session that lives in one dispatcher.
type memoryHistory struct{ latest atomic.Pointer[gate.History] }

func newMemoryHistory() *memoryHistory {
	m := new(memoryHistory)
	m.latest.Store(new(gate.History))
	return m
}

func (m *memoryHistory) Load() *gate.History { return m.latest.Load() }

func (m *memoryHistory) Add(seen *gate.History, name string, labels gate.Labels) (bool, error) {
	for {
		latest := m.latest.Load()
		if seen != nil && seen != latest {
			return false, nil
		}
		if m.latest.CompareAndSwap(latest, latest.With(name, labels, time.Now())) {
			return true, nil
		}
	}
}

// A place is where a call stands in its session: which calls count as before it.
type place struct {
	before *gate.History
	looked atomic.Bool // the last decision looked at before

	// fixed is set once the call is counted. Later decisions on it, as after a wait or for a
	// retry, then see neither the call itself nor those that came after it.
	fixed bool

	// In a batch, calls take their places in order, although they run side by side.
	previous <-chan struct{} // closed once the call before it has taken its place, or has none to take
	placed   chan struct{}
}

// look brings the call's view of its session up to date, ahead of a decision.
func (r *request) look() {
	if !r.place.fixed {
		r.place.before = r.history.Load()
		r.place.looked.Store(false)
	}
}

// awaitPrevious waits until the call is the next of its batch, and reports whether there were
// calls before it that may have been counted meanwhile.
func (p *place) awaitPrevious() bool {
	if p.previous == nil {
		return false
	}
	<-p.previous
	p.previous = nil
	return true
}

// release lets the next call of the batch take its place.
func (p *place) release() {
	p.awaitPrevious()
	if p.placed != nil {
		close(p.placed)
		p.placed = nil
	}
}

// permit decides the call, asks if it may and must, and counts the call once it is allowed.
// To decide and to count are one step, so two calls can't both take the last of a budget.
func (r *request) permit(mayAsk bool) {
	r.decide()
	if r.place.looked.Load() && r.place.awaitPrevious() {
		r.decide()
	}
	for {
		if r.decision.Effect == gate.Ask && mayAsk {
			r.ask()
		}
		if r.err != nil || r.decision.Effect != gate.Allow || r.count() {
			return
		}
		r.decide()
	}
}

// count adds an allowed call to its session. It is false if the decision has to be made again,
// because it rested on a history that has since grown.
func (r *request) count() (settled bool) {
	r.place.awaitPrevious()
	if r.place.fixed || r.ctx.Err() != nil { // a cancelled call will not start
		return true
	}
	var seen *gate.History
	if r.place.looked.Load() {
		seen = r.place.before
	}
	added, err := r.history.Add(seen, r.tool.Contract().Name(), gate.Describe(r.tool).Labels())
	if err != nil {
		r.decision = gate.Decision{Reason: "the call can't be recorded in its session: " + hint.Host.Line(err)}
		return true
	}
	r.place.fixed = added
	return added
}

// Count adds to the session something that the host is about to do for the agent with no
// call, such as reading an MCP server's resource. It counts as a call of the described tool.
//
// The gate has no say on it in general. But where the gate would deny or ask about such a call,
// and would not do so on the same ground in a new session, Count refuses with [ErrRefused].
func (d *Dispatcher) Count(ctx context.Context, t gate.Tool) error {
	r := d.prepare(ctx, Call{Name: t.Name})
	for {
		seen := r.history.Load()
		supposed := gate.Request{Tool: t, Args: r.call.Args, Mode: r.mode, Principals: r.principals, Session: seen}
		decision := r.askGate(supposed)
		supposed.Session = new(gate.History)
		afresh := r.askGate(supposed)
		sameAnswer := decision.Effect == afresh.Effect && decision.EveryTime == afresh.EveryTime
		sameGround := sameAnswer && decision.Source == afresh.Source
		if decision.Effect != gate.Allow && !sameGround {
			return hint.Mark(fmt.Errorf("%s is refused: %s", text.Line(t.Name), decision), ErrRefused)
		}
		added, err := r.history.Add(seen, t.Name, t.Labels())
		if added || err != nil {
			return hint.Mark(err, ErrRefused)
		}
	}
}

// Suppose returns the gate's answer to a call of the described tool, in this view and its session.
// It is for what [Dispatcher.Count] counts. It asks no one, and records nothing.
func (d *Dispatcher) Suppose(ctx context.Context, t gate.Tool, args json.RawMessage) gate.Decision {
	r := d.prepare(ctx, Call{Name: t.Name, Args: args})
	if reason := r.limits.Refuses(&t); reason != "" {
		return gate.Decision{Reason: reason}
	}
	return r.askGate(gate.Request{
		Tool: t, Args: r.call.Args, Mode: r.mode, Principals: r.principals, Session: r.history.Load(),
	})
}
