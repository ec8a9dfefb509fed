package foundry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Terms are what an approver signs.
type Terms struct {
	Digest  string        // the Digest of the Review that was seen
	Risk    contract.Risk // zero for each Report's own
	Expires time.Time     // zero for never
}

// Enable signs a review. It refuses if the tool or the server is no longer what was reviewed.
func (f *Foundry) Enable(ctx context.Context, name string, approver ssh.Signer, terms Terms) error {
	if terms.Risk > contract.Destructive {
		return fmt.Errorf("%v is not a risk", terms.Risk)
	}
	var tools []ledger.Tool
	reviewed := func(view *ledger.View) error {
		r, err := f.review(ctx, view, name)
		if err != nil {
			return err
		}
		var now []ledger.Tool
		for _, t := range r.Tools {
			if terms.Risk != 0 {
				t.Risk = terms.Risk
			}
			now = append(now, ledger.Tool{Name: t.Contract.Name(), Digest: t.Digest, Witness: t.witness, Confined: t.Confined, Risk: t.Risk.String()})
		}
		if r.Digest != terms.Digest || tools != nil && !slices.EqualFunc(tools, now, func(a, b ledger.Tool) bool { return a.Witness == b.Witness }) {
			return refuse(fmt.Errorf("%s is not what was reviewed: its digest is %s", text.Line(name), r.Digest), "review it again with `toolgrade enable %s`", text.Word(name))
		}
		tools = now
		return nil
	}
	view, err := f.ledger.View()
	if err == nil {
		err = reviewed(view)
	}
	if err == nil {
		_, err = f.ledger.Append(ctx, ledger.Entry{Kind: ledger.Enable, Project: f.project, Tools: tools, Expires: terms.Expires}, approver, reviewed)
	}
	if err == nil {
		f.prune(ctx)
	}
	return err
}

// Revoke withholds a tool, or each tool of a server that the ledger knows, from its next
// call on, and ends its grants. It needs no key, and returns the names.
func (f *Foundry) Revoke(ctx context.Context, name string) ([]string, error) {
	return f.record(ctx, ledger.Revoke, name, nil)
}

// Declare signs a tool's return to Declared, or that of each tool of a server that the
// ledger knows: it is no longer withheld, and no longer Trusted. It returns the names.
func (f *Foundry) Declare(ctx context.Context, name string, approver ssh.Signer) ([]string, error) {
	return f.record(ctx, ledger.Declare, name, approver)
}

func (f *Foundry) record(ctx context.Context, kind ledger.Kind, name string, approver ssh.Signer) ([]string, error) {
	list, err := f.meant(ctx, name)
	if err != nil {
		return nil, err
	}
	e := ledger.Entry{Kind: kind, Project: f.project}
	for _, name := range list {
		e.Tools = append(e.Tools, ledger.Tool{Name: name})
	}
	if _, err = f.ledger.Append(ctx, e, approver); err != nil {
		return nil, err
	}
	return list, nil
}

// meant returns the tools that a name stands for. It starts no server for a name that the ledger knows.
func (f *Foundry) meant(ctx context.Context, name string) ([]string, error) {
	view, err := f.ledger.View()
	if err != nil {
		return nil, err
	}
	src := f.current("")
	isServer := src.server(name) != nil
	list := slices.DeleteFunc(slices.Clone(view.Names(f.project)), func(known string) bool {
		return known != name && (!isServer || !strings.HasPrefix(known, name+"__") || src.named[known] != nil)
	})
	if len(list) > 0 {
		return list, nil
	}
	if isServer {
		return nil, refuse(fmt.Errorf("no tool of the server %s is adopted", name), "name one tool, or deny them all with a rule in the policy")
	}
	v, err := f.find(ctx, name, false)
	if err != nil {
		return nil, err
	}
	return []string{v.contract.Name()}, nil
}
