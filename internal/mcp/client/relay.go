package client

import (
	"context"
	"encoding/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A Relay is a proxy in front of a workspace's servers, as those servers see it. It
// speaks for the proxy's own clients.
type Relay interface {
	// Capabilities returns what to declare to a server, as its client.
	Capabilities() json.RawMessage
	// Notify passes on a notification that belongs to no request.
	Notify(server string, m *wire.Message)
	// Caller returns who made a request that is in flight, or nil.
	Caller(id RequestID) *Caller
	// Idle returns who answers a server outside any request, or nil.
	Idle() *Caller
}

// An Upstream is one of a workspace's servers, as a proxy sees it. Tools are not
// reached this way, but only through a dispatcher.
type Upstream interface {
	Name() string
	// Relayable reports whether its prompts and resources may be reached: Session may start it
	// as it now is, and it is not revoked, expired or changed.
	Relayable(ctx context.Context) bool
	// Withdrawn reports whether it is revoked, expired or changed, by what is known without asking it.
	Withdrawn() bool
	// Session returns the session that has its prompts and resources. Like any other,
	// that session starts only if the server's guard allows it.
	Session(ctx context.Context) (*Session, error)
	// AllowedSession is Session for a request that the gate or a person has allowed, for
	// which a confined process never stands in.
	AllowedSession(ctx context.Context) (*Session, error)
	// ConfinedSession is Session with a second process, which can do no more than a trusted read.
	ConfinedSession(ctx context.Context) (*Session, error)
	// Linked returns the result of resources/read for a link that a confined read has given, from the
	// process that gave it. It returns nil if another process is to be asked.
	Linked(ctx context.Context, uri string) json.RawMessage
	// Remote reports whether it has no process on this machine.
	Remote() bool
	// Running returns the session that Session would, if it is live, and else nil.
	Running() *Session
	// StartAhead begins that session without waiting for it, if it is known what its code said last time.
	StartAhead(ctx context.Context)
	// Greeting returns what that session said of itself or, while it first starts, what the
	// same code said last time. It starts nothing, and returns nil if it has neither.
	Greeting() *Greeting
	// Sessions returns every live session that a client's settings should reach.
	Sessions() []*Session
}

// A Greeting is what a server says of itself in the handshake.
type Greeting struct{ Capabilities, Instructions json.RawMessage }

// Upstreams are the servers behind a proxy, which change with the config.
type Upstreams interface {
	Upstreams() []Upstream
	// Losses returns what kept tools out of the last listing. It is for the proxy to report them.
	// One that names a Tool is about a tool that is withheld or left out.
	Losses() []contract.Problem
}

// A Caller is the client on whose behalf a request is made.
type Caller struct {
	Capabilities json.RawMessage // those that can be relayed
	Party        string          // equal for the requests of one client
	Meta         rawjson.Object  // the request's _meta, to pass on
	LogLevel     string
	Notify       func(method string, params json.RawMessage)
	Ask          func(ctx context.Context, server, method string, params json.RawMessage) (json.RawMessage, error)
}

// A RequestID names a request that a [Relay] is serving. It is all that a context
// carries from the relay, through a dispatcher, to a session.
type RequestID uint64

// noRequest marks what a session does for itself, such as listing its tools.
const noRequest RequestID = 0

type requestKey struct{}

// WithRequest returns a context whose requests to servers are made for id.
func WithRequest(ctx context.Context, id RequestID) context.Context {
	return context.WithValue(ctx, requestKey{}, id)
}

// caller returns the client for which ctx asks, or nil.
func (c *Client) caller(ctx context.Context) *Caller {
	id, _ := ctx.Value(requestKey{}).(RequestID)
	if id == noRequest || c.Relay == nil {
		return nil
	}
	return c.Relay.Caller(id)
}

// capabilities returns what to declare for a caller, or with nil for whoever may call.
func (c *Client) capabilities(caller *Caller) json.RawMessage {
	if caller != nil {
		return caller.Capabilities
	}
	if c.Relay == nil {
		return json.RawMessage("{}")
	}
	return c.Relay.Capabilities()
}
