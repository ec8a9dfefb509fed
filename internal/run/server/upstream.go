package server

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/toolgrade/toolgrade/internal/mcp/client"
)

// Upstream returns the server as a proxy sees it.
func (s *Server) Upstream() client.Upstream { return upstream{s} }

// An upstream serves prompts and resources, and the guard treats each such request as a listing.
type upstream struct{ s *Server }

func (u upstream) Name() string { return u.s.Entry.Name }

func (u upstream) Relayable(ctx context.Context) bool {
	if u.Withdrawn() {
		return false
	}
	if u.s.ordinary.client.Running() != nil || u.s.Entry.URL != "" {
		return u.s.Admitted() == nil
	}
	_, err := u.s.ordinary.guard(ctx, need{purpose: toList})
	return err == nil || errors.Is(err, errSourceEdited)
}

func (u upstream) Withdrawn() bool { return u.s.withdrawn() }

func (u upstream) Session(ctx context.Context) (*client.Session, error) {
	return u.s.relaySession(ctx, u.s.ordinary, toList)
}

func (u upstream) AllowedSession(ctx context.Context) (*client.Session, error) {
	return u.s.relaySession(ctx, u.s.ordinary, toAnswer)
}

func (u upstream) ConfinedSession(ctx context.Context) (*client.Session, error) {
	return u.s.browserSession(ctx)
}

func (u upstream) Linked(ctx context.Context, uri string) json.RawMessage {
	return u.s.linked(ctx, uri)
}

func (u upstream) Remote() bool { return u.s.Entry.URL != "" }

func (u upstream) Running() *client.Session {
	session := u.s.ordinary.client.Running()
	if session == nil && u.s.lookout.standsIn.Load() {
		return u.s.browser.client.Running()
	}
	return session
}

func (u upstream) StartAhead(ctx context.Context) {
	if view, err := u.s.host.Ledger.View(); err == nil { // Session reports a failure
		u.s.standIn(ctx, view, false)
	}
}

func (u upstream) Greeting() *client.Greeting {
	if session := u.Running(); session != nil {
		return &client.Greeting{Capabilities: session.Capabilities, Instructions: session.Instructions}
	}
	return u.s.first.savedGreeting()
}

func (u upstream) Sessions() (live []*client.Session) {
	for _, in := range []*instance{u.s.ordinary, u.s.reader, u.s.browser} {
		if session := in.client.Running(); session != nil {
			live = append(live, session)
		}
	}
	return live
}
