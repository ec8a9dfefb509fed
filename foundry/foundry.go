package foundry

import (
	"context"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
)

// A Foundry is an open workspace, as an approver sees it. It follows edits to the workspace
// and the ledger, is safe for concurrent use, and lasts until the workspace is closed.
type Foundry engine.Engine

func (f *Foundry) engine() *engine.Engine { return (*engine.Engine)(f) }
func (f *Foundry) host() *run.Host        { return f.engine().Host() }

// The refusals, for [errors.Is].
var (
	// ErrRefused marks an adoption or a signature that the rules of trust do not allow.
	ErrRefused = adopt.ErrRefused
	// ErrStaysDeclared is that case for what by its nature can't become a fact, such as a remote server.
	ErrStaysDeclared = adopt.ErrStaysDeclared
	// ErrNotWitnessedHere is that case for what only another host has witnessed. To go on, adopt it on this one.
	ErrNotWitnessedHere = adopt.ErrNotWitnessedHere
)

func refused(format string, args ...any) error {
	return hint.Mark(fmt.Errorf(format, args...), ErrRefused)
}

// Ledger returns the ledger, for its approvers, its log and its backups.
func (f *Foundry) Ledger() *ledger.Ledger { return f.host().Ledger }

// Lookup returns the tool with a name or an alias, unless it is withheld. It starts only a server
// that the name could belong to and, with readOnly, only as its tools were enabled to run.
func (f *Foundry) Lookup(ctx context.Context, name string, readOnly bool) (contract.Tool, error) {
	return f.engine().Lookup(ctx, name, readOnly)
}

// enter adds an entry for this project to the ledger.
func (f *Foundry) enter(
	ctx context.Context, e ledger.Entry, approver ssh.Signer, checks ...func(*ledger.View) error,
) error {
	e.Project = f.host().Project
	_, err := f.Ledger().Append(ctx, e, approver, checks...)
	return err
}

// Pruned is what [Foundry.Prune] did. Removed counts the folders and Bytes what they held. Left
// names those that may hold a tool's data. Busy says that nothing was done, since an adoption is under way.
type Pruned = pin.Pruned

// Prune removes, from the state folder, each copy of code, installed package and witness's
// report that no project's enablement or last adoption refers to, and the shell's caches.
func (f *Foundry) Prune() (Pruned, error) { return f.engine().Prune(true) }
