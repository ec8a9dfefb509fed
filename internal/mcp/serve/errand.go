package serve

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// An errand is the work behind a Modern request. That revision has no requests from
// server to client: a question ends the request with input_required, and the errand
// waits for the request to come again with the answer. So the tool runs only once.
type errand struct {
	first     *exchange
	current   atomic.Pointer[exchange] // nil between requests
	cancel    context.CancelFunc
	questions chan question
	pending   question
	askedIn   *exchange // the request that pending has ended
	expiry    *time.Timer

	done   chan struct{}
	result json.RawMessage
	err    error
}

// A question is one request of a server's, or of the gate's, on its way to the client.
type question struct {
	request json.RawMessage
	answer  chan json.RawMessage
}

const (
	maxSuspended = 256
	inputKey     = "question"
)

func (e *errand) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	q := question{
		request: rawjson.Object{}.With("method", rawjson.Quote(method)).With("params", params).JSON(),
		answer:  make(chan json.RawMessage, 1),
	}
	for questions := e.questions; ; questions = nil {
		select {
		case questions <- q:
		case answer := <-q.answer:
			if answer == nil {
				return nil, errors.New("the client gave no answer")
			}
			return answer, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *errand) tell(method string, params json.RawMessage) {
	x := e.current.Load()
	if x == nil {
		return
	}
	if token := x.meta.Get("progressToken"); method == "notifications/progress" {
		if token == nil {
			return
		}
		o, _ := rawjson.Members(params)
		params = o.With("progressToken", token).JSON()
	}
	x.send(&wire.Message{Method: method, Params: params})
}

// pursue starts or resumes an errand, and follows it to its end or its next question.
func (x *exchange) pursue(ctx context.Context) (json.RawMessage, error) {
	if x.params.Get("requestState") == nil && string(x.peer.capabilities) == "{}" { // it can be asked nothing
		return x.routeWithVisits(ctx)
	}
	e, err := x.resume()
	if err != nil {
		return nil, err
	}
	defer e.current.CompareAndSwap(x, nil)
	select {
	case <-e.done:
		return e.result, e.err
	case e.pending = <-e.questions:
		return x.suspend(ctx, e)
	case <-ctx.Done():
		e.cancel()
		return nil, ctx.Err()
	}
}

func (x *exchange) resume() (*errand, error) {
	s := x.server
	if x.params.Get("requestState") == nil {
		ctx, cancel := context.WithCancel(s.ctx)
		e := &errand{first: x, cancel: cancel, questions: make(chan question), done: make(chan struct{})}
		x.errand = e
		e.current.Store(x)
		s.work.Go(func() {
			defer cancel()
			defer close(e.done)
			e.result, e.err = x.routeWithVisits(ctx)
		})
		return e, nil
	}
	state := x.params.TextOf("requestState")
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.suspended[state]
	if e == nil || !bytes.Equal(e.first.subject(), x.subject()) {
		return nil, invalid("the requestState is unknown, used, expired or another request's; make the request anew")
	}
	delete(s.suspended, state)
	e.expiry.Stop()
	e.current.Store(x)
	e.pending.answer <- rawjson.Field(x.params.Get("inputResponses"), inputKey)
	return e, nil
}

// subject is what must stay the same from round to round, so that an answer counts for one call only.
func (x *exchange) subject() []byte {
	fixed := x.params.Without("_meta", "requestState", "inputResponses")
	return rawjson.Canonical(fixed.With("method", rawjson.Quote(x.message.Method)).JSON())
}

// suspend ends the request with the errand's question.
func (x *exchange) suspend(ctx context.Context, e *errand) (json.RawMessage, error) {
	s := x.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil { // under the lock, so that a later cancellation finds it suspended
		e.cancel()
		return nil, err
	}
	if len(s.suspended) >= maxSuspended {
		e.cancel()
		return nil, wire.Errorf(wire.CodeInternal, "the limit of %d questions await an answer", maxSuspended)
	}
	state := rand.Text()
	s.suspended[state] = e
	e.askedIn = x
	e.expiry = time.AfterFunc(limit.MaxTimeout, func() {
		// A client need not come back, and the call may hold the barrier.
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.suspended, state)
		e.cancel()
	})
	return rawjson.Object{}.With("resultType", rawjson.Quote("input_required")).With("requestState", rawjson.Quote(state)).
		With("inputRequests", rawjson.One(inputKey, e.pending.request)).JSON(), nil
}

// withdraw ends the errand whose question was the response to a request. A client that has
// cancelled the request will not answer, and the call may hold the barrier.
func (c *session) withdraw(key string) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	for state, e := range s.suspended {
		if e.askedIn.session == c && wire.Key(e.askedIn.message.ID) == key {
			delete(s.suspended, state)
			e.expiry.Stop()
			e.cancel()
		}
	}
}
