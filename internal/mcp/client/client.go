// Package client keeps a connection to one MCP server, over stdio, streamable HTTP or
// the older HTTP+SSE, in either generation of the protocol. Definitions and results pass
// through as the bytes that arrived.
//
// The official SDK's transports do not cope with rough servers, so these are our own. Over stdio,
// its first line that is not JSON-RPC ends the connection, and many servers print one. Over HTTP,
// it drives the older revisions by a private hook of its own session, whose types drop unknown
// members; and a reader can't tell on which request's stream a message came, which is what keeps
// one client's question from another.
package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
)

// A Config says how to speak with a server.
type Config struct {
	Name string
	// Endpoint is nil for a server that is a process.
	Endpoint func() (url string, header http.Header, err error)

	LoginFile string              // where a remote server's OAuth login is kept, if it has one
	Patience  time.Duration       // for the handshake, and for a listing
	Redact    func(string) string // applied to all that a server says in an error or a log
	Relay     Relay               // nil if no one relays for the server
	Logger    *slog.Logger
	StandIn   *Client // nil, or the client whose subscriptions a new session takes over
}

// A Launcher starts a server's process. A client has none of its own: whoever wants a
// session brings one, so no process starts but for that caller's purpose.
type Launcher func(context.Context) (*proc.Process, error)

// ErrNotAllowed is for a [Launcher] to mark a start that it refuses. That is no failure
// of the server, and it does not bind another caller, whose purpose may differ.
var ErrNotAllowed = errors.New("the start is not allowed")

// A Client starts its server when it is needed, and again after it has ended. It is
// safe for concurrent use.
type Client struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	work    sync.WaitGroup
	current atomic.Pointer[Session]
	known   atomic.Pointer[Listing]
	legacy  atomic.Bool // the server is known to need initialize

	limitedUntil atomic.Pointer[time.Time] // by a remote server's Retry-After

	mu       sync.Mutex
	starting *start
	failures int
	failure  error
	retryAt  time.Time
	loginAt  time.Time       // when the login had been written, as of the last failure
	followed map[string]bool // the resources to which each session subscribes
}

// A start is one try at a session, which every caller that needs it waits for.
type start struct {
	cancel  context.CancelFunc
	done    chan struct{}
	session *Session
	err     error
}

// ErrNotSent means that a session had ended before it took a request, which is
// therefore safe to make again.
var ErrNotSent = errors.New("the session has ended")

// New returns a client. It starts nothing.
func New(config Config) *Client {
	c := &Client{Config: config, followed: map[string]bool{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Running returns the live session, or nil.
func (c *Client) Running() *Session {
	if s := c.current.Load(); s != nil && s.ctx.Err() == nil && !s.forgotten.Load() {
		return s
	}
	return nil
}

// Known returns the last listing of any session, or nil.
func (c *Client) Known() *Listing { return c.known.Load() }

// Session returns the live session, starting one if need be. After failures it waits
// out a short back-off, and reports the last failure during a long one. A remote
// server needs no launcher.
func (c *Client) Session(ctx context.Context, launch Launcher) (*Session, error) {
	for {
		if s := c.Running(); s != nil {
			return s, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		st, joined, err := c.begin(launch)
		if err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-st.done:
		}
		stopped := errors.Is(st.err, context.Canceled)
		refusedToAnother := joined && errors.Is(st.err, ErrNotAllowed)
		if !stopped && !refusedToAnother {
			return st.session, st.err
		}
	}
}

// begin returns a new start, or joins the one that is under way.
func (c *Client) begin(launch Launcher) (st *start, joined bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait := time.Until(c.retryAt)
	if wait > 0 && !c.loginTime().Equal(c.loginAt) { // a person has just logged in, which may be all that it lacked
		wait = 0
	}
	switch {
	case c.ctx.Err() != nil:
		return nil, false, hint.Mark(fmt.Errorf("the server %s is closed", c.Name), running.ErrClosed)
	case c.starting != nil:
		return c.starting, true, nil
	case wait > time.Second:
		return nil, false, c.failure
	}
	ctx, cancel := context.WithCancel(c.ctx)
	st = &start{cancel: cancel, done: make(chan struct{})}
	c.starting = st
	c.work.Go(func() {
		defer close(st.done)
		defer cancel()
		st.session = c.Running()
		if st.session == nil && sleep(ctx, wait) {
			st.session, st.err = c.connect(ctx, launch)
		}
		if st.err != nil && ctx.Err() == nil && !errors.Is(st.err, ErrNotAllowed) {
			c.failed(st.err, 2)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.starting = nil
		if st.session != nil {
			c.current.Store(st.session)
		} else if ctx.Err() != nil {
			st.err = context.Canceled
		}
	})
	return st, false, nil
}

const maxBackOff = 30 * time.Second

// failed lengthens the back-off by some doublings. One crash costs no wait.
func (c *Client) failed(err error, doublings int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.retryAt) > maxBackOff {
		c.failures = 0
	}
	c.failures = min(c.failures+doublings, 16)
	c.loginAt = c.loginTime()
	c.failure = err
	wait := 50 * time.Millisecond * (1<<(c.failures-1) - 1)
	c.retryAt = time.Now().Add(min(wait, maxBackOff))
	if errors.Is(err, ErrSilent) { // so that each listing does not wait for it again
		c.retryAt = time.Now().Add(maxBackOff)
	}
}

func (c *Client) loginTime() time.Time {
	info, err := os.Stat(c.LoginFile)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Stop ends the session and any start that is under way, and reports whether there was
// one. The next session begins after Stop has returned, so it sees all earlier writes.
func (c *Client) Stop() bool {
	c.mu.Lock()
	st := c.starting
	c.mu.Unlock()
	if st != nil {
		st.cancel()
		<-st.done
	}
	s := c.Running()
	if s != nil {
		s.Kill()
	}
	return st != nil || s != nil
}

// Close ends the server for good, after it has had time to finish by itself.
func (c *Client) Close() {
	c.mu.Lock()
	st := c.starting
	c.mu.Unlock()
	if s := c.Running(); s != nil && st == nil {
		s.Close()
	}
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.work.Wait()
}

// spawn runs f in a goroutine that Close waits for, unless the client is closed.
func (c *Client) spawn(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.work.Go(f)
	}
}
