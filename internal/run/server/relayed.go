package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/text"
)

// withdrawn reports whether trust in the server has ended, so that it may give no prompt or
// resource either: it is revoked or has expired with no tool left enabled, or its code or a
// signed definition has changed. A ledger that can't be read counts too.
func (s *Server) withdrawn() bool {
	ctx := context.Background()
	view, err := s.host.Ledger.View()
	if err != nil {
		return true
	}
	a := s.approvals(view)
	if len(a.counting) == 0 && (a.revoked || len(a.everSigned) > 0) {
		return true
	}
	if len(a.counting) > 0 {
		_, r := s.ordinary.running()
		approvedRuns := r != nil && r.pinned() && a.countsAnyhow(r.Sum)
		if !approvedRuns && !a.countsAnyhow(s.build(ctx, a).Sum) {
			return true
		}
	}
	return s.hasChangedTool(ctx, a)
}

// hasChangedTool goes by the last list of the running server, and sends it nothing.
func (s *Server) hasChangedTool(ctx context.Context, a approvals) bool {
	l, listed := s.ordinary.ready()
	if !listed && s.lookout.standsIn.Load() {
		l, listed = s.browser.ready()
	}
	if !listed || !a.hasDefinitions() {
		return false
	}
	return slices.ContainsFunc(l.Tools, func(c contract.ToolContract) bool {
		j := l.judgement(ctx, a.view, c.Name())
		return j != nil && j.Status == standing.Changed
	})
}

// hasDefinitions reports whether an approver has signed any definition, by an enablement or alone.
func (a approvals) hasDefinitions() bool { return len(a.counting) > 0 || a.definitions.seq > 0 }

var (
	errWithdrawn   = errors.New("its server is revoked, has expired or has changed")
	errOpenNetwork = errors.New("its network is open, so nothing holds it to reading")
)

// relaySession returns an instance's session for a request about a prompt or a resource.
func (s *Server) relaySession(ctx context.Context, in *instance, why purpose) (*client.Session, error) {
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	a := s.approvals(view)
	if a.hasDefinitions() { // only a list shows that one has changed
		n := need{purpose: why}
		if _, err := s.look(ctx, s.ordinary, n, a); err != nil {
			return nil, err
		}
	}
	if s.withdrawn() {
		return nil, errWithdrawn
	}
	session, err := in.client.Session(ctx, in.launcher(need{purpose: why}))
	s.noteStandIn(in, err)
	if !errors.Is(err, errSourceEdited) {
		return session, err
	}
	s.renewBrowser(ctx, a)
	return s.browser.client.Session(ctx, s.browser.launcher(need{purpose: why}))
}

// browserSession returns a confined session that is as new as its code and its reach.
func (s *Server) browserSession(ctx context.Context) (*client.Session, error) {
	if s.Entry.Process.Network {
		return nil, errOpenNetwork
	}
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	a := s.approvals(view)
	if writer := s.missedWrite(a); writer != "" {
		return nil, fmt.Errorf("a second process may not see what %s has kept in memory", text.Line(writer))
	}
	s.renewBrowser(ctx, a)
	return s.relaySession(ctx, s.browser, toList)
}

// renewBrowser ends a browser whose code or reach is not what a new one would have.
func (s *Server) renewBrowser(ctx context.Context, a approvals) {
	if session, r := s.browser.running(); r != nil {
		if s.outgrown(r) || r.Sum != s.build(ctx, a).Sum {
			session.Kill()
		}
	}
}
