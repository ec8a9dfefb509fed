package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
)

const (
	maxAttempts = 3
	maxMoves    = 3 // from a server that is replaced to its successor
	backOff     = 50 * time.Millisecond
	maxDepth    = 16
	forever     = time.Duration(1<<63 - 1)
)

// chooseBarrier returns the barrier at which the call takes its place.
func (r *request) chooseBarrier() *barrier {
	switch {
	case r.tool.Contract().Delegates():
		return new(barrier) // no one else waits at it: a sub-agent holds up nothing
	case r.holder != nil:
		return &r.holder.inner
	case r.isolated != nil:
		return r.isolated
	}
	return &r.barrier
}

// run takes a call that has been looked up to its result.
func (r *request) run() {
	write := !r.tool.Contract().TrustedReadOnly()
	r.lock = r.chooseBarrier()
	for r.admit(); r.err == nil; r.admit() {
		waited, err := r.enter(write)
		if err != nil {
			r.err = r.notStarted(err)
			return
		}
		if r.isSuspended() {
			r.lock.leave(write)
			if r.beginAgain(); r.err == nil {
				r.run()
			}
			return
		}
		if waited {
			r.decide()
		}
		if r.decision.Effect == gate.Allow {
			r.running()
			r.hold(write)
			return
		}
		r.lock.leave(write)
	}
}

func (r *request) notStarted(cause error) error {
	return hint.Mark(fmt.Errorf("%s did not start: %w", r.name(), cause), ErrNotStarted)
}

func (r *request) enter(write bool) (waited bool, err error) {
	if err := r.ctx.Err(); err != nil {
		return false, err
	}
	if r.parent != nil && r.parent.depth >= maxDepth {
		return false, fmt.Errorf("tools call tools past the limit of %d levels", maxDepth)
	}
	waited, err = r.lock.enter(r.ctx, write, r.tool.Contract().Timeout(), r.logWait)
	if err == nil && r.orphaned() {
		r.lock.leave(write)
		return waited, errors.New("the tool that called it has returned")
	}
	r.writes = r.lock.writes.Load()
	return waited, err
}

func (r *request) logWait() {
	if r.config.Logger == nil {
		return
	}
	if who, first := r.lock.holders.blameOnce(); first {
		r.config.Logger.WarnContext(r.ctx, "a call is waiting", "tool", r.name(), "for", who)
	}
}

// hold makes the attempts, and leaves the barrier once the last one's handler has returned.
func (r *request) hold(write bool) {
	c := r.tool.Contract()
	stay := r.lock.holders.add(c.Name())
	mayRetry := c.TrustedIdempotent() && r.stepOf == "" // the shell itself is not idempotent
	for {
		f, returned := r.attempt()
		for moves := 0; moves < maxMoves && r.movesToSuccessor(); moves++ {
			f, returned = r.attempt()
		}
		again := errors.Is(r.err, ErrOutcomeUnknown) && mayRetry && r.attempts < maxAttempts
		if again && r.pause(f) {
			r.decide()
			if r.decision.Effect == gate.Allow {
				continue
			}
		}
		if returned {
			r.release(stay, write)
			return
		}
		r.lock.holders.giveUpOn(stay)
		go func() {
			<-f.done
			r.release(stay, write)
		}()
		return
	}
}

func (r *request) release(stay *holding, write bool) {
	r.lock.holders.remove(stay)
	r.lock.leave(write)
}

// pause waits for an attempt to stop, then backs off. It reports whether there is time for another.
func (r *request) pause(f *frame) bool {
	select {
	case <-f.done:
	case <-r.ctx.Done():
		return false
	case <-time.After(max(r.tool.Contract().Timeout(), 5*time.Second)):
		return false
	}
	pause := backOff << (r.attempts - 1)
	select {
	case <-time.After(pause + rand.N(pause)):
		return r.ctx.Err() == nil
	case <-r.ctx.Done():
		return false
	}
}

// attempt runs the handler once, and reports whether it has returned.
func (r *request) attempt() (f *frame, returned bool) {
	c := r.tool.Contract()
	r.attempts++
	f = r.start()
	defer f.Stop()
	returned = f.await(r.tool.Confined())
	if returned {
		r.refused = append(r.refused, f.result.Refused...)
	}
	earlier := r.err
	r.result, r.err = contract.Result{}, nil
	cutShort := !returned
	if returned && f.err != nil {
		cutShort = f.Err() != nil // a failure after the time is up is put down to that
	}
	switch {
	case returned && errors.Is(f.err, contract.ErrWithheld): // Tool.Run says this only if nothing ran
		r.attempts--
		r.err = f.err
		if earlier != nil {
			r.err = fmt.Errorf("%w; it is not retried: %w", earlier, f.err)
		} else {
			r.noteWithheld()
		}
	case returned && r.undecodable(f.err):
		r.attempts--
		r.err = fmt.Errorf("%s: %w: %w", r.name(), ErrInvalidArgs, errors.Unwrap(f.err))
	case cutShort:
		cause := fmt.Errorf("it timed out after %v: %w", c.Timeout(), f.Err())
		if !r.own || r.isShell() || r.stepOf != "" {
			cause = fmt.Errorf("%w (timeout_ms sets that time)", cause)
		}
		if r.ctx.Err() != nil {
			cause = r.ctx.Err()
		}
		r.err = r.unknown(cause)
		if returned && r.tool.Confined() { // what it printed until then shows where it was stuck
			r.result = f.result
		}
	case errors.Is(f.err, ErrNotStarted) && earlier == nil && !r.isRetriedAfter(f.err):
		r.attempts--
		r.err = r.notStarted(hint.Unmark(f.err, contract.ErrLost))
	case errors.Is(f.err, contract.ErrLost):
		r.err = r.unknown(ran(f.err))
	case f.err != nil:
		r.result, r.err = f.result, fmt.Errorf("%s failed: %w", cmp.Or(r.stepOf, r.name()), ran(f.err))
	default:
		if err := c.ValidateOutput(f.result); err != nil {
			r.err = fmt.Errorf("%s: its result fails its output schema: %w", r.name(), err)
		} else {
			r.result = f.result
		}
	}
	return f, returned
}

func (r *request) isRetriedAfter(err error) bool {
	return errors.Is(err, contract.ErrLost) && r.tool.Contract().TrustedIdempotent()
}

// undecodable reports whether err says that the call's own arguments do not fit its tool.
func (r *request) undecodable(err error) bool {
	bad, ok := errors.AsType[*running.BadArguments](err)
	if !ok || bad.Tool != r.tool.Contract().Name() {
		return false
	}
	return err == error(bad) //nolint:errorlint // one that a handler has wrapped is about another call
}

func (r *request) unknown(cause error) error {
	err := fmt.Errorf("%s: %w: %w", cmp.Or(r.stepOf, r.name()), ErrOutcomeUnknown, cause)
	if r.stepOf != "" {
		return fmt.Errorf("%w; it had only read until then", err)
	}
	if r.tool.Contract().TrustedReadOnly() {
		return err
	}
	return hint.Wrap(err, "check whether it took effect before calling it again")
}

// ran marks a handler's own failure. The refusal of a call that the handler made does
// not show through it as a refusal of the handler, which did run.
func ran(err error) error {
	return hint.Unmark(err, ErrRefused, ErrPending, ErrNotStarted, errStore, ErrInvalidArgs, contract.ErrUnknownTool)
}
