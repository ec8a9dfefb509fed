package server

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/running"
)

// call runs a tool. A request that no process took is safe to make again.
func (s *Server) call(
	ctx context.Context, j *judge.Judgement, listed contract.ToolContract, args json.RawMessage,
) (contract.Result, error) {
	err := client.ErrNotSent
	for try := 0; try < maxStarts && errors.Is(err, client.ErrNotSent); try++ {
		var l listing
		if l, err = s.sessionFor(ctx, j, listed, try > 0); err != nil {
			continue
		}
		var result contract.Result
		if result, err = s.send(ctx, l, j, args); !errors.Is(err, client.ErrNotSent) {
			return result, err
		}
	}
	switch {
	case errors.Is(err, contract.ErrWithheld):
		return contract.Result{}, err
	case errors.Is(err, running.ErrClosed):
		return contract.Result{}, judge.Withheld(j.Contract.Name(), err)
	}
	return contract.Result{}, hint.Mark(err, running.ErrNotStarted)
}

// sessionFor returns a live session that has the very definition that j is about, and the very code
// unless its process [Server.mustLiveOn].
func (s *Server) sessionFor(
	ctx context.Context, j *judge.Judgement, listed contract.ToolContract, waited bool,
) (listing, error) {
	in, name := s.instanceFor(j), j.Contract.Name()
	isDue := func(r *life) bool {
		if r.drain.begun() {
			return true
		}
		return !waited && s.outgrown(r) // one that this call has already waited for is as new as any would be
	}
	if session, r := in.running(); r != nil && isDue(r) {
		if err := r.drain.wait(ctx); err != nil {
			return listing{}, err
		}
		r.retire(session)
		waited = true
	}
	if _, r := in.running(); r != nil && r.pulse.awaitVerdict(ctx) {
		waited = true
	}
	if session := in.client.Running(); session != nil {
		session.Expire(time.Second) // the call may have waited for a person since it was looked up
	}
	l, ready := in.ready()
	if !ready {
		var err error
		l, err = in.list(ctx, need{purpose: toCall, enabledOnly: j.Trusted(), decided: j.Build.Sum})
		if errors.Is(err, client.ErrNotAllowed) {
			return l, judge.Withheld(name, err)
		} else if err != nil {
			return l, err
		}
	}
	otherCode := l.life.Sum != j.Build.Sum && !s.mustLiveOn(l.life, j)
	startedUnapproved := j.Trusted() && !l.life.pinned()
	if otherCode || startedUnapproved {
		// The process gives way only if the right code can start.
		view, err := s.host.Ledger.View()
		if err != nil || s.build(ctx, s.approvals(view)).Sum != j.Build.Sum {
			return l, judge.Withheld(name, judge.ErrMoved)
		}
		l.life.retire(l.session)
		return l, client.ErrNotSent
	}
	// A person who allowed a changed tool knew that it is not as it was listed.
	now, isListed := l.Find(name)
	isAsDecided := isListed && (j.Question != "" || now.Provenance().Digest() == listed.Provenance().Digest())
	if !isAsDecided {
		return l, judge.Withheld(name, judge.ErrMoved)
	}
	if err := j.KeepsData(l.life.Copy != nil); err != nil {
		return l, err
	}
	if waited || !ready { // a start takes long enough for a revocation to arrive
		return l, j.Tool.Check()
	}
	return l, nil
}

// retire ends a life that another is to follow. One that may write has time to save its work.
func (r *life) retire(session *client.Session) {
	if r.Power == run.Confined {
		session.Kill()
	} else {
		session.Close()
	}
}

func (s *Server) send(
	ctx context.Context, l listing, j *judge.Judgement, args json.RawMessage,
) (contract.Result, error) {
	if !j.RunsConfined {
		return s.request(ctx, l, j, args)
	}
	if !l.life.drain.enter() {
		return contract.Result{}, client.ErrNotSent
	}
	defer l.life.drain.leave()
	if l.instance == s.reader {
		s.warmer.used()
	}
	during := l.life.refusals.begin()
	result, err := s.request(ctx, l, j, args)
	return s.host.Account(j.Contract.Name(), during.end(), result, err)
}

func (s *Server) request(
	ctx context.Context, l listing, j *judge.Judgement, args json.RawMessage,
) (result contract.Result, err error) {
	var giver *client.Session
	if l.instance == s.reader {
		giver = l.session
	}
	if s.prompt.relay != nil { // only a proxy serves resources
		defer func() { s.links.note(j.Contract.Name(), result, giver) }()
	}
	if j.Tool.Contract().TrustedReadOnly() {
		return l.read(ctx, j.Contract, args)
	}
	if j.Suspended == "" {
		s.copyLinked(ctx)
		s.noteWrite(l.life, j.Contract)
		defer s.restartReader()
	}
	return l.session.Call(ctx, j.Contract, args, true)
}

// restartReader makes the reader's next answer see what the ordinary instance has written,
// as it would if they were one process. Another server's writes restart nothing: run
// directly, this server would not hear of them either.
func (s *Server) restartReader() {
	if s.Entry.Stateless {
		return
	}
	s.browser.client.Stop()
	if _, r := s.reader.running(); r != nil && r.IsStateless() {
		return
	}
	wasRunning := s.reader.client.Stop()
	if view, err := s.host.Ledger.View(); err != nil || s.missedWrite(s.approvals(view)) != "" {
		return // no read would go to it
	}
	s.warmer.schedule(wasRunning, func() {
		_, _ = s.reader.list(context.Background(), need{enabledOnly: true}) // the next call reports a failure
	})
}

// A warmer starts the reader ahead of need, which hides the start behind the model's thinking.
type warmer struct {
	mu     sync.Mutex
	timer  *time.Timer
	unused int // readers that were stopped since one was last called
	closed bool
}

const (
	warmDelay = 100 * time.Millisecond // so that a life of writes costs one start
	maxUnused = 3
)

// schedule has start called soon, if a reader was running or was due to.
func (w *warmer) schedule(wasRunning bool, start func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wasDue := w.timer != nil && w.timer.Stop()
	if wasRunning {
		w.unused++
	}
	if (wasRunning || wasDue) && w.unused <= maxUnused && !w.closed {
		w.timer = time.AfterFunc(warmDelay, start)
	}
}

func (w *warmer) used() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unused = 0
}

func (w *warmer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
