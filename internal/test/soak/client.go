//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// patience is how long anything may take before it counts as stuck.
const patience = 90 * time.Second

// A call is one request, and what became of it.
type call struct {
	id          int
	tool        string
	args        arguments
	cancelAfter time.Duration // zero if it is never cancelled

	answered chan struct{}
	failure  string // what the answer said, unless it was a success
}

func (c *call) encodedArgs() []byte {
	data, _ := json.Marshal(c.args) // of types that always encode
	return data
}

func (c *call) hasAnswer() bool {
	select {
	case <-c.answered:
		return true
	default:
		return false
	}
}

func (c *call) succeeded() bool { return c.hasAnswer() && c.failure == "" }

// A client makes calls, and holds each answer to its call. The first broken law ends its context.
type client struct {
	ctx  context.Context
	fail context.CancelCauseFunc

	sending sync.Mutex
	in      io.Writer

	mu    sync.Mutex
	calls []*call // the first has the id 1
}

func connect(in io.Writer, out io.Reader) (*client, error) {
	c := &client{in: in}
	c.ctx, c.fail = context.WithCancelCause(context.Background())
	c.send(`"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25",` +
		`"capabilities":{},"clientInfo":{"name":"soak","version":"1"}}`)
	lines := bufio.NewReader(out)
	if _, err := lines.ReadBytes('\n'); err != nil {
		return nil, fmt.Errorf("the host did not start: %w", err)
	}
	c.send(`"method":"notifications/initialized"`)
	go func() {
		for c.ctx.Err() == nil {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				c.fail(errors.New("the host ended"))
			} else if err := c.receive(line); err != nil {
				c.fail(err)
			}
		}
	}()
	return c, nil
}

func (c *client) send(format string, args ...any) {
	c.sending.Lock()
	defer c.sending.Unlock()
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0",`+format+"}\n", args...) // the reader sees the host's end
}

func (c *client) receive(line []byte) error {
	var m struct {
		ID     int
		Method string
		Error  struct{ Message string }
		Result struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return fmt.Errorf("the host wrote %.200q: %w", line, err)
	}
	if m.Method != "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.ID < 1 || m.ID > len(c.calls) {
		return fmt.Errorf("an answer to no call: %.200s", line)
	}
	asked := c.calls[m.ID-1]
	if asked.hasAnswer() {
		return fmt.Errorf("a second answer: %.200s", line)
	}
	var text string
	for _, block := range m.Result.Content {
		text += block.Text
	}
	switch {
	case m.Error.Message != "" || m.Result.IsError:
		asked.failure = asked.tool + ": " + m.Error.Message + text
	case text != asked.args.answer():
		return fmt.Errorf("%s %+v succeeded with %d wrong bytes: %.100q", asked.tool, asked.args, len(text), text)
	}
	close(asked.answered)
	return nil
}

// begin sends a call, which it gives an id and a word.
func (c *client) begin(next *call) *call {
	c.mu.Lock()
	next.id, next.answered = len(c.calls)+1, make(chan struct{})
	next.args.Word = fmt.Sprintf("word%d", next.id)
	c.calls = append(c.calls, next)
	c.mu.Unlock()
	c.send(`"id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}`, next.id, next.tool, next.encodedArgs())
	return next
}

// await waits for a call's answer, or cancels it in its time.
func (c *client) await(sent *call) {
	var cancel <-chan time.Time
	if sent.cancelAfter > 0 {
		cancel = time.After(sent.cancelAfter)
	}
	select {
	case <-sent.answered:
	case <-c.ctx.Done():
	case <-cancel:
		c.send(`"method":"notifications/cancelled","params":{"requestId":%d}`, sent.id)
	case <-time.After(patience):
		c.fail(fmt.Errorf("%s %+v has no answer", sent.tool, sent.args))
	}
}
