package foundry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// A Grant is a standing answer to a policy's "ask", for one digest of a tool in one mode.
// Its fields are Tool, Digest, Mode, Approver, Expires and a [Scope].
type Grant = judge.Grant

// A Scope limits a grant to some calls. Its field When is a condition, as in a policy's rule,
// Principal is the one principal that it is for, ArgsHash is the [gate.Request.ArgsHash] of
// the only arguments that it is for, and Commands is from [CommandsOf]. An empty one sets no
// limit, and a call must be within all the others.
type Scope = judge.Scope

// Commands limit a grant as the key commands limits an allow rule. The method Patterns lists them.
type Commands = judge.Commands

// CommandsOf returns the limit to patterns such as "go test *". With none, it allows nothing.
// A question about the shell suggests some, in its field Commands.
func CommandsOf(patterns ...string) Commands { return judge.CommandsOf(patterns...) }

// Grant signs a standing grant for a contract as it is: one for each scope or, with none, one
// for every call. A grant never lifts a denial, a ceiling or a fence, and makes nothing Trusted.
func (f *Foundry) Grant(
	ctx context.Context, c contract.ToolContract, mode gate.Mode, approver ssh.Signer, expires time.Time,
	scopes ...Scope,
) error {
	if c.Name() == "" {
		return errors.New("a grant needs a contract")
	}
	if mode.IsPlan() && mode != gate.Plan {
		return fmt.Errorf("%q is not a mode", string(mode))
	}
	if err := checkExpiry(expires); err != nil {
		return err
	}
	for _, scope := range scopes {
		if err := scope.Commands.Check(); err != nil {
			return err
		}
		if scope.When == "" {
			continue
		}
		if _, err := rulebook.Compile(f.host().Root, scope.When); err != nil {
			return err
		}
	}
	if len(scopes) == 0 {
		scopes = []Scope{{}}
	}
	var terms []Grant
	for _, scope := range scopes {
		terms = append(terms, Grant{Mode: mode, Expires: expires, Scope: scope})
	}
	return f.engine().Grant(ctx, c, terms, approver)
}

// Grants returns the grants that stand, for the named tools or else for all.
func (f *Foundry) Grants(names ...string) (grants []Grant, err error) {
	view, err := f.Ledger().View()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = view.Names(f.host().Project)
	}
	for _, name := range names {
		grants = append(grants, f.host().Grants(view, name)...)
	}
	return grants, nil
}

// Ungrant ends the standing grants of a tool, or of a server's tools. It returns the names.
func (f *Foundry) Ungrant(ctx context.Context, name string) ([]string, error) {
	return f.enterFor(ctx, ledger.Ungrant, name, nil)
}
