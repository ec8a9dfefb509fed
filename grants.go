package toolgrade

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
)

// grants are the ledger's, as a dispatcher sees them. A ledger that can't be read has none.
type grants struct {
	foundry    *foundry.Foundry
	root       string   // where a condition's relative paths start
	conditions sync.Map // from its text to a policy.Condition
}

func covers(g foundry.Grant, c contract.ToolContract, mode gate.Mode) bool {
	return g.Digest == c.Provenance().Digest() && g.Mode == mode.String()
}

// Granted needs a grant for each principal of a chain, since a sub-agent gets the
// strictest of the answers that it and its parents would get.
func (g *grants) Granted(c contract.ToolContract, r gate.Request) bool {
	standing, _ := g.foundry.ScopedGrants(c.Name())
	principals := r.Principals
	if len(principals) == 0 {
		principals = []string{""}
	}
	for _, principal := range principals {
		answers := func(s foundry.ScopedGrant) bool {
			return covers(s.Grant, c, r.Mode) && (s.Principal == "" || s.Principal == principal) && (s.When == "" || g.condition(s.When).Holds(r, principal))
		}
		if !slices.ContainsFunc(standing, answers) {
			return false
		}
	}
	return true
}

// condition compiles a grant's condition once. One that does not compile never holds.
func (g *grants) condition(source string) policy.Condition {
	if known, ok := g.conditions.Load(source); ok {
		return known.(policy.Condition)
	}
	compiled, _ := policy.ParseCondition(g.root, source)
	g.conditions.Store(source, compiled)
	return compiled
}

// ledgerGrants returns the grants in a foundry's ledger, to which a key that is not nil can add.
func ledgerGrants(f *foundry.Foundry, key ssh.Signer) dispatch.Grants {
	g := &grants{foundry: f, root: catalog.Of(f).Root}
	if key == nil {
		return g
	}
	return keptGrants{g, key}
}

// keptGrants are a [dispatch.GrantKeeper].
type keptGrants struct {
	*grants
	key ssh.Signer
}

// Keep scopes each grant to a principal, so that one tenant's answer is not another's.
func (k keptGrants) Keep(ctx context.Context, q dispatch.Question) error {
	principals := q.Request.Principals
	if len(principals) == 0 {
		principals = []string{""}
	}
	for _, principal := range principals {
		err := k.foundry.GrantWithin(ctx, q.Contract, q.Request.Mode.String(), foundry.Scope{Principal: principal}, k.key, time.Time{})
		if err != nil {
			return err
		}
	}
	return nil
}
