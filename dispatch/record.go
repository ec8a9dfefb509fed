package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

// An Observer sees every call, refused ones too. Its methods run on the call's
// way, from many goroutines, and must not change what they are given.
type Observer interface {
	// Start returns the context for the call, which End and the handler get.
	Start(ctx context.Context, call Call) context.Context
	End(ctx context.Context, r Record)
}

// A RunObserver is an [Observer] that is also told when a tool is about to run.
type RunObserver interface {
	Observer
	// Running is called once for a call that has been allowed and has entered the barrier,
	// before its handler starts. The record is as it would stand if the host died then:
	// its outcome is "unknown".
	Running(ctx context.Context, r Record)
}

// A Record is a call that has ended.
type Record struct {
	Call Call
	// Ref is the dispatcher's own id for the call, since a Call need have none, and may repeat one.
	// Parent is the Ref of the call that made this one, or of the command that it is a try of.
	Ref, Parent string

	Session    string // the id of its session, if it is in one
	Principals []string
	Mode       gate.Mode
	Contract   contract.ToolContract // zero if no tool was found
	Decision   gate.Decision         // the last one; it denies if the call never reached the gate
	AnsweredBy string                // who answered its question, if the host said: see [AnsweredBy]

	// Outcome is "ok", "failed", "refused", "invalid" (the name or the arguments),
	// "unknown", "dropped" for a speculation whose result was not used, or "pending" for a call that
	// was answered [Later]. That one gets another record, with the same Ref, when it is resumed.
	Outcome     string
	Err         error
	Refused     []string // the writes and requests that the sandbox refused, whatever the outcome
	Wanted      *Wanted  // for a command of the built-in shell that did more than read
	Commands    []string // if that asked: as in [Question]
	Speculative bool     // it started before its turn was complete, or ahead of its place in a batch
	Attempts    int      // how often the handler ran
	Start       time.Time
	Duration    time.Duration
}

var errDropped = errors.New("the speculation was dropped")

func (d *Dispatcher) begin(ctx context.Context, call Call) *request {
	r := d.prepare(ctx, call)
	r.observe()
	return r
}

func (r *request) observe() {
	if len(r.config.Observers) > 0 {
		r.started = time.Now()
		if r.ref == "" {
			r.ref = rand.Text()
		}
		if f := frameOf(r.ctx); f != nil && r.stepOf == "" {
			r.parentRef = f.caller.ref
		}
	}
	for _, o := range r.config.Observers {
		r.ctx = o.Start(r.ctx, r.call)
	}
}

func (r *request) running() {
	for _, o := range r.config.Observers {
		if o, ok := o.(RunObserver); ok {
			record := r.record()
			record.Outcome, record.Attempts = "unknown", 1
			o.Running(r.ctx, record)
		}
	}
}

func (r *request) end() (contract.Result, error) {
	if r.waitsFor != nil {
		return contract.Result{}, r.err // stop ends it, once it is known whether the question can wait
	}
	r.outcome, r.result.Refused = outcome(r.err), r.refused
	r.endFeed()
	hasResult := r.outcome != "dropped" && r.outcome != "pending"
	if hasResult && r.stepOf == "" { // a step's result is filtered as its call's
		r.filter()
	}
	for i := len(r.config.Observers) - 1; i >= 0; i-- {
		r.config.Observers[i].End(r.ctx, r.record())
	}
	return r.result, r.err
}

func (r *request) record() Record {
	return Record{
		Call:        r.call,
		Ref:         r.ref,
		Parent:      r.parentRef,
		AnsweredBy:  r.answeredBy,
		Session:     r.session.name(),
		Principals:  r.principals,
		Mode:        r.mode,
		Contract:    r.tool.Contract(),
		Decision:    r.decision,
		Outcome:     r.outcome,
		Err:         r.err,
		Refused:     r.refused,
		Wanted:      r.wanted.clone(),
		Commands:    r.commands(),
		Speculative: r.speculative,
		Attempts:    r.attempts,
		Start:       r.started,
		Duration:    time.Since(r.started),
	}
}

func outcome(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, errDropped):
		return "dropped"
	case errors.Is(err, ErrPending):
		return "pending"
	case errors.Is(err, ErrOutcomeUnknown):
		return "unknown"
	case errors.Is(err, ErrRefused):
		return "refused"
	case errors.Is(err, ErrInvalidArgs) || errors.Is(err, contract.ErrUnknownTool):
		return "invalid"
	}
	return "failed"
}
