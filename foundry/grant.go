package foundry

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// A Grant is a standing answer to a policy's "ask", for one digest of a tool in one mode.
type Grant struct {
	Tool     string    `json:"tool"`
	Digest   string    `json:"digest"`
	Mode     string    `json:"mode"`
	Approver string    `json:"approver"`
	Expires  time.Time `json:"expires,omitzero"`
}

// A Scope limits a grant to some calls. An empty field sets no limit.
type Scope struct {
	When      string `json:"when,omitzero"`      // a condition, as in a policy's rule
	Principal string `json:"principal,omitzero"` // the one principal that it is for
}

// A ScopedGrant is a grant that answers only within its scope.
type ScopedGrant struct {
	Grant
	Scope
}

// scopedMode is the mode in the ledger entry of a scoped grant, whose real mode is in its
// record. No call is in this mode, so a release that knows nothing of scopes grants nothing by it.
const scopedMode = "scoped"

// A scopeRecord is the record of such an entry.
type scopeRecord struct {
	Mode string `json:"mode"`
	Scope
}

// Grant signs a standing grant for a contract as it is. mode is "default" or "plan". It
// never lifts a denial, a ceiling or a fence, and makes nothing Trusted.
func (f *Foundry) Grant(ctx context.Context, c contract.ToolContract, mode string, approver ssh.Signer, expires time.Time) error {
	return f.GrantWithin(ctx, c, mode, Scope{}, approver, expires)
}

// GrantWithin is [Foundry.Grant] for the calls in a scope. It does not check the condition:
// one that does not compile answers no call.
func (f *Foundry) GrantWithin(ctx context.Context, c contract.ToolContract, mode string, scope Scope, approver ssh.Signer, expires time.Time) error {
	if c.Name() == "" || mode != "default" && mode != "plan" {
		return errors.New(`a grant needs a contract, and the mode "default" or "plan"`)
	}
	if err := checkExpiry(expires); err != nil {
		return err
	}
	t := ledger.Item{Name: c.Name(), Digest: c.Provenance().Digest(), Mode: mode}
	if scope != (Scope{}) {
		record, err := json.Marshal(scopeRecord{mode, scope})
		if err != nil {
			return err
		}
		t.Mode, t.Record = scopedMode, record
	}
	_, err := f.catalog.Ledger.Append(ctx, ledger.Entry{Kind: ledger.Grant, Project: f.catalog.Project, Tools: []ledger.Item{t}, Expires: expires}, approver)
	return err
}

// Grants returns the grants that stand, for the named tools or else for all. It leaves out
// those that have a scope, so that a caller who knows of none can't overlook one.
func (f *Foundry) Grants(names ...string) (grants []Grant, err error) {
	all, err := f.ScopedGrants(names...)
	for _, g := range all {
		if g.Scope == (Scope{}) {
			grants = append(grants, g.Grant)
		}
	}
	return grants, err
}

// ScopedGrants returns every grant that stands with its scope, which may be zero.
func (f *Foundry) ScopedGrants(names ...string) ([]ScopedGrant, error) {
	view, err := f.catalog.Ledger.View()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = view.Names(f.catalog.Project)
	}
	type key struct {
		digest string
		scopeRecord
	}
	var grants []ScopedGrant
	for _, name := range names {
		seen := map[key]bool{} // a later grant replaces an earlier, and so can shorten it
		for e := range view.History(f.catalog.Project, name, ledger.Grant, ledger.Ungrant, ledger.Revoke) {
			if e.Kind != ledger.Grant {
				break
			}
			terms, understood := termsOfGrant(e.Tool)
			expired := !e.Expires.IsZero() && !f.catalog.Clock.Now(e.Expires).Before(e.Expires)
			if understood && !seen[key{e.Tool.Digest, terms}] && !e.ApproverRemoved && !expired {
				grants = append(grants, ScopedGrant{Grant{name, e.Tool.Digest, terms.Mode, e.Approver, e.Expires}, terms.Scope})
			}
			seen[key{e.Tool.Digest, terms}] = true
		}
	}
	return grants, nil
}

// termsOfGrant reads a grant's mode and scope. A limit that a later release has added is not
// understood, and the grant then counts for nothing.
func termsOfGrant(t ledger.Item) (terms scopeRecord, understood bool) {
	if t.Mode != scopedMode {
		return scopeRecord{Mode: t.Mode}, true
	}
	if err := json.Unmarshal(t.Record, &terms, json.RejectUnknownMembers(true)); err != nil {
		return scopeRecord{}, false
	}
	return terms, true
}

// Ungrant ends the standing grants of a tool, or of a server's tools. It returns the names.
func (f *Foundry) Ungrant(ctx context.Context, name string) ([]string, error) {
	return f.record(ctx, ledger.Ungrant, name, nil)
}
