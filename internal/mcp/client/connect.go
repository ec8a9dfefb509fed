package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// ErrSilent marks the error of a server that ran, and did not finish the handshake in time.
var ErrSilent = errors.New("it did not answer")

// connect starts a session. A server that exits on server/discover gets a second start.
func (c *Client) connect(ctx context.Context, launch Launcher) (*Session, error) {
	discover := !c.legacy.Load()
	s, err := c.open(ctx, launch, discover)
	if discover && errors.Is(err, contract.ErrLost) && c.Endpoint == nil && ctx.Err() == nil {
		s, err = c.open(ctx, launch, false)
	}
	if err != nil {
		c.legacy.Store(false)
		// Not the error's chain: a server that never started has lost no call.
		next := hint.Of(err)
		if errors.Is(err, contract.ErrLost) {
			err = errors.New(err.Error())
		}
		err = hint.Wrap(err, "check the server, and its entry in the client or in .toolgrade/config.toml")
		return nil, hint.With(err, next)
	}
	c.legacy.Store(!s.Modern())
	return s, nil
}

func (c *Client) open(ctx context.Context, launch Launcher, discover bool) (*Session, error) {
	s := c.newSession()
	var err error
	if c.Endpoint == nil {
		err = s.launch(ctx, launch)
	} else {
		err = s.dial()
	}
	if err != nil {
		s.end(err)
		return nil, fmt.Errorf("the server %s: %w", c.Name, err)
	}
	limited, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	err = s.handshake(limited, discover)
	if s.process != nil {
		s.process.Started() // before any request in which a caller has a say
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		s.stopping.Store(false)
		s.followAgain(limited)
		return s, nil
	}
	err = s.explain(err)
	s.Kill()
	return nil, err
}

// explain words the failure of a handshake.
func (s *Session) explain(err error) error {
	_, refused := errors.AsType[*wire.Error](err)
	switch {
	case s.process == nil && s.ctx.Err() != nil:
		return s.failure(context.Cause(s.ctx))
	case refused:
		return fmt.Errorf("the server %s refused the handshake: %s", s.client.Name, err.Error())
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	}
	err = fmt.Errorf("%w within %v", ErrSilent, s.client.Patience)
	if skipped := s.skipped.Load(); skipped != nil {
		err = fmt.Errorf("%w, and last printed %q", err, *skipped)
	}
	return hint.Wrap(s.failure(err), "check that it is an MCP server, or raise its timeout_ms")
}

// discoverWait is how long server/discover goes unanswered before initialize is sent
// too. A process may be ignoring it, or may only be slow to start. Over HTTP each request
// gets some response, so there silence says nothing of the revision, and the wait is longer.
const discoverWait = time.Second

// handshake learns which generation the server is of, and begins the session in it.
func (s *Session) handshake(ctx context.Context, discover bool) error {
	if !discover {
		return s.initialize(ctx)
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	wait := s.client.Patience / 2
	if s.process != nil {
		wait = min(wait, discoverWait)
	}
	discovered := make(chan json.RawMessage, 1)
	go func() { discovered <- s.discover(asking) }()
	select {
	case found := <-discovered:
		if found != nil {
			return s.beginModern(ctx, found)
		}
		close(discovered)
	case <-time.After(wait):
	}
	err := s.initialize(ctx)
	if _, refused := errors.AsType[*wire.Error](err); refused {
		if found := <-discovered; found != nil {
			return s.beginModern(ctx, found)
		}
	}
	if errors.Is(err, ErrNotSent) {
		err = hint.Mark(err, contract.ErrLost)
	}
	return err
}

// discover returns what a Modern server says of itself, and nil for any other outcome.
func (s *Session) discover(ctx context.Context) json.RawMessage {
	offers := func(list []byte) bool { return slices.Contains(rawjson.Strings(list), wire.Modern) }
	found, err := s.exchange(ctx, "server/discover", nil, options{modern: true})
	refusal, refused := errors.AsType[*wire.Error](err)
	if refused && refusal.Code == wire.CodeVersion && offers(rawjson.Field(refusal.Data, "supported")) {
		// The error says to try again with this revision.
		found, _ = s.exchange(ctx, "server/discover", nil, options{modern: true})
	}
	if !offers(rawjson.Field(found, "supportedVersions")) {
		return nil
	}
	return found
}

func (s *Session) describe(version string, result json.RawMessage) {
	s.Capabilities, s.Instructions = rawjson.Field(result, "capabilities"), rawjson.Field(result, "instructions")
	if rawjson.Kind(s.Instructions) != '"' {
		s.Instructions = nil
	}
	s.version.Store(&version)
}

func (s *Session) initialize(ctx context.Context) error {
	params := rawjson.Object{}.
		With("protocolVersion", rawjson.Quote(wire.Legacy)).
		With("capabilities", s.client.capabilities(nil)).
		With("clientInfo", wire.Self())
	result, err := s.exchange(ctx, "initialize", params, options{})
	if err != nil {
		return err
	}
	version := rawjson.Unquote(rawjson.Field(result, "protocolVersion"))
	if !slices.Contains(wire.Revisions(), version) || version == wire.Modern {
		return fmt.Errorf("the server %s speaks the unknown protocol revision %.40q", s.client.Name, version)
	}
	s.describe(version, result)
	s.Notify("notifications/initialized", nil)
	if remote, ok := s.link.(*remote); ok {
		remote.listen(ctx)
	}
	return nil
}

// beginModern subscribes to the changes that the older revisions send unasked.
func (s *Session) beginModern(ctx context.Context, discovered json.RawMessage) error {
	s.describe(wire.Modern, discovered)
	var wanted rawjson.Object
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if rawjson.IsTrue(rawjson.Field(s.Capabilities, kind, "listChanged")) {
			wanted = wanted.With(kind+"ListChanged", json.RawMessage("true"))
		}
	}
	if wanted != nil {
		s.subscribe(ctx, s.ctx, wanted.JSON())
	}
	return nil
}
