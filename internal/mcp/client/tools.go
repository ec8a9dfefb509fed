package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// A Listing is a server's tools. A client returns one pointer for as long as they are the same.
type Listing struct {
	Tools    []contract.ToolContract
	Problems []contract.Problem
	Tasks    []contract.ToolContract // left out of Tools, since they run only as tasks

	sum    [sha256.Size]byte
	byName map[string]contract.ToolContract
}

// Find returns the tool with a full name.
func (l *Listing) Find(name string) (contract.ToolContract, bool) {
	c, ok := l.byName[name]
	return c, ok
}

// A toolList is what a session knows of its server's tools.
type toolList struct {
	turn    chan struct{} // held while listing
	current atomic.Pointer[dated]
	stale   atomic.Bool
	watched atomic.Bool  // a listing is due for the relay
	echoes  atomic.Int32 // notices in a row that changed nothing
}

// A dated is a listing with the times at which it stops being good. Zero is never.
type dated struct {
	*Listing
	expires time.Time // for a call, or for a client that asks
	lapses  time.Time // for one who only watches, and must not make the server's ttlMs a rate of polling
	repeats int       // listings in a row that were the same
}

// Listed returns the session's tools, or nil if they must be listed first.
func (s *Session) Listed() *Listing {
	d := s.tools.current.Load()
	if d == nil || s.tools.stale.Load() {
		return nil
	}
	if !d.lapses.IsZero() && time.Now().After(d.lapses) {
		return nil
	}
	return d.Listing
}

// Expire has the tools listed again when they are next wanted, if their time to live ran out more than slack ago.
func (s *Session) Expire(slack time.Duration) {
	if d := s.tools.current.Load(); d != nil && !d.expires.IsZero() && time.Since(d.expires) >= slack {
		s.tools.stale.Store(true)
	}
}

// Tools returns the session's tools, and lists them again after any notice of a change.
func (s *Session) Tools(ctx context.Context) (*Listing, error) {
	t := &s.tools
	if l := s.Listed(); l != nil {
		return l, nil
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l := s.Listed(); l != nil {
		return l, nil
	}
	last := t.current.Swap(nil)
	t.stale.Store(false)
	found, err := s.list(WithRequest(ctx, noRequest), "tools/list", "tools")
	// Some servers have tools and do not declare it, so only an error counts as "none".
	if e, ok := errors.AsType[*wire.Error](err); err != nil && (!ok || e.Code != wire.CodeNoMethod) {
		return nil, listError(s.client.Name, err)
	}
	before := s.client.Known()
	l, err := s.decode(found.items, before)
	if err != nil {
		return nil, listError(s.client.Name, err)
	}
	t.current.Store(s.date(l, found.ttl, last))
	s.client.known.Store(l)
	if before != l {
		t.echoes.Store(0)
	}
	if before != nil && before != l && s.client.Relay != nil {
		s.client.Relay.Notify(s.client.Name, &wire.Message{Method: "notifications/tools/list_changed"})
	}
	return l, nil
}

// decode returns before if the definitions are the same.
func (s *Session) decode(definitions [][]byte, before *Listing) (*Listing, error) {
	data := rawjson.One("tools", rawjson.Array(definitions))
	sum := sha256.Sum256(data)
	if before != nil && before.sum == sum {
		return before, nil
	}
	tools, problems, err := mcpingest.Decode(s.client.Name, data)
	l := &Listing{Problems: problems, sum: sum, byName: map[string]contract.ToolContract{}}
	for _, c := range tools {
		if needsTask(c) {
			l.Tasks = append(l.Tasks, c)
			continue
		}
		var fault error
		if s.mirrors() {
			_, fault = wire.Params(c.Spec().Input)
		}
		if fault != nil {
			l.Problems = append(l.Problems, contract.Problem{
				Severity: contract.SeverityError, Tool: c.Name(),
				Message: fmt.Sprintf("the tool %q is left out: %v", text.Clip(c.Name(), 200), fault),
			})
			continue
		}
		l.Tools = append(l.Tools, c)
		l.byName[c.Name()] = c
	}
	return l, err
}

// needsTask reports whether a tool's server refuses a plain call of it, which is the only kind that a client makes.
func needsTask(c contract.ToolContract) bool {
	return rawjson.Unquote(rawjson.Field(c.Spec().Extra, "execution", "taskSupport")) == "required"
}

const (
	remoteTTL  = time.Minute      // for a remote server that gives none: it can be replaced with no notice
	firstLapse = 15 * time.Second // after the expiry, doubling while nothing changes
)

// date says how long a listing is good. A ttlMs of 0 beside listChanged is what SDKs send
// by default, and such a server is taken at its word that it gives notice.
func (s *Session) date(l *Listing, ttl time.Duration, last *dated) *dated {
	d := &dated{Listing: l}
	if ttl == 0 && rawjson.IsTrue(rawjson.Field(s.Capabilities, "tools", "listChanged")) {
		ttl = noTTL
	}
	if ttl == noTTL && s.process != nil {
		return d
	} else if ttl == noTTL {
		ttl = remoteTTL
	}
	if last != nil && last.Listing == l {
		d.repeats = last.repeats + 1
	}
	lapse := firstLapse << min(d.repeats, 4)
	d.expires = time.Now().Add(ttl)
	d.lapses = d.expires.Add(lapse + rand.N(lapse))
	return d
}

// listError does not pass on ErrLost, since no call was made.
func listError(server string, err error) error {
	if errors.Is(err, ErrNotSent) {
		return err
	}
	listing := fmt.Errorf("listing the tools of %s: %s", server, err.Error())
	return hint.With(listing, hint.Of(err))
}

// toolsChanged has the next call list again. For a relay it also lists soon, once for
// a burst of notices, and ever more rarely for a server whose notices change nothing.
func (s *Session) toolsChanged() {
	t := &s.tools
	t.stale.Store(true)
	if s.client.Relay == nil || !t.watched.CompareAndSwap(false, true) {
		return
	}
	s.client.spawn(func() {
		awake := sleep(s.ctx, min(50*time.Millisecond<<min(t.echoes.Add(1)-1, 10), maxBackOff))
		t.watched.Store(false)
		if awake && s.revision() != "" {
			_, _ = s.Tools(s.ctx) // the next call reports a failure
		}
	})
}
