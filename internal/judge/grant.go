package judge

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
)

// A Grant is a standing answer to a policy's "ask", for one digest of a tool in one mode.
type Grant struct {
	Tool     string    `json:"tool"`
	Digest   string    `json:"digest"`
	Mode     gate.Mode `json:"mode"`
	Approver string    `json:"approver"`
	Expires  time.Time `json:"expires,omitzero"`
	Scope
}

// A Scope limits a grant to some calls. An empty field sets no limit.
type Scope struct {
	When      string   `json:"when,omitzero"`      // a condition, as in a policy's rule
	Principal string   `json:"principal,omitzero"` // the one principal that it is for
	ArgsHash  string   `json:"args_hash,omitzero"` // the [gate.Request.ArgsHash] of the only arguments that it is for
	Commands  Commands `json:"commands,omitzero"`
}

// IsFor reports whether the grant is for a tool as it now is, in a mode.
func (g Grant) IsFor(c contract.ToolContract, mode gate.Mode) bool {
	return g.Digest == c.Provenance().Digest() && g.Mode.IsPlan() == mode.IsPlan()
}

// scoped stands in place of the mode in the entry of a grant that has a scope. Its mode is then in its record.
const scoped = "scoped"

// grantTerms are the record of such an entry.
type grantTerms struct {
	Mode string `json:"mode"`
	Scope
}

// Grant signs one grant. It does not check the scope's condition: one that does not compile answers no call.
func (j *Judge) Grant(ctx context.Context, g Grant, approver ssh.Signer) error {
	item := ledger.Item{Name: g.Tool, Digest: g.Digest, Mode: g.Mode.String()}
	if g.Scope != (Scope{}) {
		record, err := json.Marshal(grantTerms{Mode: item.Mode, Scope: g.Scope})
		if err != nil {
			return err
		}
		item.Mode = scoped
		item.Record = record
	}
	entry := ledger.Entry{Kind: ledger.Grant, Project: j.Project, Tools: []ledger.Item{item}, Expires: g.Expires}
	_, err := j.Ledger.Append(ctx, entry, approver)
	return err
}

// EndGrants ends the grants for one digest of a tool. It needs no key, since it adds no power.
func (j *Judge) EndGrants(ctx context.Context, name, digest string) error {
	entry := ledger.Entry{Kind: ledger.Ungrant, Project: j.Project, Tools: []ledger.Item{{Name: name, Digest: digest}}}
	_, err := j.Ledger.Append(ctx, entry, nil)
	return err
}

// Grants returns those of a tool that stand, newest first.
func (j *Judge) Grants(view *ledger.View, name string) (grants []Grant) {
	// A later grant replaces an earlier one with the same terms, and so can shorten it.
	replaced := map[Grant]bool{}
	ended := map[string]bool{} // by digest
	for e := range view.History(j.Project, name, ledger.Grant, ledger.Ungrant, ledger.Revoke) {
		if e.Kind == ledger.Ungrant && e.Tool.Digest != "" {
			ended[e.Tool.Digest] = true
			continue
		}
		if e.Kind != ledger.Grant {
			break
		}
		g, understood := readGrant(e.Tool)
		if !understood || replaced[g] || ended[g.Digest] {
			continue
		}
		replaced[g] = true
		expired := !e.Expires.IsZero() && !j.Clock.Now(e.Expires).Before(e.Expires)
		if !expired && !e.ApproverRemoved {
			g.Approver = e.Approver
			g.Expires = e.Expires
			grants = append(grants, g)
		}
	}
	return grants
}

// readGrant reads a grant's terms. A limit or a mode that a later release has added is not
// understood, and the grant then counts for nothing.
func readGrant(item ledger.Item) (g Grant, understood bool) {
	terms := grantTerms{Mode: item.Mode}
	if item.Mode == scoped {
		if err := json.Unmarshal(item.Record, &terms, json.RejectUnknownMembers(true)); err != nil {
			return Grant{}, false
		}
	}
	mode, err := gate.ParseMode(terms.Mode)
	return Grant{Tool: item.Name, Digest: item.Digest, Mode: mode, Scope: terms.Scope}, err == nil
}
