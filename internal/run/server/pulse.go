package server

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/running"
)

// A pulse tells whether a life still answers reads. A write that is abandoned ends its process
// anyway. A read does not, so one that blocks its server would otherwise fail all later ones.
type pulse struct {
	mu       sync.Mutex
	answers  uint64
	timeouts uint64        // reads that overlap count as one
	silent   bool          // there has been no answer since the last timeout
	pinging  bool          // after a cancellation
	verdict  chan struct{} // after a timeout: closed when the ping has ended
}

// pingTime is how long a server that has let a read time out has to show that it lives.
const pingTime = time.Second

// read makes a call that is trusted read-only, and stops a server that no longer answers.
func (l listing) read(ctx context.Context, tool contract.ToolContract, args json.RawMessage) (contract.Result, error) {
	p := &l.life.pulse
	p.mu.Lock()
	earlierTimeouts := p.timeouts
	p.mu.Unlock()

	result, err := l.session.Call(ctx, tool, args, false)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case l.life.process == nil: // a remote server can't be restarted
	case err == nil || ctx.Err() == nil:
		p.answers++
		p.silent = false
	case !errors.Is(ctx.Err(), context.DeadlineExceeded):
		l.afterCancellation(tool)
	case p.timeouts == earlierTimeouts:
		l.afterTimeout(tool)
	}
	return result, err
}

// afterCancellation gives a reader as long as the read had. A client may cancel every call
// before it can time out. The caller holds the pulse's lock.
func (l listing) afterCancellation(tool contract.ToolContract) {
	p := &l.life.pulse
	if p.pinging || l.life.Power != run.Confined {
		return
	}
	p.pinging = true
	go l.ping(tool, tool.Timeout(), p.answers, func() { p.pinging = false })
}

// afterTimeout asks whether the server lives, so that one slow tool costs it nothing. A reader
// may answer a ping with its tools deadlocked, so a second timeout in a row stops it all the
// same. The caller holds the pulse's lock.
func (l listing) afterTimeout(tool contract.ToolContract) {
	p := &l.life.pulse
	again := p.silent
	p.timeouts++
	p.silent = true
	switch {
	case again && l.life.Power == run.Confined:
		l.stopFor(tool)
	case p.verdict == nil:
		p.verdict = make(chan struct{})
		go l.ping(tool, pingTime, p.answers, func() {
			close(p.verdict)
			p.verdict = nil
		})
	}
}

// ping stops the server unless it answers something in time. It calls done with the pulse's lock held.
func (l listing) ping(tool contract.ToolContract, patience time.Duration, answers uint64, done func()) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := l.session.Request(ctx, "ping", nil) // an error that it sends is an answer too
	p := &l.life.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, context.DeadlineExceeded) && p.answers == answers {
		l.stopFor(tool)
	}
	done()
}

func (l listing) stopFor(tool contract.ToolContract) {
	if l.instance.client.Running() != l.session {
		return
	}
	s := l.instance.server
	s.host.Logger.Warn("a server has stopped answering, and is restarted",
		"server", s.Entry.Name, "unanswered", tool.Name())
	l.session.Kill()
}

// awaitVerdict holds a call back while its server is in doubt, and reports whether it has.
func (p *pulse) awaitVerdict(ctx context.Context) (waited bool) {
	p.mu.Lock()
	verdict := p.verdict
	p.mu.Unlock()
	if verdict == nil {
		return false
	}
	defer running.PauseForHost(ctx)()
	select {
	case <-verdict:
	case <-ctx.Done():
	}
	return true
}
