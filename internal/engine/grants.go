package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/run"
)

// grants are the ledger's, as a dispatcher sees them.
type grants struct {
	host       *run.Host
	conditions sync.Map // from its text to a rulebook.Condition
}

// ledgerGrants returns the grants in the ledger, to which a key that is not nil can add.
func (e *Engine) ledgerGrants(key ssh.Signer) dispatch.Grants {
	g := &grants{host: e.host}
	if key == nil {
		return g
	}
	return keptGrants{grants: g, engine: e, key: key}
}

// Grants returns the signed grants in the ledger.
func (e *Engine) Grants() dispatch.Grants { return e.ledgerGrants(nil) }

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
	if scope.ArgsHash != "" && scope.ArgsHash != r.ArgsHash() {
		return false
	}
	if !scope.Commands.Allow(r.Args) {
		return false
	}
	return scope.When == "" || g.condition(scope.When).Holds(r, principal)
}

// condition compiles a grant's condition once.
func (g *grants) condition(source string) rulebook.Condition {
	if known, ok := g.conditions.Load(source); ok {
		return known.(rulebook.Condition)
	}
	compiled, _ := rulebook.Compile(g.host.Root, source) // one that does not compile never holds
	g.conditions.Store(source, compiled)
	return compiled
}

// keptGrants are a [dispatch.ArgsGrantKeeper].
type keptGrants struct {
	*grants
	engine *Engine
	key    ssh.Signer
}

func (k keptGrants) Keep(ctx context.Context, q dispatch.Question) error {
	return k.keep(ctx, q, judge.Scope{})
}

// KeepForArgs signs only a hash of the arguments, since they may be secret and a ledger forgets nothing.
func (k keptGrants) KeepForArgs(ctx context.Context, q dispatch.Question) error {
	hash := q.Request.ArgsHash()
	if hash == "" { // which would set no limit
		return errors.New("the question has no arguments")
	}
	return k.keep(ctx, q, judge.Scope{ArgsHash: hash})
}

// keep scopes each grant to a principal, so that one tenant's answer is not another's.
func (k keptGrants) keep(ctx context.Context, q dispatch.Question, scope judge.Scope) error {
	var grants []judge.Grant
	for _, principal := range principalsOf(q.Request) {
		scope.Principal = principal
		grants = append(grants, judge.Grant{Mode: q.Request.Mode, Scope: scope})
	}
	return k.engine.Grant(ctx, q.Contract, grants, k.key)
}

// Grant signs the terms of some grants for a contract.
func (e *Engine) Grant(ctx context.Context, c contract.ToolContract, terms []judge.Grant, key ssh.Signer) error {
	digest := e.digestToGrant(ctx, c)
	for _, grant := range terms {
		grant.Tool = c.Name()
		grant.Digest = digest
		if err := e.host.Grant(ctx, grant, key); err != nil {
			return err
		}
	}
	if shown := c.Provenance().Digest(); shown != digest {
		// Those would go on answering for code that the new digest covers, and theirs does not.
		return e.host.EndGrants(ctx, c.Name(), shown)
	}
	return nil
}

// digestToGrant returns the digest that a new grant for a contract names.
func (e *Engine) digestToGrant(ctx context.Context, c contract.ToolContract) string {
	shown := c.Provenance().Digest()
	view, err := e.host.Ledger.View()
	if err != nil {
		return shown // signing it will fail
	}
	// Only a grant keeps an earlier digest in use, so with none there is no need to look at the tool.
	if !slices.ContainsFunc(e.host.Grants(view, c.Name()), func(g judge.Grant) bool { return g.Digest == shown }) {
		return shown
	}
	j, err := e.Find(ctx, c.Name(), false)
	if err != nil {
		return shown // one of the host's own
	}
	return j.DigestToGrant(shown)
}
