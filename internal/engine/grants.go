package engine

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
)

// grants are the ledger's, as a dispatcher sees them.
type grants struct {
	host       *run.Host
	conditions sync.Map // from its text to a policy.Condition
}

// ledgerGrants returns the grants in the ledger, to which a key that is not nil can add.
func ledgerGrants(host *run.Host, key ssh.Signer) dispatch.Grants {
	g := &grants{host: host}
	if key == nil {
		return g
	}
	return keptGrants{g, key}
}

// principalsOf returns whom a grant must be for: each of a chain or, for a call by no one, "".
func principalsOf(r gate.Request) []string {
	if len(r.Principals) == 0 {
		return []string{""}
	}
	return r.Principals
}

// Granted needs a grant for each principal of a chain, since a sub-agent gets the strictest
// of the answers that it and its parents would get. A ledger that can't be read has none.
func (g *grants) Granted(c contract.ToolContract, r gate.Request) bool {
	view, err := g.host.Ledger.View()
	if err != nil {
		return false
	}
	standing := g.host.Grants(view, c.Name())
	for _, principal := range principalsOf(r) {
		answers := func(grant judge.Grant) bool { return grant.IsFor(c, r.Mode) && g.covers(grant.Scope, r, principal) }
		if !slices.ContainsFunc(standing, answers) {
			return false
		}
	}
	return true
}

func (g *grants) covers(scope judge.Scope, r gate.Request, principal string) bool {
	if scope.Principal != "" && scope.Principal != principal {
		return false
	}
	return scope.When == "" || g.condition(scope.When).Holds(r, principal)
}

// condition compiles a grant's condition once.
func (g *grants) condition(source string) policy.Condition {
	if known, ok := g.conditions.Load(source); ok {
		return known.(policy.Condition)
	}
	compiled, _ := policy.ParseCondition(g.host.Root, source) // one that does not compile never holds
	g.conditions.Store(source, compiled)
	return compiled
}

// keptGrants are a [dispatch.GrantKeeper].
type keptGrants struct {
	*grants
	key ssh.Signer
}

// Keep scopes each grant to a principal, so that one tenant's answer is not another's.
func (k keptGrants) Keep(ctx context.Context, q dispatch.Question) error {
	grant := judge.Grant{Tool: q.Contract.Name(), Digest: q.Contract.Provenance().Digest(), Mode: q.Request.Mode}
	for _, principal := range principalsOf(q.Request) {
		grant.Principal = principal
		if err := k.host.Grant(ctx, grant, k.key); err != nil {
			return err
		}
	}
	return nil
}
