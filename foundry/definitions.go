package foundry

import (
	"context"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Definitions are what an approver must see before signing those of a server's Declared tools.
// Their texts come from the server: escape them for a terminal.
type Definitions struct {
	Server  string
	Digest  string                  // to give to SignDefinitions
	Tools   []contract.ToolContract // Declared; none if each tool is enabled or withheld
	Changes []string                // what differs from those that were last signed
	Current bool                    // each of the tools is signed as it is, so that there is nothing new to sign

	items []ledger.Item
}

// Definitions lists a server, and returns what [Foundry.SignDefinitions] would sign: the
// definition of each of its tools that is not enabled, revoked, or changed since it was enabled.
func (f *Foundry) Definitions(ctx context.Context, server string) (Definitions, error) {
	target, err := f.engine().Target(server)
	if err != nil {
		return Definitions{}, err
	}
	if target.Server == nil || target.Tool != "" {
		err := fmt.Errorf("%s is not a server", text.Line(server))
		return Definitions{}, hint.Wrap(err, "name a server; a script's definition is signed when it is enabled")
	}
	view, err := f.Ledger().View()
	if err != nil {
		return Definitions{}, err
	}
	listed, err := target.Server.Definitions(ctx, view)
	if err != nil {
		return Definitions{}, fmt.Errorf("the definitions of %s can't be signed: %w", server, err)
	}
	d := Definitions{Server: server, Current: true}
	var lines []string
	for _, tool := range listed {
		d.Tools = append(d.Tools, tool.Contract)
		d.items = append(d.items, tool.Entry)
		d.Current = d.Current && tool.DefinitionSigned
		for _, change := range tool.Changes {
			d.Changes = append(d.Changes, tool.Entry.Name+": "+change)
		}
		lines = append(lines, digestLine(tool.Entry.Name, tool.Entry.Digest))
	}
	d.Digest = digestOfLines("toolgrade pin v1", lines)
	return d, nil
}

// SignDefinitions signs a server's definitions, if they still have the digest that was seen. From
// then on a tool whose definition changes is withheld, and so is a new one. It makes nothing Trusted.
func (f *Foundry) SignDefinitions(ctx context.Context, server string, approver ssh.Signer, digest string) error {
	d, err := f.Definitions(ctx, server)
	switch {
	case err != nil:
		return err
	case len(d.Tools) == 0:
		return refused("the server %s has no Declared tool", server)
	case d.Digest != digest:
		return notReviewed("pin", server, d.Digest)
	}
	return f.enter(ctx, ledger.Entry{Kind: ledger.Definitions, Tools: d.items}, approver)
}
