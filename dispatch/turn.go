package dispatch

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A Turn is a batch whose calls arrive while the model is still streaming. Use it
// from one goroutine, and end it with Commit or Close.
type Turn struct {
	d       *Dispatcher
	ctx     context.Context
	stopped bool // a call that may write, or be left pending, has been offered
	early   []*speculation

	// Only Commit counts calls in the session. Until then, a call is decided as if those
	// offered before it had been counted.
	offered []gate.Tool
	unsure  bool // whether one of them will be depends on a question
}

type speculation struct {
	*request
	args   []byte // in canonical form
	cancel context.CancelFunc
	done   chan struct{}
}

// Turn begins a turn.
func (d *Dispatcher) Turn(ctx context.Context) *Turn { return &Turn{d: d, ctx: ctx} }

// Offer tells of a call that the model has finished writing, and reports whether it
// has started. It does if the tool is trusted read-only and speculation-safe, the
// gate allows it without asking, and no call offered before it may write, or be left pending.
// So no command of the built-in shell starts early, nor anything that is offered after one.
func (t *Turn) Offer(call Call) bool {
	if t.stopped || len(t.early) >= maxParallel {
		return false
	}
	r := t.d.prepare(t.ctx, call)
	r.speculative = true
	r.lookup()
	c := r.tool.Contract()
	t.stopped = !c.TrustedReadOnly()
	// A sub-agent holds no barrier, so nothing would show that a write had spoilt its result.
	if t.stopped || !t.foresee(r) || !c.Claims().SpeculationSafe || c.Delegates() {
		return false
	}
	t.early = append(t.early, speculate(r))
	return true
}

// speculate starts a read that has been foreseen.
func speculate(r *request) *speculation {
	s := &speculation{request: r, args: rawjson.Canonical(r.call.Args), done: make(chan struct{})}
	r.ctx, s.cancel = context.WithCancel(r.ctx)
	r.observe()
	go func() {
		defer close(s.done)
		r.run()
	}()
	return s
}

// foresee reports whether an offered call is sure to be allowed when its turn comes.
func (t *Turn) foresee(r *request) bool {
	mayWait := r.approver != nil && r.whyItCannotWait() == nil
	r.place.ahead = t.offered
	r.admit()
	restsOnDoubt := t.unsure && r.place.looked.Load()
	if r.decision.Effect == gate.Ask || restsOnDoubt {
		t.unsure = true
		t.stopped = mayWait // the turn may stop at it, and then no later call is to have run
		return false
	}
	if r.err == nil {
		t.offered = append(t.offered, gate.Describe(r.tool))
	}
	return r.err == nil
}

// Commit runs the turn's final calls as [Dispatcher.Batch] does. It uses an early
// result only if the call is the same, no write has run since, and trust and
// permission still hold. It cancels and drops every other, whose [Record] says so.
func (t *Turn) Commit(calls []Call) []Outcome { return t.finish(calls, nil, nil) }

// finish runs the calls that come after those that are done. If there is an answer, it is for the first of
// them; and if a fault keeps that one from starting, it notes that in the answer, and runs nothing.
func (t *Turn) finish(calls []Call, done []Outcome, answer *reply) []Outcome {
	defer t.Close()
	outcomes := make([]Outcome, len(calls))
	copy(outcomes, done)
	slots := make(chan struct{}, maxParallel)
	var neighbours sync.WaitGroup // calls of one kind, which run side by side
	last := alone
	var previous chan struct{}
	commands := lookahead{turn: t, depth: maxParallel}
	defer commands.drop()
	for i := len(done); i < len(calls); i++ {
		call := calls[i]
		out := &outcomes[i]
		isResumed := answer != nil && i == len(done)
		r := t.d.prepare(t.ctx, call)
		r.lookup()
		kind := kindOf(r.tool.Contract())
		if kind != read {
			t.Close()
		}
		hasCompany := last == read || i+1 < len(calls)
		if r.isShell() && hasCompany && !isResumed {
			if last == subAgent {
				neighbours.Wait()
			}
			commands.fill(calls[i:])
		}
		if kind != last {
			neighbours.Wait()
		}
		// What came before may have changed the tool, so it is looked up again.
		afterSubAgents := last == subAgent && kind != subAgent
		if afterSubAgents || kind == alone {
			r = t.d.prepare(t.ctx, call)
			r.lookup()
			kind = kindOf(r.tool.Contract())
		}
		last = kind
		if isResumed {
			r.resume(answer)
		}
		if !r.isShell() {
			commands.drop() // there are some only if the host has just removed the shell
		}
		switch {
		case r.isShell():
			out.Result, out.Err = commands.run(r)
			r.haltsBatch = errors.Is(r.err, errStore)
		case kind == alone, isResumed: // nothing starts until it is known that the answer has led somewhere
			out.Result, out.Err = t.claim(r).resolve(r)
			r.haltsBatch = errors.Is(r.err, errStore)
		default:
			s := t.claim(r)
			placed := make(chan struct{})
			r.place.previous = previous
			r.place.placed = placed
			r.hasNeighbours = true
			previous = placed
			mayAsk := r.approver != nil
			slots <- struct{}{}
			neighbours.Go(func() {
				defer func() { <-slots }()
				out.Result, out.Err = s.resolve(r)
			})
			if !mayAsk {
				continue // there is no one to say "later"
			}
			<-placed
		}
		if isResumed && r.metAFault() {
			answer.fault = r.err
			return nil
		}
		// With no store there is no telling whether it would have asked, or what is to become of its answer.
		halts := r.haltsBatch && r.approver != nil
		if r.waitsFor == nil && !halts {
			continue
		}
		t.Close()
		commands.drop()
		neighbours.Wait()
		if halts {
			copy(outcomes[i+1:], t.d.refuseAfter(t.ctx, r, "was refused because a store failed", calls[i+1:]))
		} else {
			copy(outcomes[i:], t.d.stop(t.ctx, r, calls, outcomes[:i]))
		}
		return outcomes
	}
	t.Close()
	neighbours.Wait()
	return outcomes
}

// A kind says which of its neighbours in a batch a call may run beside: those of its own.
type kind int

const (
	alone    kind = iota // none
	read                 // it is trusted read-only
	subAgent             // it delegates, and may write
)

func kindOf(c contract.ToolContract) kind {
	switch {
	case c.TrustedReadOnly():
		return read
	case c.Delegates():
		return subAgent
	}
	return alone
}

// claim takes the speculation that made r's call, if there is one.
func (t *Turn) claim(r *request) *speculation {
	if len(t.early) == 0 || rawjson.Check(r.call.Args) != nil {
		return nil
	}
	args := rawjson.Canonical(r.call.Args)
	i := slices.IndexFunc(t.early, func(s *speculation) bool {
		return s.tool.Contract().Equal(r.tool.Contract()) && bytes.Equal(s.args, args)
	})
	if i < 0 {
		return nil
	}
	s := t.early[i]
	t.early = slices.Delete(t.early, i, i+1)
	return s
}

// resolve returns the early result if it still stands, and otherwise runs r. s may be nil.
func (s *speculation) resolve(r *request) (contract.Result, error) {
	if s != nil {
		r.permit(false)
		if r.place.fixed && s.stands(r) {
			defer s.cancel()
			s.call.ID = r.call.ID
			return s.end()
		}
		s.drop()
	}
	r.observe()
	r.run()
	return r.end()
}

// stands waits for the early result, and reports whether r, which has been counted, would get the same.
func (s *speculation) stands(r *request) bool {
	r.place.release()
	<-s.done
	ran := s.attempts > 0
	overtaken := s.writes != s.lock.writes.Load()
	if !ran || overtaken {
		return false
	}
	// Trust and the policy are checked when the result is used, since either may have changed meanwhile.
	return s.tool.Check() == nil && r.judge(false).Effect == gate.Allow
}

func (s *speculation) drop() {
	s.cancel()
	<-s.done
	s.err = errDropped
	_, _ = s.end()
}

// Close cancels and drops whatever has started early. It does nothing after Commit.
func (t *Turn) Close() {
	for _, s := range t.early {
		s.drop()
	}
	t.early, t.stopped = nil, true
}
