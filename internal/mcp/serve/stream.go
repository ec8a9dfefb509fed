package serve

import (
	"context"
	"net/http"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// An outbox lets other goroutines send to an HTTP response without waiting for a slow
// client. One that falls too far behind loses its stream.
type outbox struct {
	queue chan *wire.Message
	ctx   context.Context
	close context.CancelFunc
}

func newOutbox(ctx context.Context) *outbox {
	o := &outbox{queue: make(chan *wire.Message, 256)}
	o.ctx, o.close = context.WithCancel(ctx)
	return o
}

func (o *outbox) send(m *wire.Message) {
	select {
	case o.queue <- m:
		return
	default:
	}
	select {
	case o.queue <- m:
	case <-o.ctx.Done():
	case <-time.After(time.Second):
		o.close()
	}
}

// stream writes first and what follows as server-sent events, up to a response or a nil.
func (o *outbox) stream(w http.ResponseWriter, first *wire.Message) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // a net/http server supports it
	for m := first; ; {
		event := []byte(":\n\n") // keeps the connection in use
		if m != nil {
			event = append(append([]byte("event: message\ndata: "), m.Line()...), '\n')
		}
		_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
		if _, err := w.Write(event); err != nil || control.Flush() != nil {
			return
		}
		if m != nil && m.Method == "" { // the response is the last message
			return
		}
		select {
		case m = <-o.queue:
			if m == nil {
				return
			}
		case <-time.After(30 * time.Second):
			m = nil
		case <-o.ctx.Done():
			return
		}
	}
}

// answer runs a request. The response is plain JSON, unless something precedes it or it takes a while.
func (e *endpoint) answer(w http.ResponseWriter, r *http.Request, c *session, m *wire.Message, modern bool) {
	o := newOutbox(r.Context())
	defer o.close()
	run := c.accept(c.ctx, m, o.send, o.ctx.Done())
	e.work.Go(func() {
		run()
		o.send(nil)
	})
	select {
	case first := <-o.queue:
		if first == nil {
			o.close()
		} else if first.Method == "" {
			respond(w, status(first.Error, modern), first)
			return
		}
		o.stream(w, first)
	case <-time.After(10 * time.Second):
		o.stream(w, nil)
	case <-o.ctx.Done():
	}
}

func status(err *wire.Error, modern bool) int {
	switch {
	case err == nil || !modern:
	case err.Code == wire.CodeNoMethod:
		return http.StatusNotFound
	case err.Code == wire.CodeVersion || err.Code == wire.CodeCapability || err.Code == wire.CodeHeader:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// listenOn serves a session's stream for what belongs to no request. It replaces an earlier one.
func (e *endpoint) listenOn(w http.ResponseWriter, r *http.Request, v *visit) {
	o := newOutbox(r.Context())
	defer o.close()
	defer context.AfterFunc(v.ctx, o.close)()
	defer context.AfterFunc(e.closing, o.close)()
	e.mu.Lock()
	if v.stream != nil {
		v.stream()
	}
	v.stream = o.close
	e.mu.Unlock()
	defer e.listen(&listener{session: v.session, send: o.send, uris: v.uris})()
	o.stream(w, nil)
}
