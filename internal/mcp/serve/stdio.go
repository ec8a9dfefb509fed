package serve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/spool"
)

// drain is how long requests in flight have to finish at the end.
const drain = 5 * time.Second

// maxUnsent is how many bytes may wait for a client that is slow to read. Past it, whatever
// has more to send waits, and so in the end does the reading of requests.
const maxUnsent = 4 << 20

// ServeStdio serves one client until its input ends, its output fails or ctx ends.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	defer s.begin(ctx)()
	c := s.newSession()
	c.sole = true
	output := spool.New(out, maxUnsent)
	defer output.Close()
	send := func(m *wire.Message) { output.Put(m.Line()) }
	ended := make(chan error, 1)
	go func() { // not waited for, since a read can't be interrupted
		requests := newIntake(output)
		err := c.read(in, send, requests)
		c.hangUp()
		defer time.AfterFunc(drain, c.end).Stop()
		requests.running.Wait()
		output.Flush(ctx) // the answers are owed, however slowly they are read
		ended <- err
	}()
	select {
	case err := <-ended:
		return err
	case <-output.Failed():
	case <-ctx.Done():
	}
	return nil
}

func (c *session) read(in io.Reader, send func(*wire.Message), requests *intake) error {
	for lines := wire.NewReader(in); ; {
		line, err := lines.Line()
		switch {
		case errors.Is(err, wire.ErrTooLarge):
			send(wire.Response(nil, nil, wire.Errorf(wire.CodeInvalidRequest, "%v", err)))
			continue
		case errors.Is(err, io.EOF) || c.ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) == 0:
			continue
		}
		switch m, bad := wire.Parse(line); {
		case bad != nil:
			send(wire.Response(m.ID, nil, bad))
		case !m.IsRequest():
			c.receive(m)
		case m.Method == "initialize" || m.Method == "logging/setLevel": // what follows depends on it
			c.accept(c.ctx, m, send, nil)()
		case requests.admit(len(line)):
			requests.start(len(line), c.accept(c.ctx, m, send, nil))
		default:
			send(wire.Response(m.ID, nil, wire.Errorf(wire.CodeInvalidRequest,
				"the limit of %d requests, or %d MiB of them, are in flight, and none has ended for %v",
				maxRunning, maxRequestBytes>>20, stall)))
		}
	}
}

// An intake bounds the requests that have been read and whose answers have not been queued.
type intake struct {
	output  *spool.Spool
	running sync.WaitGroup
	ended   chan struct{} // has a value if a request has ended since admit last looked
	stalled bool          // only for the goroutine that reads

	mu           sync.Mutex
	count, bytes int
}

const (
	maxRequestBytes = 64 << 20
	// stall is how long reading pauses while no request ends. They may all be waiting for an
	// answer or a cancellation that is still unread, so after that, further ones are refused.
	stall = 5 * time.Second
)

func newIntake(output *spool.Spool) *intake {
	return &intake{output: output, ended: make(chan struct{}, 1)}
}

func (in *intake) hasRoom(size int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.count < maxRunning && in.bytes+size <= maxRequestBytes
}

// admit waits for room for a request, and reports whether there is any.
func (in *intake) admit(size int) bool {
	in.output.AwaitRoom()
	for !in.hasRoom(size) {
		if in.stalled {
			return false
		}
		select {
		case <-in.ended:
		case <-time.After(stall):
			// Requests that wait for the client to read are not waiting for its input.
			in.stalled = !in.output.AwaitRoom()
		}
	}
	in.stalled = false
	return true
}

func (in *intake) start(size int, run func()) {
	in.add(1, size)
	in.running.Go(func() {
		run()
		in.add(-1, -size)
		select {
		case in.ended <- struct{}{}:
		default:
		}
	})
}

func (in *intake) add(count, bytes int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.count += count
	in.bytes += bytes
}
