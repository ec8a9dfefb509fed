package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A link carries messages to a server, and hands its answers to [Session.receive].
type link interface {
	// send may return before the answer to a request, or after it has delivered it.
	// p is nil for a message that has no answer.
	send(ctx context.Context, m *wire.Message, header http.Header, p *pending) error
	// hangUp ends the connection in a way that lets the server tidy up.
	hangUp()
}

// A Session is one run of a server.
type Session struct {
	Capabilities json.RawMessage
	Instructions json.RawMessage

	client    *Client
	link      link
	process   *proc.Process // nil for a remote server
	ctx       context.Context
	end       context.CancelCauseFunc
	stopping  atomic.Bool // its end is no crash
	forgotten atomic.Bool // by a remote server. It takes no more requests, and ends after those in flight
	notified  atomic.Bool // a notification was sent after the last answer came
	version   atomic.Pointer[string]
	level     atomic.Pointer[string] // of logging, as last set
	token     atomic.Pointer[string] // of a login, as last sent
	skipped   atomic.Pointer[string] // the last output that was no message
	lastID    atomic.Int64
	replying  atomic.Int32 // the server's own requests whose answers are not yet sent
	tools     toolList
	roots     rootsQuestion

	mu        sync.Mutex
	pending   map[string]*pending
	answering map[string]context.CancelFunc // the server's own requests
	listening map[string]context.CancelFunc // subscriptions to resources
}

func (c *Client) newSession() *Session {
	s := &Session{
		client:    c,
		pending:   map[string]*pending{},
		answering: map[string]context.CancelFunc{},
		listening: map[string]context.CancelFunc{},
	}
	s.ctx, s.end = context.WithCancelCause(c.ctx)
	s.tools.turn = make(chan struct{}, 1)
	s.roots.parked = make(chan json.RawMessage, 1)
	s.stopping.Store(true) // until it has started
	return s
}

// A pending is a request that awaits its answer.
type pending struct {
	ctx    context.Context
	id     json.RawMessage
	method string
	caller *Caller
	acked  chan struct{} // for a subscription

	once   sync.Once
	done   chan struct{} // closed once result or err is set
	result json.RawMessage
	err    error
}

// settle ends the wait. Only the first outcome counts.
func (p *pending) settle(result json.RawMessage, err error) {
	p.once.Do(func() {
		p.result, p.err = result, err
		close(p.done)
	})
}

func (p *pending) settled() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (s *Session) revision() string {
	if v := s.version.Load(); v != nil {
		return *v
	}
	return ""
}

// Modern reports whether the session speaks the revision that has no initialize.
func (s *Session) Modern() bool { return s.revision() == wire.Modern }

// Process returns the server's process, or nil for a remote server.
func (s *Session) Process() *proc.Process { return s.process }

// Kill ends the session at once.
func (s *Session) Kill() {
	s.stopping.Store(true)
	s.end(errors.New("it was stopped"))
	if s.process != nil {
		s.process.Kill()
	}
}

// Close ends the session, after its server has had time to save its work.
func (s *Session) Close() {
	s.stopping.Store(true)
	s.link.hangUp()
	s.Kill()
}

// redact takes the entry's secrets, and the login's token, out of what a server has said.
func (s *Session) redact(said string) string {
	if token := s.token.Load(); token != nil {
		said = strings.ReplaceAll(said, *token, "[token]")
	}
	return s.client.Redact(said)
}

// failure is the error of a request that the server has surely not acted on.
func (s *Session) failure(cause error) error {
	return fmt.Errorf("the server %s: %w", s.client.Name, cause)
}

// lost is the error of a request that the server may have acted on.
func (s *Session) lost(cause error) error { return hint.Mark(s.failure(cause), contract.ErrLost) }

// options are what differs between requests.
type options struct {
	marked []wire.Param // the arguments that headers repeat
	writes bool         // an abandoned call must be stopped for certain
	modern bool         // frame it so even before the handshake has ended
	acked  chan struct{}
}

// grace is how long a cancelled call that may write has to answer before its server is killed.
const grace = 500 * time.Millisecond

// errWithdrawn is from a link whose context ended before it had sent any of a message.
var errWithdrawn = errors.New("the request was withdrawn")

// exchange sends one request and waits for its answer.
func (s *Session) exchange(
	ctx context.Context, method string, params rawjson.Object, o options,
) (json.RawMessage, error) {
	p := &pending{ctx: ctx, method: method, caller: s.client.caller(ctx), acked: o.acked, done: make(chan struct{})}
	if err := s.enter(p); err != nil {
		return nil, err
	}
	defer s.leave(p)
	modern := o.modern || s.Modern()
	params = params.With("_meta", s.meta(p, modern))
	var header http.Header
	if modern && s.process == nil {
		header = wire.Mirror(method, params, o.marked)
	}
	err := s.link.send(ctx, &wire.Message{ID: p.id, Method: method, Params: params.JSON()}, header, p)
	if errors.Is(err, errWithdrawn) && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil && ctx.Err() == nil {
		p.settle(nil, err)
	}
	select {
	case <-p.done:
	case <-s.ctx.Done():
		if s.process != nil {
			<-s.process.Done()
		}
		p.settle(nil, s.lost(context.Cause(s.ctx)))
	case <-ctx.Done():
		s.abandon(p, o.writes)
		return nil, ctx.Err()
	}
	return p.result, p.err
}

// enter gives a request its id, unless the session takes no more.
func (s *Session) enter(p *pending) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return hint.Mark(s.failure(context.Cause(s.ctx)), ErrNotSent)
	}
	if s.forgotten.Load() {
		return hint.Mark(s.failure(errForgotten), ErrNotSent)
	}
	p.id = strconv.AppendInt(nil, s.lastID.Add(1), 10)
	s.pending[string(p.id)] = p
	return nil
}

func (s *Session) leave(p *pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pending, string(p.id))
	if s.forgotten.Load() && len(s.pending) == 0 {
		s.end(errForgotten)
	}
}

var errForgotten = errors.New("it has forgotten the session")

// forget makes way for a new session. Each request in flight learns for itself whether
// the server took it; ending them all here would leave that unknown.
func (s *Session) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgotten.Store(true)
	if len(s.pending) == 0 {
		s.end(errForgotten)
	}
}

// abandon cancels a request. One that may write is over when this returns, if its server is a process.
func (s *Session) abandon(p *pending, writes bool) {
	handshake := p.method == "initialize" || p.method == "server/discover"
	closingCancels := s.Modern() && s.process == nil
	if !handshake && !closingCancels {
		s.client.spawn(func() { s.Notify("notifications/cancelled", rawjson.One("requestId", p.id)) })
	}
	if !writes || s.process == nil {
		return
	}
	select {
	case <-p.done:
	case <-time.After(grace):
		s.Kill()
		<-s.process.Done()
	}
}

// meta returns a request's _meta. Its progress token is the request's id, which no other caller's
// can equal. A tool's call always has one, since progress keeps it from timing out.
func (s *Session) meta(p *pending, modern bool) json.RawMessage {
	var meta rawjson.Object
	if p.caller != nil {
		meta = slices.Clone(p.caller.Meta)
	}
	if p.method == "tools/call" || meta.Get("progressToken") != nil {
		meta.Set("progressToken", p.id)
	}
	if modern {
		meta.Set(wire.MetaVersion, rawjson.Quote(wire.Modern))
		meta.Set(wire.MetaClient, wire.Self())
		meta.Set(wire.MetaCapabilities, s.client.capabilities(p.caller))
		if p.caller != nil && p.caller.LogLevel != "" {
			meta.Set(wire.MetaLogLevel, rawjson.Quote(p.caller.LogLevel))
		}
	}
	if len(meta) == 0 {
		return nil
	}
	return meta.JSON()
}

// Notify sends a notification. No one can act on its failure.
func (s *Session) Notify(method string, params json.RawMessage) {
	s.post(&wire.Message{Method: method, Params: params})
}

func (s *Session) post(m *wire.Message) {
	ctx, cancel := context.WithTimeout(s.ctx, s.client.Patience)
	defer cancel()
	s.notified.Store(true)
	_ = s.link.send(ctx, m, nil, nil)
}
