package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// drain receives a stream's messages until it ends, or until p, if there is one, has its answer.
func (r *remote) drain(events *wire.Events, p *pending) error {
	for p == nil || !p.settled() {
		event, err := events.Next()
		if err != nil {
			return err
		}
		if event.Name == "message" {
			r.receive(event.Data, p)
		}
	}
	return nil
}

// follow reads a request's stream up to its answer. The older revisions let a server cut
// the stream short, for the client to resume.
func (r *remote) follow(ctx context.Context, body io.ReadCloser, p *pending) error {
	var events wire.Events
	skipped := r.skipped.Load()
	for {
		events.Resume(body)
		err := r.drain(&events, p)
		body.Close()
		switch last := r.skipped.Load(); {
		case p.settled():
			return nil
		case last != skipped:
			return r.malformed(fmt.Sprintf("its stream ended with %q, and no result", *last))
		case events.LastID == "" || r.Modern() || errors.Is(err, wire.ErrTooLarge):
			return r.lost(fmt.Errorf("its stream ended with no result: %w", err))
		}
		body, err = r.resume(ctx, &events)
		if err != nil {
			return r.lost(fmt.Errorf("its stream ended with no result, and could not be resumed: %s", err.Error()))
		}
	}
}

const maxResumes = 3

// resume connects again after the wait that the server has asked for.
func (r *remote) resume(ctx context.Context, events *wire.Events) (body io.ReadCloser, err error) {
	wait := max(events.Retry, 100*time.Millisecond)
	for range maxResumes {
		if !sleep(ctx, wait) {
			return nil, ctx.Err()
		}
		body, err = r.get(ctx, events.LastID)
		refused, ok := errors.AsType[*noStream](err)
		if !ok || !refused.passes() {
			break
		}
		wait = max(2*wait, refused.wait)
	}
	return body, err
}

// A noStream is a response to GET that is not a stream.
type noStream struct {
	status int
	wait   time.Duration // from Retry-After
}

func (e *noStream) Error() string { return fmt.Sprintf("it answered with HTTP status %d", e.status) }

// passes reports whether asking again may help.
func (e *noStream) passes() bool {
	if e.status >= http.StatusInternalServerError {
		return e.status != http.StatusNotImplemented
	}
	// A conflict is with our last stream, whose end the server has yet to notice.
	switch e.status {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return false
}

func (r *remote) get(ctx context.Context, lastID string) (io.ReadCloser, error) {
	req := request{method: http.MethodGet}
	if lastID != "" {
		req.header = http.Header{"Last-Event-Id": {lastID}}
	}
	resp, err := r.do(ctx, req)
	if err != nil {
		return nil, err
	}
	if !isStream(resp) {
		resp.Body.Close()
		return nil, &noStream{resp.StatusCode, retryAfter(resp, 0)}
	}
	return resp.Body, nil
}

// listen opens the stream on which a server speaks unasked. It returns once the first try has had time.
func (r *remote) listen(ctx context.Context) {
	if r.inbox.Load() != nil {
		return // it is open
	}
	tried := make(chan struct{})
	r.client.spawn(func() { r.keepListening(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-ctx.Done():
	case <-time.After(grace):
	}
}

// keepListening connects again whenever the stream ends, until the server says that it has none.
func (r *remote) keepListening(tried func()) {
	const firstPause = 250 * time.Millisecond
	var events wire.Events
	wasOpen := false
	for pause, first := firstPause, true; ; pause, first = min(2*pause, maxBackOff), false {
		body, err := r.get(r.ctx, events.LastID)
		tried()
		refused, _ := errors.AsType[*noStream](err)
		var asked time.Duration
		switch opened := time.Now(); {
		case err == nil:
			if !first && events.LastID == "" {
				r.toolsChanged() // a notice may have been missed, and will not be replayed
			}
			events.Resume(body)
			_ = r.drain(&events, nil) // whatever ends it, it is opened again
			body.Close()
			wasOpen = true
			r.tools.stale.Store(true)
			if time.Since(opened) > time.Second {
				pause = firstPause
			}
		case refused == nil:
		case refused.passes():
			asked = refused.wait
		case wasOpen && r.id.Load() != nil && refused.status != http.StatusMethodNotAllowed:
			r.forget()
			return
		default:
			return
		}
		if !sleep(r.ctx, max(pause, asked, events.Retry)) {
			return
		}
	}
}
