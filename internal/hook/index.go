package hook

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/provenance"
)

// An index is what the ledger says of each tool that is not plainly Declared. A hook is a
// new process at each call, so it keeps the index for as long as the ledger's files stay as they are.
type index struct {
	Version int              `json:"version"`
	Basis   []string         `json:"basis"` // the project, and the stamps of the ledger and of the root keys
	Tools   map[string]terms `json:"tools"`
}

// terms are those of a tool's last enablement, unless it is withheld.
type terms struct {
	Withheld     bool            `json:"withheld,omitzero"`
	Expires      time.Time       `json:"expires,omitzero"`
	Server       string          `json:"server,omitzero"`
	Claims       contract.Claims `json:"claims,omitzero"`
	Risk         contract.Risk   `json:"risk,omitzero"`
	Confined     bool            `json:"confined,omitzero"`
	Network      uint8           `json:"network,omitzero"`
	Writes       uint8           `json:"writes,omitzero"`
	ReadsNothing bool            `json:"reads_nothing,omitzero"`
}

func (t terms) tool(name string) gate.Tool {
	return gate.Tool{
		Name: name, Server: t.Server, Provenance: provenance.Trusted, Risk: t.Risk, Claims: t.Claims, Confined: t.Confined,
		TrustedReadOnly: t.Claims.ReadOnly == contract.Yes, TrustedIdempotent: t.Claims.Idempotent == contract.Yes,
		Reach: contract.Reach{
			Network: contract.NetworkReach(t.Network), Writes: contract.WriteReach(t.Writes), ReadsNothing: t.ReadsNothing,
		},
	}
}

func (c *call) index(ctx context.Context) (map[string]terms, error) {
	basis := []string{c.config.Project, disk.StampOf(c.State.Ledger()).Text(), disk.StampOf(c.State.Approvers()).Text()}
	lasts := c.LedgerIsFile && !slices.Contains(basis, "")
	file := c.State.HookIndex(c.Root)
	if kept, ok := readIndex(file); lasts && ok && slices.Equal(kept.Basis, basis) {
		return kept.Tools, nil
	}
	l, err := c.OpenLedger(ctx)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	view, err := l.View()
	if err != nil {
		return nil, err
	}
	tools := map[string]terms{}
	for _, name := range view.Names(c.config.Project) {
		h := standing.HistoryOf(view, c.config.Project, name)
		if d := h.Decision; d != nil && (d.Kind != ledger.Declare || d.ApproverRemoved) {
			tools[name] = termsOf(h)
		}
	}
	if data, err := json.Marshal(index{1, basis, tools}); lasts && err == nil {
		_ = disk.Replace(file, data, 0o600) // without it, the next call reads the ledger again
	}
	return tools, nil
}

func readIndex(file string) (kept index, ok bool) {
	data, err := limit.ReadFile(file, limit.Message)
	if err != nil || json.Unmarshal(data, &kept) != nil {
		return index{}, false
	}
	return kept, kept.Version == 1
}

func termsOf(h standing.History) terms {
	if !h.Counts(time.Time{}) { // an expiry is judged at each call
		return terms{Withheld: true}
	}
	r, ok := judge.ReadRecord(h.Witness.Tool)
	c, invalid := r.Contract()
	risk, unknown := contract.ParseRisk(h.Decision.Tool.Risk)
	if !ok || invalid != nil || unknown != nil {
		return terms{Withheld: true}
	}
	t := terms{Expires: h.Expires(), Server: c.Server(), Claims: c.Claims(), Risk: risk, Confined: r.Confined}
	if r.Confined {
		reach := judge.ReachOf(c, r.Run.Process)
		t.Network, t.Writes, t.ReadsNothing = uint8(reach.Network), uint8(reach.Writes), reach.ReadsNothing
	}
	return t
}
