package server

import (
	"context"
	"encoding/json"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
)

// A Trial is an instance that is started only to be witnessed. It is not safe for concurrent use.
type Trial struct {
	instance *instance
	need     need
	session  *client.Session // the last that was used
}

// NewTrial returns a trial of the code in p. It starts when it is first used.
func (s *Server) NewTrial(p run.Placement) *Trial {
	return &Trial{instance: s.newInstance(p.Power, nil, p.Vars), need: need{purpose: toWitness, trial: p}}
}

// Tools lists the server.
func (t *Trial) Tools(ctx context.Context) (*client.Listing, error) {
	l, err := t.instance.list(ctx, t.need)
	if s := t.instance.server; err == nil && s.keepsItsTools() {
		s.keepListing(l)
	}
	return l.Listing, err
}

// Start makes sure that the server runs, so that a start does not count against a call's timeout.
func (t *Trial) Start(ctx context.Context) error {
	session, err := t.instance.client.Session(ctx, t.instance.launcher(t.need))
	if err == nil {
		t.session = session
	}
	return err
}

// Call makes one call after Start, and returns what the sandbox has refused since the last one.
func (t *Trial) Call(
	ctx context.Context, c contract.ToolContract, args json.RawMessage,
) (contract.Result, []confine.Attempt, error) {
	result, err := t.session.Call(ctx, c, args, true)
	return result, t.session.Process().Attempts(), err
}

// CallAndLeave makes one call after Start. When ctx ends it returns at once, and the server goes on.
func (t *Trial) CallAndLeave(
	ctx context.Context, c contract.ToolContract, args json.RawMessage,
) (contract.Result, error) {
	return t.session.Call(ctx, c, args, false)
}

// PrivateHome returns the last process's private home folder, or "" if it has none.
func (t *Trial) PrivateHome() string {
	if r := t.instance.last.Load(); r != nil && r.Home {
		return run.PrivateHome(r.scratch)
	}
	return ""
}

// settleTime is how long a server is watched after a tool's last answer.
const settleTime = 100 * time.Millisecond

// Settle returns what the server attempts just after its last answer.
func (t *Trial) Settle() []confine.Attempt {
	if t.session == nil {
		return nil
	}
	time.Sleep(settleTime)
	attempts := t.session.Process().Attempts()
	t.session = nil
	return attempts
}

// Refused returns what the sandbox has refused the last process since it was last asked, even if that has ended.
func (t *Trial) Refused() []confine.Attempt {
	if r := t.instance.last.Load(); r != nil {
		return r.process.Attempts()
	}
	return nil
}

// Restart gives the next call a new process.
func (t *Trial) Restart() { t.instance.client.Stop() }

// Close ends the trial.
func (t *Trial) Close() { t.instance.client.Close() }
