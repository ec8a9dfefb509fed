package fantasytools

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/dispatch"
)

// Stream is agent.Stream for an agent that has the [Tools] of d, with reads that overlap.
// The call's own callbacks still run. Give a callback for retries here, not to the agent.
func Stream(
	ctx context.Context, d *dispatch.Dispatcher, agent fantasy.Agent, call fantasy.AgentStreamCall,
) (*fantasy.AgentResult, error) {
	s := &step{dispatcher: d, ctx: withStep(ctx, nil)}
	s.reset()
	defer s.reset()
	own := call
	call.OnStepStart = func(number int) error {
		s.reset()
		if own.OnStepStart == nil {
			return nil
		}
		return own.OnStepStart(number)
	}
	call.OnRetry = func(err *fantasy.ProviderError, delay time.Duration) {
		s.reset() // the calls of a broken stream are never made
		if own.OnRetry != nil {
			own.OnRetry(err, delay)
		}
	}
	call.OnToolCall = func(c fantasy.ToolCallContent) error {
		if own.OnToolCall != nil {
			if err := own.OnToolCall(c); err != nil {
				return err
			}
		}
		if !c.Invalid && !c.ProviderExecuted {
			s.offer(dispatch.Call{ID: c.ToolCallID, Name: c.ToolName, Args: json.RawMessage(c.Input)})
		}
		return nil
	}
	return agent.Stream(withStep(ctx, s), call)
}

// A step is one turn of the model's. Fantasy runs its calls one by one, when the stream has
// ended. When it comes to a read, the reads that directly follow are made along with it.
// Nothing else is ever made before fantasy asks for it.
type step struct {
	dispatcher *dispatch.Dispatcher
	ctx        context.Context

	mu    sync.Mutex
	turn  *dispatch.Turn
	calls []streamed
}

// A streamed is a call that fantasy has yet to run.
type streamed struct {
	dispatch.Call
	read    bool              // it is trusted read-only
	outcome *dispatch.Outcome // set once it has been made
}

type stepKey struct{}

func withStep(ctx context.Context, s *step) context.Context {
	return context.WithValue(ctx, stepKey{}, s)
}

// stepOf returns the step of a [Stream] over d, or nil.
func stepOf(ctx context.Context, d *dispatch.Dispatcher) *step {
	if s, _ := ctx.Value(stepKey{}).(*step); s != nil && s.dispatcher == d {
		return s
	}
	return nil
}

func (s *step) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn.Close()
	}
	s.turn, s.calls = s.dispatcher.Turn(s.ctx), nil
}

func (s *step) offer(call dispatch.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, _ := s.dispatcher.Preview(s.ctx, call) // a tool that is not the dispatcher's is no read
	s.calls = append(s.calls, streamed{Call: call, read: q.Contract.TrustedReadOnly()})
	s.turn.Offer(call)
}

// read returns the outcome of a call if it is one of the step's reads. s may be nil.
func (s *step) read(call dispatch.Call) (_ dispatch.Outcome, isRead bool) {
	if s == nil {
		return dispatch.Outcome{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.calls, func(c streamed) bool {
		return c.ID == call.ID && c.Name == call.Name && bytes.Equal(c.Args, call.Args)
	})
	if at < 0 {
		return dispatch.Outcome{}, false
	}
	rest := s.calls[at:]
	s.calls = rest[1:]
	if !rest[0].read {
		return dispatch.Outcome{}, false
	}
	if rest[0].outcome == nil {
		var reads []dispatch.Call
		for i := 0; i < len(rest) && rest[i].read; i++ {
			reads = append(reads, rest[i].Call)
		}
		for i, outcome := range s.turn.Commit(reads) {
			rest[i].outcome = &outcome
		}
	}
	return *rest[0].outcome, true
}
