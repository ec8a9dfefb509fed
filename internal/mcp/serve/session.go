package serve

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A peer is what a client has said of itself.
type peer struct {
	version      string
	capabilities json.RawMessage // those that can be relayed
	level        string
}

// A session is one client: a stdio connection, an HTTP session, or one Modern HTTP request.
type session struct {
	server     *Server
	dispatcher *dispatch.Dispatcher // the view for this client's run
	id         string
	sole       bool // there is no other client, so servers are told of its capabilities
	ctx        context.Context
	end        context.CancelFunc
	ready      chan struct{} // closed once it may be asked questions
	gone       chan struct{} // closed once it can answer no more
	uris       map[string]bool

	initialized func()
	hangUp      func()

	mu       sync.Mutex
	peer     peer
	running  map[string]context.CancelCauseFunc
	asked    map[string]chan *wire.Message
	lastID   int
	visits   []string // the ids of the last URL elicitations that it was given
	told     map[contract.Problem]bool
	approved map[string]bool // by [asTool]'s name: what a person has let an unconfined server answer
}

// newRun returns the view for a new session. It has a store to itself, so that it lasts
// exactly as long as its connection, however many others come and go.
func (s *Server) newRun() *dispatch.Dispatcher {
	return s.Dispatcher.SessionIn("", new(sessions.Memory))
}

func (s *Server) newSession() *session {
	c := &session{
		server:     s,
		dispatcher: s.newRun(),
		id:         rand.Text(),
		ready:      make(chan struct{}),
		gone:       make(chan struct{}),
		uris:       map[string]bool{},
		approved:   map[string]bool{},
		running:    map[string]context.CancelCauseFunc{},
		asked:      map[string]chan *wire.Message{},
	}
	c.ctx, c.end = context.WithCancel(s.ctx)
	c.initialized, c.hangUp = sync.OnceFunc(func() { close(c.ready) }), sync.OnceFunc(func() { close(c.gone) })
	return c
}

func (c *session) state() peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peer
}

const maxRemembered = 64

// noteVisit remembers that the client was sent to a server's page. Only it may hear how that ended.
func (c *session) noteVisit(elicitation []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := rawjson.Unquote(rawjson.Field(elicitation, "elicitationId")); id != "" {
		c.visits = append(c.visits[max(0, len(c.visits)-maxRemembered+1):], id)
	}
}

func (c *session) visited(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.visits, id)
}

const maxRunning = 1024

var errCancelled = errors.New("the client cancelled the request")

// accept notes a request, so that the next message can cancel it. run answers it
// through send, unless it was cancelled. cutOff, which may be nil, is closed once send reaches no one.
func (c *session) accept(
	ctx context.Context, m *wire.Message, send func(*wire.Message), cutOff <-chan struct{},
) (run func()) {
	key := wire.Key(m.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) >= maxRunning || c.running[key] != nil {
		return func() {
			send(wire.Response(m.ID, nil, wire.Errorf(wire.CodeInvalidRequest,
				"this id is in use, or the limit of %d requests are in flight", maxRunning)))
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	c.running[key] = cancel
	x := &exchange{session: c, peer: c.peer, message: m, send: send, cutOff: cutOff}
	return func() {
		defer cancel(nil)
		result, err := x.answer(ctx)
		c.mu.Lock()
		delete(c.running, key)
		c.mu.Unlock()
		if !errors.Is(context.Cause(ctx), errCancelled) {
			send(wire.Response(m.ID, result, err))
		}
	}
}

// receive takes a notification or a response.
func (c *session) receive(m *wire.Message) {
	if m.Method == "notifications/cancelled" {
		c.cancel(wire.Key(rawjson.Field(m.Params, "requestId")))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m.Method {
	case "":
		select {
		case c.asked[wire.Key(m.ID)] <- m:
		default: // no one waits for it
		}
	case "notifications/initialized":
		c.initialized()
	case "notifications/roots/list_changed":
		for _, up := range c.server.sessions() {
			if !up.Modern() {
				c.server.work.Go(func() { up.Notify(m.Method, nil) })
			}
		}
	}
}

// cancel ends the work behind a request.
func (c *session) cancel(key string) {
	c.mu.Lock()
	cancel := c.running[key]
	c.mu.Unlock()
	if cancel != nil {
		cancel(errCancelled)
	}
	c.withdraw(key)
}

// ask puts a request to a client of the older revisions.
func (c *session) ask(
	ctx context.Context, send func(*wire.Message), cutOff <-chan struct{}, method string, params json.RawMessage,
) (json.RawMessage, error) {
	answer := make(chan *wire.Message, 1)
	c.mu.Lock()
	c.lastID++
	id := strconv.Itoa(c.lastID)
	c.asked[id] = answer
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.asked, id)
	}()
	for ready := c.ready; ; ready = nil {
		select {
		case <-ready:
			send(&wire.Message{ID: json.RawMessage(id), Method: method, Params: params})
		case m := <-answer:
			if m.Error != nil {
				return nil, m.Error
			}
			return m.Result, nil
		case <-c.gone:
			return nil, errors.New("the client has gone")
		case <-cutOff: // a stream can't be resumed, so it would never learn the outcome
			return nil, errors.New("the client has closed the request's stream")
		case <-ctx.Done():
			if ready == nil {
				send(&wire.Message{Method: "notifications/cancelled", Params: rawjson.One("requestId", json.RawMessage(id))})
			}
			return nil, ctx.Err()
		}
	}
}
