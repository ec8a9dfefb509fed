// Package foundry is the one place where a claim becomes a fact. It holds a
// workspace's scripts and MCP servers, and makes a tool Trusted only while it finds
// all three of a passed witness, an approver's signature and a matching digest.
//
// [Foundry.Adopt] pins and witnesses, [Foundry.Review] shows what would be signed,
// [Foundry.Enable] signs, and [Foundry.Revoke] withdraws. A Foundry is a dispatcher's
// catalog, and its tools check their own standing at every call. Most programs get one
// from toolgrade.Open.
package foundry

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Config says where a foundry's files are.
type Config struct {
	Dir      string       // the workspace, in which init has been run
	Home     string       // the state folder; "" for $TOOLGRADE_HOME or the default
	Store    ledger.Store // nil for the file in Home; the foundry closes it
	Reserved []string     // names that no script or server may take, such as built-ins'
	Logger   *slog.Logger

	// Forbids returns an error for a tool that must not be witnessed unconfined.
	Forbids func(name string) error
}

// A Foundry follows edits to the workspace and the ledger. It is safe for concurrent use.
type Foundry struct {
	catalog *catalog.Catalog
	forbids func(name string) error
}

func init() {
	catalog.Of = func(f catalog.Face) *catalog.Catalog { return f.(*Foundry).catalog }
	catalog.FaceOf = func(c *catalog.Catalog, forbids func(string) error) catalog.Face {
		return &Foundry{catalog: c, forbids: forbids}
	}
}

// Open reads a workspace. It starts no server.
func Open(ctx context.Context, c Config) (*Foundry, error) {
	places, err := workspace.Locate(c.Dir, c.Home)
	if err != nil {
		if c.Store != nil {
			c.Store.Close()
		}
		return nil, err
	}
	opened, err := catalog.Open(ctx, places, c.Store, cmp.Or(c.Logger, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	opened.Reserved = c.Reserved
	return &Foundry{catalog: opened, forbids: c.Forbids}, nil
}

// Ledger returns the ledger, for its approvers, its log and its backups.
func (f *Foundry) Ledger() *ledger.Ledger { return f.catalog.Ledger }

// Close ends every process that the foundry has started.
func (f *Foundry) Close() error { return f.catalog.Close() }

// Lookup returns the tool with a name or an alias. It starts only a server that the
// name could belong to and, with readOnly, only as its tools were enabled to run.
func (f *Foundry) Lookup(ctx context.Context, name string, readOnly bool) (contract.Tool, error) {
	j, err := f.catalog.Find(ctx, name, readOnly)
	if err != nil {
		return contract.Tool{}, err
	}
	if j.Withheld != nil {
		return contract.Tool{}, j.Withheld
	}
	return j.Tool, nil
}

// Tools returns the tools that are not withheld or, with readOnly, the trusted read-only ones.
func (f *Foundry) Tools(ctx context.Context, readOnly bool) []contract.Tool {
	return f.catalog.Tools(ctx, readOnly, catalog.EveryServer)
}
