package running

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/limit"
)

// A Timeout is a context that ends once a call has used up its time. Unlike that of
// [context.WithTimeout], its clock can be stopped while a person thinks, so its deadline
// can move later.
type Timeout struct {
	parent context.Context
	live   context.Context // ends with parent, or by cancel
	cancel context.CancelCauseFunc
	length time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	due     time.Time // when its time is up, as of settled
	latest  time.Time // the furthest that a server can move due
	settled time.Time // time spent paused before this has been added to due
	pauses  [2]int    // how many questions are open, by asker
}

// An asker is who has put a question to a person.
type asker int

const (
	host asker = iota
	server
)

type timeoutKey struct{}

// WithTimeout starts a clock. Call [Timeout.Stop] when the call is over.
func WithTimeout(parent context.Context, length time.Duration) *Timeout {
	now := time.Now()
	due := now.Add(length)
	t := &Timeout{parent: parent, length: length, settled: now, due: due, latest: due.Add(limit.Extension)}
	t.live, t.cancel = context.WithCancelCause(parent)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(length, func() { t.adjust(func() {}) })
	return t
}

// Parent returns the context that t was made from.
func (t *Timeout) Parent() context.Context { return t.parent }

// Stop ends the context, and frees its timer.
func (t *Timeout) Stop() {
	t.cancel(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.Stop()
}

// PauseForHost stops the clock of every call that ctx is part of, during a wait that is no fault of the tool's:
// one for an approver, say, or for room on the machine. Calling resume again does nothing.
func PauseForHost(ctx context.Context) (resume func()) { return pause(ctx, host) }

// PauseForServer is [PauseForHost] for a server's question. A server chooses how often
// to ask, so with [Progress] it can add at most [limit.Extension] to a call.
func PauseForServer(ctx context.Context) (resume func()) { return pause(ctx, server) }

// Progress gives the innermost call of ctx its whole timeout again, within [limit.Extension].
func Progress(ctx context.Context) {
	if t := timeoutOf(ctx); t != nil {
		t.adjust(func() { t.due = t.settled.Add(t.length) })
	}
}

func timeoutOf(ctx context.Context) *Timeout {
	t, _ := ctx.Value(timeoutKey{}).(*Timeout)
	return t
}

func pause(ctx context.Context, by asker) (resume func()) {
	count := func(n int) {
		for t := timeoutOf(ctx); t != nil; t = timeoutOf(t.parent) {
			t.adjust(func() { t.pauses[by] += n })
		}
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

// adjust brings the clock up to date, applies a change, and then sets the timer or ends the context.
func (t *Timeout) adjust(change func()) {
	t.mu.Lock()
	now := time.Now()
	paused := now.Sub(t.settled)
	t.settled = now
	if t.pauses[host] > 0 {
		t.latest = t.latest.Add(paused)
	}
	if t.pauses[host]+t.pauses[server] > 0 {
		t.due = t.due.Add(paused)
	}
	change()
	end, runs := t.end()
	expired := runs && !end.After(now)
	t.timer.Stop()
	if runs && !expired && t.live.Err() == nil {
		t.timer.Reset(end.Sub(now))
	}
	t.mu.Unlock()
	if expired {
		t.cancel(context.DeadlineExceeded)
	}
}

// end returns when the time will be up if nothing changes, and false if never. The caller holds mu.
func (t *Timeout) end() (time.Time, bool) {
	switch {
	case t.pauses[host] > 0:
		return time.Time{}, false
	case t.pauses[server] > 0 || t.latest.Before(t.due):
		return t.latest, true
	}
	return t.due, true
}

// Deadline returns the deadline as it now stands.
func (t *Timeout) Deadline() (time.Time, bool) {
	t.mu.Lock()
	end, runs := t.end()
	t.mu.Unlock()
	if outer, set := t.parent.Deadline(); set && (!runs || outer.Before(end)) {
		return outer, true
	}
	return end, runs
}

// Done implements [context.Context].
func (t *Timeout) Done() <-chan struct{} { return t.live.Done() }

// Err is [context.DeadlineExceeded] once the time is up.
func (t *Timeout) Err() error {
	err := t.live.Err()
	if err != nil && errors.Is(context.Cause(t.live), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// Value passes over live, so that a context derived from t takes its error from [Timeout.Err].
func (t *Timeout) Value(key any) any {
	if key == (timeoutKey{}) {
		return t
	}
	return t.parent.Value(key)
}

// AfterFunc lets package context derive from t with no goroutine.
func (t *Timeout) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(t.live, f) }
