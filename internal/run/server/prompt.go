package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// promptSurveys keeps one slow server from holding up a proxy's listing of all the others.
type promptSurveys struct {
	relay  client.Relay
	ctx    context.Context // a survey outlasts the listing that began it
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu      sync.Mutex
	overdue int     // surveys that go on, and that no one waits for
	last    *survey // the last that ended
}

// A survey is the outcome of [Server.Survey].
type survey struct {
	fenced     bool
	judgements []*judge.Judgement
	problems   []contract.Problem

	ended, abandoned bool // guarded by promptSurveys.mu
}

func newPromptSurveys(relay client.Relay) *promptSurveys {
	p := &promptSurveys{relay: relay}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

func (p *promptSurveys) close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.work.Wait()
}

// spawn does work that no one waits for, until the server is closed.
func (p *promptSurveys) spawn(work func(context.Context)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() == nil {
		p.work.Go(func() { work(p.ctx) })
	}
}

// SurveyPromptly is [Server.Survey], where that takes less than [limit.ListingWait]. Otherwise
// it answers with what was last known, and the relay hears when there is more.
func (s *Server) SurveyPromptly(
	ctx context.Context, view *ledger.View, fenced bool,
) ([]*judge.Judgement, []contract.Problem) {
	p, this, done := s.prompt, &survey{fenced: fenced}, make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.overdue > 0 || p.ctx.Err() != nil {
		return s.lastKnown(view, fenced)
	}
	p.work.Go(func() {
		defer close(done)
		this.judgements, this.problems = s.Survey(p.ctx, view, fenced)
		if wasOverdue := p.end(this); wasOverdue {
			p.relay.Notify(s.Entry.Name, &wire.Message{Method: "notifications/tools/list_changed"})
		}
	})
	p.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(limit.ListingWait):
	}
	p.mu.Lock()
	if this.ended {
		return this.judgements, this.problems
	}
	if ctx.Err() == nil {
		this.abandoned = true
		p.overdue++
	}
	return s.lastKnown(view, fenced)
}

// end notes a survey's outcome, and reports whether it was overdue.
func (p *promptSurveys) end(this *survey) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	this.ended = true
	p.last = this
	if this.abandoned {
		p.overdue--
	}
	return this.abandoned
}

// lastKnown is only for a listing: each call is judged afresh. The caller holds prompt.mu.
func (s *Server) lastKnown(view *ledger.View, fenced bool) ([]*judge.Judgement, []contract.Problem) {
	last := s.prompt.last
	if last == nil || last.fenced != fenced {
		slow := fmt.Errorf("it has not listed its tools within %v", limit.ListingWait)
		return nil, s.unlisted(hint.Wrap(slow, "they are offered as soon as it has"))
	}
	outdated := func(j *judge.Judgement) bool { return !j.Holds(view) }
	return slices.DeleteFunc(slices.Clone(last.judgements), outdated), last.problems
}
