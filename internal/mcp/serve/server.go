// Package serve offers a dispatcher's tools as one MCP server, over stdio or
// streamable HTTP, in both generations of the protocol. It relays the prompts,
// resources and questions of the servers behind it as the bytes that arrived.
//
// It serves neither tasks nor JSON-RPC batches, and of a client's extensions it tells servers only of MCP Apps.
// Instructions are sent once, so those of a server that is slow to start are left out.
//
// HTTP clients share each server. A question of the older revisions does not say which call it is for, so if several
// clients have a call in flight, it is refused rather than shown to the wrong one. In the Modern revision a question
// ends its request, and over HTTP nothing then shows that the client has left: its call, which may hold the barrier,
// ends after ten minutes.
package serve

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A Hook knows what the client's own hook has seen of a call: its mode, and whether it prompted.
type Hook interface {
	// View returns the view in which to make the call, or refuses it. offered is the name that the client used.
	View(
		ctx context.Context, d *dispatch.Dispatcher, call dispatch.Call, offered string, meta rawjson.Object,
	) (*dispatch.Dispatcher, error)
}

// A Server serves once. Make it the relay of a workspace's servers, then set its fields.
type Server struct {
	Dispatcher *dispatch.Dispatcher
	Upstreams  client.Upstreams
	Hook       Hook // nil for a client that has none
	// HintsSkipPrompts is for a client that runs a tool unasked on the word of its hints.
	// Only a fact is then given one that relaxes it.
	HintsSkipPrompts bool
	// MayHint, if it is set, is asked at each listing for such a client. While it is false, no reader has hints.
	MayHint func() bool
	Hosts   []string // the names by which a proxy in front may address the HTTP endpoint

	only         string // the one server that is wrapped, if there is one
	logger       *slog.Logger
	ctx          context.Context
	work         sync.WaitGroup
	capabilities atomic.Pointer[[]byte] // those that servers are told of
	watching     sync.Once
	poke         chan struct{}
	sessionless  *dispatch.Dispatcher // the one session of all HTTP requests that have none
	lastRequest  atomic.Uint64

	mu        sync.Mutex
	callers   map[client.RequestID]*client.Caller
	listeners map[*listener]bool
	suspended map[string]*errand
	listed    []contract.ToolContract // nil until a client has asked
	owners    map[item]owner
	losses    map[contract.Problem]bool // those of the last listing: true if clients may hear of it
}

// New returns a server. With a name it wraps that one server, under its tools' own names.
func New(only string, logger *slog.Logger) *Server {
	s := &Server{
		only: only, logger: logger, poke: make(chan struct{}, 1), callers: map[client.RequestID]*client.Caller{},
		listeners: map[*listener]bool{}, suspended: map[string]*errand{}, owners: map[item]owner{},
	}
	s.declare(json.RawMessage(`{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}}}`))
	return s
}

// Capabilities implements [client.Relay].
func (s *Server) Capabilities() json.RawMessage { return *s.capabilities.Load() }

// Caller implements [client.Relay].
func (s *Server) Caller(id client.RequestID) *client.Caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.callers[id]
}

// onBehalf returns a context in which a server's progress and questions reach caller, until done.
func (s *Server) onBehalf(ctx context.Context, caller *client.Caller) (_ context.Context, done func()) {
	id := client.RequestID(s.lastRequest.Add(1))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers[id] = caller
	return client.WithRequest(ctx, id), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.callers, id)
	}
}

// sessions returns the live sessions of every server.
func (s *Server) sessions() (all []*client.Session) {
	for _, upstream := range s.Upstreams.Upstreams() {
		all = append(all, upstream.Sessions()...)
	}
	return all
}

// declare sets the capabilities that servers are told of. The roots can always change, as
// a server sees it: they may be known only after it has first asked.
func (s *Server) declare(capabilities json.RawMessage) {
	declared, _ := rawjson.Members(capabilities)
	if declared.Get("roots") != nil {
		declared.Set("roots", []byte(`{"listChanged":true}`))
	}
	data := declared.JSON()
	s.capabilities.Store(&data)
}

// relayable returns those of a client's capabilities that a server can use through this proxy.
// An extension, such as tasks, may need methods that are not served; that of apps needs none.
func relayable(capabilities json.RawMessage) json.RawMessage {
	const apps = "io.modelcontextprotocol/ui"
	all, _ := rawjson.Members(capabilities)
	kept := make(rawjson.Object, 0, 5)
	for _, name := range []string{"roots", "sampling", "elicitation", "experimental"} {
		kept.Set(name, all.Get(name))
	}
	if settings := all.Child("extensions").Get(apps); settings != nil {
		kept.Set("extensions", rawjson.One(apps, settings))
	}
	return kept.JSON()
}

// begin returns the function that ends all work and waits for it.
func (s *Server) begin(ctx context.Context) (end func()) {
	s.sessionless = s.newRun()
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	return func() {
		cancel()
		s.work.Wait()
	}
}

// A listener hears what belongs to no request: an older session, or a Modern subscription.
type listener struct {
	session      *session
	send         func(*wire.Message)
	subscription json.RawMessage // its id, if it is one
	wanted       rawjson.Object  // the lists that the subscription asks about
	uris         map[string]bool // guarded by Server.mu
}

func (s *Server) listen(l *listener) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[l] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, l)
	}
}

// exchange returns the way to speak to an older session outside any request.
func (l *listener) exchange() *exchange {
	return &exchange{session: l.session, peer: l.session.state(), send: l.send}
}

func (l *listener) wants(method string, params rawjson.Object) bool {
	switch method {
	case "notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed":
		return l.subscription == nil || rawjson.IsTrue(l.wanted.Get(strings.Split(method, "/")[1]+"ListChanged"))
	case "notifications/resources/updated":
		for uri := range l.uris {
			if beneath(params.TextOf("uri"), uri) {
				return true
			}
		}
		return false
	case "notifications/message":
		return l.subscription == nil && loud(params.TextOf("level"), l.session.state().level)
	case "notifications/elicitation/complete":
		return l.subscription == nil && l.session.visited(params.TextOf("elicitationId"))
	}
	return false
}

func beneath(uri, root string) bool {
	return uri == root || strings.HasPrefix(uri, strings.TrimSuffix(root, "/")+"/")
}

func (s *Server) broadcast(method string, params rawjson.Object) {
	s.mu.Lock()
	var audience []*listener
	for l := range s.listeners {
		if l.wants(method, params) {
			audience = append(audience, l)
		}
	}
	s.mu.Unlock()
	meta, _ := rawjson.Members(params.Get("_meta"))
	for _, l := range audience {
		own := orNothing(meta.With(wire.MetaSubscription, l.subscription))
		l.send(&wire.Message{Method: method, Params: params.With("_meta", own).JSON()})
	}
}

// orNothing leaves out an empty object.
func orNothing(o rawjson.Object) json.RawMessage {
	if data := o.JSON(); len(data) > len("{}") {
		return data
	}
	return nil
}

// Notify implements [client.Relay].
func (s *Server) Notify(server string, m *wire.Message) {
	if m.Method == "notifications/tools/list_changed" {
		select {
		case s.poke <- struct{}{}:
		default:
		}
		return
	}
	// Behind the fence there are no prompts or resources, so only a log is passed on.
	if s.Dispatcher.Fenced() && m.Method != "notifications/message" {
		return
	}
	params, err := rawjson.Members(m.Params)
	if err != nil {
		return
	}
	if m.Method == "notifications/resources/updated" && !s.mayTellOfResources(server) {
		return
	}
	s.broadcast(m.Method, params)
}

// mayTellOfResources ends the subscriptions to a server in which trust has ended.
func (s *Server) mayTellOfResources(server string) bool {
	// This runs where the server's messages are read, so it must not wait for one.
	return slices.ContainsFunc(s.Upstreams.Upstreams(), func(u client.Upstream) bool {
		return u.Name() == server && !u.Withdrawn()
	})
}

// Idle returns the client that answers a server outside any request, if there is just one.
func (s *Server) Idle() *client.Caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	var only *listener
	for l := range s.listeners {
		if l.subscription == nil && only != nil {
			return nil
		} else if l.subscription == nil {
			only = l
		}
	}
	if only == nil {
		return nil
	}
	return only.exchange().caller()
}

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func loud(level, least string) bool {
	return slices.Index(levels, level) >= slices.Index(levels, least)
}
