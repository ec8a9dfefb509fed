package server

import (
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/standing"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A version is a recipe together with the power that it was signed for.
type version struct {
	sum   source.RecipeSum
	power source.Power
}

// An enabledTool is how a tool was enabled.
type enabledTool struct {
	power    source.Power
	readOnly bool
}

// approvals are what one view of the ledger says of a server's enablements.
type approvals struct {
	view  *ledger.View
	until time.Time // the first expiry among those that count, or zero

	// Of those that count:
	enabled   map[string]enabledTool // by name and by alias
	counting  map[version]bool
	processes []launch.Process

	// Of those too that were revoked or have lapsed:
	everSigned map[source.RecipeSum]bool
	contracts  []contract.ToolContract

	bases source.Bases
	pins  pins
}

// countsAnyhow reports whether a recipe is enabled, confined or not.
func (a approvals) countsAnyhow(sum source.RecipeSum) bool {
	return a.signed(sum) || a.counting[version{sum, source.Unconfined}]
}

// hasLeft reports whether the server was once enabled, and this recipe never was.
func (a approvals) hasLeft(sum source.RecipeSum) bool {
	return len(a.everSigned) > 0 && !a.everSigned[sum]
}

// reads reports whether a read-only tool is enabled to run with a power.
func (a approvals) reads(power source.Power) bool {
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
	if a.view == view && (a.until.IsZero() || s.host.Clock.Now(a.until).Before(a.until)) {
		return a
	}
	a = approvals{view: view, enabled: map[string]enabledTool{}, counting: map[version]bool{}, everSigned: map[source.RecipeSum]bool{}}
	a.pins.last = map[string]ledger.Event{}
	for _, name := range view.Names(s.host.Project) {
		if strings.HasPrefix(name, s.Prefix) {
			s.addApprovals(&a, name)
			s.addPin(&a.pins, view, name)
		}
	}
	s.approved = a
	return a
}

// own returns the record and the contract in an adoption, if that is of one of this server's tools.
func (s *Server) own(adoption *ledger.Event) (r source.Record, c contract.ToolContract, ok bool) {
	if adoption == nil {
		return r, c, false
	}
	r, ok = source.ReadRecord(adoption.Tool)
	c, err := r.Contract()
	return r, c, ok && err == nil && c.Server() == s.Entry.Name && r.Run.Summary != nil
}

func (s *Server) addApprovals(a *approvals, name string) {
	h, now := s.host.History(a.view, name)
	if _, _, ok := s.own(h.Pending(now)); ok {
		a.bases.Add(h.Pending(now), source.Pending)
	}
	signed := lastSigned(a.view, s.host.Project, name)
	r, c, ok := s.own(signed)
	if !ok {
		return
	}
	a.everSigned[r.Run.Sum()], a.contracts = true, append(a.contracts, c)
	a.bases.Add(signed, source.Lapsed)
	for _, v := range slices.Backward(h.Versions()) { // so that the newest has the last word
		s.addVersion(a, v)
	}
}

func (s *Server) addVersion(a *approvals, h standing.History) {
	r, c, ok := s.own(h.Witness)
	if !ok {
		return
	}
	v := version{r.Run.Sum(), source.PowerFor(c, r.Confined)}
	a.everSigned[v.sum] = true
	if !h.Counts(s.host.Clock.Now(h.Expires())) {
		a.bases.Add(h.Witness, source.Lapsed)
		return
	}
	a.bases.Add(h.Witness, source.Counting)
	a.counting[v], a.processes = true, append(a.processes, r.Run.Process)
	for _, name := range source.Names(c) {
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
			if _, ok := source.ReadRecord(e.Tool); ok {
				return &e
			}
		}
	}
	return nil
}
