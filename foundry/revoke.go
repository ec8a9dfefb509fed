package foundry

import (
	"context"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// Revoke withholds a tool, or each tool of a server that the ledger knows, from its next
// call on, and ends its grants. It needs no key, and returns the names. It refuses a tool
// that the host supplies, which only policy can stop.
func (f *Foundry) Revoke(ctx context.Context, name string) ([]string, error) {
	if f.hostSupplies(name) {
		const deny = "if the host supplies it, deny it with a rule in the policy"
		err := refused("%s is no script or server of this workspace, so the ledger can't withhold it", text.Line(name))
		return nil, hint.Command(err, deny, deny+"; `toolgrade grant %s --revoke` ends its grants", text.Word(name))
	}
	return f.enterFor(ctx, ledger.Revoke, name, nil)
}

// hostSupplies reports whether a call of the name may never reach the foundry. The command
// is not told of a host's tools, but knows one by a grant that has nothing else behind it.
func (f *Foundry) hostSupplies(name string) bool {
	if f.engine().IsReserved(name) {
		return true
	}
	src := f.engine().Sources()
	view, err := f.Ledger().View()
	if err != nil || src.Err != nil || !src.Resolve(name).IsNothing() {
		return false
	}
	history, _ := f.host().History(view, name)
	return history.Adoption == nil && !history.Enabled() && slices.Contains(view.Names(f.host().Project), name)
}

// Declare signs a tool's return to Declared, or that of each tool of a server that the
// ledger knows: it is no longer withheld, and no longer Trusted. It returns the names.
func (f *Foundry) Declare(ctx context.Context, name string, approver ssh.Signer) ([]string, error) {
	return f.enterFor(ctx, ledger.Declare, name, approver)
}

// enterFor adds an entry that names each tool which a name stands for.
func (f *Foundry) enterFor(ctx context.Context, kind ledger.Kind, name string, approver ssh.Signer) ([]string, error) {
	names, err := f.meant(ctx, name)
	if err != nil {
		return nil, err
	}
	entry := ledger.Entry{Kind: kind}
	for _, name := range names {
		entry.Tools = append(entry.Tools, ledger.Item{Name: name})
	}
	if err := f.enter(ctx, entry, approver); err != nil {
		return nil, err
	}
	return names, nil
}

// meant returns the tools that a name stands for. It goes by the ledger first, so that what is
// revoked need not load, start or even exist, and a name with two meanings stands for both.
func (f *Foundry) meant(ctx context.Context, name string) (names []string, err error) {
	view, err := f.Ledger().View()
	if err != nil {
		return nil, err
	}
	src := f.engine().Sources()
	server := src.Resolve(name).Server
	isAbsent := src.Resolve(name).IsNothing() // it was removed, or this replica has not read it yet
	for _, s := range src.Resolve(name).Scripts {
		names = append(names, s.Contract.Name())
	}
	for _, known := range view.Names(f.host().Project) {
		m := src.Resolve(known)
		ofServer := m.Scripts == nil && slices.Contains(m.Owners, server)
		ofAbsentServer := isAbsent && m.IsNothing() && toolname.Under(name, known)
		if known == name || ofServer || ofAbsentServer {
			names = append(names, known)
		}
	}
	switch {
	case len(names) > 0:
		return text.Distinct(names), nil
	case server != nil:
		err := refused("no tool of the server %s is adopted", name)
		return nil, hint.Wrap(err, "name one tool, or deny them all with a rule in the policy")
	}
	j, err := f.engine().Find(ctx, name, false)
	if err != nil {
		return nil, err
	}
	return []string{j.Contract.Name()}, nil
}
