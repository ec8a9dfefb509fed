package server

import (
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A version is a recipe together with the power that it was signed for.
type version struct {
	sum   judge.RecipeSum
	power run.Power
}

// An enabledTool is how a tool was enabled.
type enabledTool struct {
	power    run.Power
	readOnly bool
}

// approvals are what one view of the ledger says of a server's enablements.
type approvals struct {
	view  *ledger.View
	until time.Time // the first expiry among those that count, or zero

	// Of those that count:
	enabled  map[string]enabledTool // by name and by alias
	counting map[version]bool

	// Of those too that were revoked or have lapsed:
	everSigned map[judge.RecipeSum]bool
	contracts  []contract.ToolContract
	recipe     *judge.Recipe // one of them, by which to say what has changed

	revoked bool // some tool is, whether or not it was ever enabled

	bases       judge.Bases
	definitions signedDefinitions
}

// countsAnyhow reports whether a recipe is enabled, confined or not.
func (a approvals) countsAnyhow(sum judge.RecipeSum) bool {
	return a.signed(sum) || a.counting[version{sum, run.Unconfined}]
}

// hasLeft reports whether the server was once enabled, and this recipe never was.
func (a approvals) hasLeft(sum judge.RecipeSum) bool {
	return len(a.everSigned) > 0 && !a.everSigned[sum]
}

// reads reports whether a read-only tool is enabled to run with a power.
func (a approvals) reads(power run.Power) bool {
	for _, t := range a.enabled {
		if t.readOnly && t.power == power {
			return true
		}
	}
	return false
}

// approvals reads the ledger again only when it has moved, or an enablement has expired.
func (s *Server) approvals(view *ledger.View) approvals {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.approved
	expired := !a.until.IsZero() && !s.host.Clock.Now(a.until).Before(a.until)
	if a.view == view && !expired {
		return a
	}
	a = approvals{
		view:        view,
		enabled:     map[string]enabledTool{},
		counting:    map[version]bool{},
		everSigned:  map[judge.RecipeSum]bool{},
		definitions: signedDefinitions{last: map[string]ledger.Event{}},
	}
	for _, name := range view.Names(s.host.Project) {
		if toolname.Under(s.Entry.Name, name) {
			s.addApprovals(&a, name)
			s.addDefinition(&a.definitions, view, name)
		}
	}
	s.approved = a
	return a
}

// own returns the record and the contract in an adoption, if that is of one of this server's tools.
func (s *Server) own(adoption *ledger.Event) (r judge.Record, c contract.ToolContract, ok bool) {
	if adoption == nil {
		return r, c, false
	}
	r, ok = judge.ReadRecord(adoption.Tool)
	c, err := r.Contract()
	return r, c, ok && err == nil && c.Server() == s.Entry.Name && r.Run.Summary != nil
}

func (s *Server) addApprovals(a *approvals, name string) {
	h, now := s.host.History(a.view, name)
	if h.Decision != nil && h.Decision.Kind == ledger.Revoke {
		a.revoked = true
	}
	if _, _, ok := s.own(h.Pending(now)); ok {
		a.bases.Add(h.Pending(now), judge.Pending)
	}
	signed := lastSigned(a.view, s.host.Project, name)
	r, c, ok := s.own(signed)
	if !ok {
		return
	}
	a.everSigned[r.Run.Sum()] = true
	a.contracts = append(a.contracts, c)
	a.recipe = &r.Run
	a.bases.Add(signed, judge.Lapsed)
	for _, v := range slices.Backward(h.Versions()) { // so that the newest has the last word
		s.addVersion(a, v)
	}
}

func (s *Server) addVersion(a *approvals, h standing.History) {
	r, c, ok := s.own(h.Witness)
	if !ok {
		return
	}
	v := version{r.Run.Sum(), run.PowerFor(c, r.Confined)}
	a.everSigned[v.sum] = true
	if !s.host.Counts(h) {
		a.bases.Add(h.Witness, judge.Lapsed)
		return
	}
	a.bases.Add(h.Witness, judge.Counting)
	a.counting[v] = true
	for _, name := range judge.Names(c) {
		a.enabled[name] = enabledTool{v.power, c.Claims().ReadOnly == contract.Yes}
	}
	if expires := h.Expires(); !expires.IsZero() && (a.until.IsZero() || expires.Before(a.until)) {
		a.until = expires
	}
}

// lastSigned returns the adoption behind a tool's last enablement, unless it has been returned to Declared.
func lastSigned(view *ledger.View, project, name string) *ledger.Event {
	digest := ""
	for e := range view.History(project, name, ledger.Adopt, ledger.Enable, ledger.Declare) {
		switch {
		case digest == "" && e.Kind == ledger.Declare && !e.ApproverRemoved:
			return nil
		case digest == "" && e.Kind == ledger.Enable:
			digest = e.Tool.Digest
		case e.Kind == ledger.Adopt && e.Tool.Digest == digest:
			if _, ok := judge.ReadRecord(e.Tool); ok {
				return &e
			}
		}
	}
	return nil
}
