package client

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// subscribe keeps a Modern subscription open while life lasts. It returns once the server
// has acknowledged it, or has had time to.
func (s *Session) subscribe(ctx, life context.Context, notifications json.RawMessage) {
	acked := make(chan struct{}, 1)
	s.client.spawn(func() {
		for pause := time.Second; life.Err() == nil; pause = min(2*pause, maxBackOff) {
			opened := time.Now()
			params := rawjson.Object{}.With("notifications", notifications)
			_, _ = s.exchange(life, "subscriptions/listen", params, options{acked: acked})
			if time.Since(opened) > pause {
				pause = time.Second
			}
			// A notice may be missed from now until it is open again.
			s.tools.stale.Store(true)
			sleep(life, pause)
			s.tools.stale.Store(true)
		}
	})
	select {
	case <-acked:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}

// follow begins or ends a subscription to a resource, for this session and the later ones.
func (s *Session) follow(ctx context.Context, uri string, on bool) (err error) {
	switch params := (rawjson.Object{{Key: "uri", Value: rawjson.Quote(uri)}}); {
	case s.Modern():
		s.followModern(ctx, uri, on)
	case on:
		_, _, err = s.complete(ctx, "resources/subscribe", params, options{})
	default:
		_, _, err = s.complete(ctx, "resources/unsubscribe", params, options{})
	}
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if !on {
		delete(c.followed, uri)
	} else if err == nil {
		c.followed[uri] = true
	}
	return err
}

func (s *Session) followModern(ctx context.Context, uri string, on bool) {
	life, cancel := context.WithCancel(s.ctx)
	s.mu.Lock()
	if stop := s.listening[uri]; stop != nil {
		stop()
	}
	s.listening[uri] = cancel
	if !on {
		cancel()
		delete(s.listening, uri)
	}
	s.mu.Unlock()
	if on {
		s.subscribe(ctx, life, rawjson.One("resourceSubscriptions", rawjson.QuoteAll([]string{uri})))
	}
}

// handOver returns a client's subscriptions, which its later sessions then do not have. c may be nil.
func (c *Client) handOver() map[string]bool {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	followed := c.followed
	c.followed = map[string]bool{}
	return followed
}

// followAgain gives a new session the subscriptions of the last, which its clients still count on.
func (s *Session) followAgain(ctx context.Context) {
	c := s.client
	inherited := c.StandIn.handOver()
	c.mu.Lock()
	maps.Copy(c.followed, inherited)
	uris := slices.Collect(maps.Keys(c.followed))
	c.mu.Unlock()
	for _, uri := range uris {
		if err := s.follow(ctx, uri, true); err != nil {
			c.Logger.Warn("a subscription did not outlast a restart", "server", c.Name, "uri", uri, "error", err)
		}
	}
}
