package foundry

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Definitions are what an approver must see before pinning a server. Their texts come
// from the server: escape them for a terminal.
type Definitions struct {
	Server  string
	Digest  string                  // to give to Pin
	Tools   []contract.ToolContract // Declared
	Changes []string                // what differs from the last pin
	Current bool                    // each of the tools is pinned as it is, so that there is nothing new to sign

	entries []ledger.Item
}

// Definitions lists a server, and returns what [Foundry.Pin] would sign: the definition of
// each of its tools that is not enabled, revoked, or changed since it was enabled.
func (f *Foundry) Definitions(ctx context.Context, server string) (Definitions, error) {
	t, err := f.target(server)
	if err != nil {
		return Definitions{}, err
	}
	if t.server == nil || t.tool != "" {
		return Definitions{}, hint.Wrap(fmt.Errorf("%s is not a server", text.Line(server)), "name a server; a script's definition is signed by `toolgrade enable`")
	}
	view, err := f.catalog.Ledger.View()
	if err != nil {
		return Definitions{}, err
	}
	listed, err := t.server.Definitions(ctx, view)
	if err != nil {
		return Definitions{}, fmt.Errorf("%s can't be pinned: %w", server, err)
	}
	if len(listed) == 0 {
		err := hint.Mark(fmt.Errorf("the server %s has no Declared tool to pin", server), source.ErrNothingToPin)
		return Definitions{}, refuse(err, "see its tools with `toolgrade list`")
	}
	d := Definitions{Server: server, Current: true}
	var lines []byte
	for _, tool := range listed {
		d.Tools, d.entries = append(d.Tools, tool.Contract), append(d.entries, tool.Entry)
		lines = fmt.Appendf(lines, "%s %s\n", rawjson.Quote(tool.Entry.Name), tool.Entry.Digest)
		d.Current = d.Current && tool.Pinned()
		for _, change := range tool.Changes {
			d.Changes = append(d.Changes, tool.Entry.Name+": "+change)
		}
	}
	d.Digest = rawjson.Digest("toolgrade pin v1", rawjson.Quote(string(lines)))
	return d, nil
}

// Pin signs a server's definitions, if they still have the digest that was seen. From then on a
// tool whose definition changes is withheld, and so is a new one. It makes nothing Trusted.
func (f *Foundry) Pin(ctx context.Context, server string, approver ssh.Signer, digest string) error {
	d, err := f.Definitions(ctx, server)
	if err != nil {
		return err
	}
	if d.Digest != digest {
		return refuse(fmt.Errorf("%s is not what was reviewed: its digest is %s", server, d.Digest), "review it again with `toolgrade pin %s`", server)
	}
	_, err = f.catalog.Ledger.Append(ctx, ledger.Entry{Kind: ledger.Definitions, Project: f.catalog.Project, Tools: slices.Clone(d.entries)}, approver)
	return err
}
