package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A pipe is the link to a child process.
type pipe struct {
	*Session
	turn chan struct{} // held while a line is being written
	torn []byte        // lines that may be one message between them
}

func (s *Session) launch(ctx context.Context, launch Launcher) (err error) {
	s.process, err = launch(ctx)
	if err != nil {
		return err
	}
	p := &pipe{Session: s, turn: make(chan struct{}, 1)}
	s.link = p
	s.client.work.Go(p.read) // from a goroutine that is itself counted
	return nil
}

// read takes the server's output to its end, which is the session's.
func (p *pipe) read() {
	defer p.process.Stdout.Close()
	defer context.AfterFunc(p.ctx, p.process.Kill)()
	lines := wire.NewReader(p.process.Stdout)
	line, err := lines.Line()
	for ; err == nil; line, err = lines.Line() {
		p.take(line)
	}
	// There is no telling whose answer a message past the limit was, so it ends the session.
	if !errors.Is(err, wire.ErrTooLarge) {
		err = p.exit()
	}
	if said := p.redact(p.process.Stderr()); said != "" {
		err = fmt.Errorf("%w, after writing %q", err, gist(said))
	}
	if !p.stopping.Load() && p.ctx.Err() == nil {
		p.client.Logger.Warn("a server ended", "server", p.client.Name, "cause", err)
		p.client.failed(p.failure(err), 1)
	}
	p.end(err)
	p.process.Kill()
	<-p.process.Done()
}

// exit says why the output has ended.
func (p *pipe) exit() error {
	wait := grace
	if p.stopping.Load() {
		wait = 2 * exitTime // it may close its output first, and then save its work
	}
	switch {
	case !p.exitsWithin(wait):
		return errors.New("it closed its output")
	case p.process.Err() != nil:
		return fmt.Errorf("it ended with %w", p.process.Err())
	}
	return errors.New("it exited")
}

func (p *pipe) exitsWithin(d time.Duration) bool {
	select {
	case <-p.process.Done():
		return true
	case <-time.After(d):
		return false
	}
}

// maxTorn bounds what is kept to find the id of a message that spans lines.
const maxTorn = 1 << 20

// take receives one line. It also knows an answer that is indented over several, or has a line end in a string.
func (p *pipe) take(line []byte) {
	trimmed := bytes.TrimSpace(line)
	switch {
	case len(trimmed) == 0:
	case p.receive(trimmed, nil), len(p.torn) > maxTorn:
		p.torn = nil
	case line[0] == '{' && (p.torn == nil || len(trimmed) == 1 || bytes.HasPrefix(line, []byte(`{"`))):
		p.torn = line
	case p.torn != nil:
		p.torn = append(append(p.torn, '\n'), line...)
		mayEnd := line[0] == '}' || bytes.Contains(line, []byte(`"id"`))
		indented := line[0] == ' '
		if !mayEnd || indented {
			return
		}
		if waiting := p.waiting(wire.AnswerID(p.torn)); waiting != nil {
			p.torn = nil
			p.doubt(waiting, "it takes more than one line")
		}
	}
}

// send returns as soon as ctx ends, even if the server does not read.
func (p *pipe) send(ctx context.Context, m *wire.Message, _ http.Header, _ *pending) error {
	line := m.Line()
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return errWithdrawn
	}
	if ctx.Err() != nil {
		<-p.turn
		return errWithdrawn
	}
	n, err := p.write(ctx, line)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		go p.finish(line[n:])
		return ctx.Err()
	}
	<-p.turn
	if err == nil {
		return nil
	}
	select { // the reader may know the cause
	case <-p.ctx.Done():
	case <-time.After(grace):
		p.end(errDeaf)
	}
	<-p.process.Done()
	if n == 0 {
		return hint.Mark(p.failure(context.Cause(p.ctx)), ErrNotSent)
	}
	return p.lost(context.Cause(p.ctx))
}

var errDeaf = errors.New("it does not read its input")

// write is interrupted when ctx ends, on a system whose pipes have deadlines.
func (p *pipe) write(ctx context.Context, data []byte) (int, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = p.process.Stdin.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	n, err := p.process.Stdin.Write(data)
	if !stop() {
		<-interrupted
		_ = p.process.Stdin.SetWriteDeadline(time.Time{})
	}
	return n, err
}

// finish writes the rest of an abandoned line, since half of one would spoil the next.
// It ends with the session, and then gives up the turn.
func (p *pipe) finish(rest []byte) {
	defer func() { <-p.turn }()
	ctx, cancel := context.WithTimeout(p.ctx, p.client.Patience)
	defer cancel()
	if _, err := p.write(ctx, rest); err != nil {
		p.end(errDeaf)
	}
}

// exitTime is how long a server has to exit after the end of its input, and again after SIGTERM.
const exitTime = 2 * time.Second

func (p *pipe) hangUp() {
	p.process.Stdin.Close()
	if !p.exitsWithin(exitTime) {
		p.process.Terminate()
		p.exitsWithin(exitTime)
	}
}

// stackFrame matches a line of Node's stack, which follows the message and would crowd it out.
var stackFrame = lazy.Regexp(`(?m)^\s+at .*\n`)

// gist returns the end of what a process wrote as it ended.
func gist(said string) string {
	said = stackFrame.ReplaceAllString(said, "")
	return said[max(0, len(said)-600):]
}
