package foundry

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/pin"
)

// approvals are what one view of the ledger says of a server's enablements.
type approvals struct {
	view *ledger.View

	// Of those that count:
	confined map[string]bool // by tool
	recipes  map[string]bool // the sums of what they were signed for
	reads    map[bool]bool   // whether a read-only tool is among them, by confinement
	pkg      *pin.Package    // of the newest
	adopted  ledger.Event

	// Of those too that were revoked or have lapsed:
	seen  map[string]bool // the sums of what they were signed for
	tools []contract.ToolContract
}

func (s *server) approvals(view *ledger.View) approvals {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.approved.view == view {
		return s.approved
	}
	a := approvals{view: view, confined: map[string]bool{}, recipes: map[string]bool{}, reads: map[bool]bool{}, seen: map[string]bool{}}
	for _, name := range view.Names(s.f.project) {
		if !strings.HasPrefix(name, s.prefix) {
			continue
		}
		r, ok := lastSigned(view, s.f.project, name)
		if !ok {
			continue
		}
		c, err := r.contract()
		if err != nil || c.Server() != s.entry.Name || r.Run.Code == nil {
			continue
		}
		sum := r.Run.digest()
		a.seen[sum], a.tools = true, append(a.tools, c)
		if h := s.f.history(view, name); h.enabled() && h.lapse() == nil {
			a.confined[name], a.confined[c.Alias()], a.recipes[sum] = r.Confined, r.Confined, true
			a.reads[r.Confined] = a.reads[r.Confined] || c.Claims().ReadOnly == contract.Yes
			if h.witness.Seq > a.adopted.Seq && slices.Equal(r.Run.Process.Command, s.entry.Launch.Command) {
				a.pkg, a.adopted = r.Run.Code.Package, *h.witness
			}
		}
	}
	s.approved = a
	return a
}

// lastSigned returns the record behind a tool's last enablement, unless it has been returned to Declared.
func lastSigned(view *ledger.View, project, name string) (record, bool) {
	digest := ""
	for e := range view.History(project, name, ledger.Adopt, ledger.Enable, ledger.Declare) {
		switch {
		case digest == "" && e.Kind == ledger.Declare && !e.ApproverRemoved:
			return record{}, false
		case digest == "" && e.Kind == ledger.Enable:
			digest = e.Tool.Digest
		case e.Kind == ledger.Adopt && e.Tool.Digest == digest:
			if r, ok := readRecord(e.Tool); ok {
				return r, true
			}
		}
	}
	return record{}, false
}
