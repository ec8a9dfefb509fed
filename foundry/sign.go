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
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source/server"
	"github.com/toolgrade/toolgrade/internal/standing"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Terms are what an approver signs.
type Terms struct {
	Digest  string        // the Digest of the Review that was seen
	Risk    contract.Risk // zero for each Report's own
	Expires time.Time     // zero for never
	Keep    bool          // the versions that are enabled now stay so, each on its own terms
}

// Enable signs a review. It refuses if the tool or the server is no longer what was reviewed.
func (f *Foundry) Enable(ctx context.Context, name string, approver ssh.Signer, terms Terms) error {
	if terms.Risk > contract.Destructive {
		return fmt.Errorf("%v is not a risk", terms.Risk)
	}
	if err := checkExpiry(terms.Expires); err != nil {
		return err
	}
	mode := ""
	if terms.Keep {
		mode = standing.Keep
	}
	var tools []ledger.Item
	reviewed := func(view *ledger.View) error {
		r, err := f.review(ctx, view, name)
		if err != nil {
			return err
		}
		var now []ledger.Item
		for _, t := range r.Tools {
			if terms.Risk != 0 {
				t.Risk = terms.Risk
			}
			now = append(now, ledger.Item{Name: t.Contract.Name(), Digest: t.Digest, Witness: t.witness, Confined: t.Confined, Risk: t.Risk.String(), Mode: mode})
		}
		if r.Digest != terms.Digest || tools != nil && !slices.EqualFunc(tools, now, func(a, b ledger.Item) bool { return a.Witness == b.Witness }) {
			return refuse(fmt.Errorf("%s is not what was reviewed: its digest is %s", text.Line(name), r.Digest), "review it again with `toolgrade enable %s`", text.Word(name))
		}
		tools = now
		return nil
	}
	view, err := f.catalog.Ledger.View()
	if err == nil {
		err = reviewed(view)
	}
	if err == nil {
		_, err = f.catalog.Ledger.Append(ctx, ledger.Entry{Kind: ledger.Enable, Project: f.catalog.Project, Tools: tools, Expires: terms.Expires}, approver, reviewed)
	}
	if err == nil {
		f.prune(ctx)
	}
	return err
}

// checkExpiry refuses to sign what would never count.
func checkExpiry(expires time.Time) error {
	if !expires.IsZero() && !expires.After(time.Now()) {
		return hint.Wrap(fmt.Errorf("the expiry %s has passed", expires.Format(time.RFC3339)), "give a later one, or none")
	}
	return nil
}

// Revoke withholds a tool, or each tool of a server that the ledger knows, from its next
// call on, and ends its grants. It needs no key, and returns the names. It refuses a tool
// that the host supplies, which only policy can stop.
func (f *Foundry) Revoke(ctx context.Context, name string) ([]string, error) {
	if f.hostSupplies(name) {
		return nil, refuse(fmt.Errorf("%s is no script or server of this workspace, so the ledger can't withhold it", text.Line(name)),
			"if the host supplies it, deny it with a rule in the policy; `toolgrade grant %s --revoke` ends its grants", text.Word(name))
	}
	return f.record(ctx, ledger.Revoke, name, nil)
}

// hostSupplies reports whether a call of the name may never reach the foundry. The command
// is not told of a host's tools, but knows one by a grant that has nothing else behind it.
func (f *Foundry) hostSupplies(name string) bool {
	if slices.Contains(f.catalog.Reserved, name) {
		return true
	}
	src := f.catalog.Current("")
	ofServer := func(s *server.Server) bool { return strings.HasPrefix(name+"__", s.Prefix) }
	view, err := f.catalog.Ledger.View()
	if err != nil || src.Err != nil || src.Named[name] != nil || slices.ContainsFunc(src.Servers, ofServer) {
		return false
	}
	h, _ := f.catalog.History(view, name)
	return h.Adoption == nil && !h.Enabled() && slices.Contains(view.Names(f.catalog.Project), name)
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
	e := ledger.Entry{Kind: kind, Project: f.catalog.Project}
	for _, name := range list {
		e.Tools = append(e.Tools, ledger.Item{Name: name})
	}
	if _, err = f.catalog.Ledger.Append(ctx, e, approver); err != nil {
		return nil, err
	}
	return list, nil
}

// meant returns the tools that a name stands for. It starts no server for a name that the ledger knows.
func (f *Foundry) meant(ctx context.Context, name string) ([]string, error) {
	view, err := f.catalog.Ledger.View()
	if err != nil {
		return nil, err
	}
	src := f.catalog.Current("")
	isServer := src.Server(name) != nil
	list := slices.DeleteFunc(slices.Clone(view.Names(f.catalog.Project)), func(known string) bool {
		return known != name && (!isServer || !strings.HasPrefix(known, name+"__") || src.Named[known] != nil)
	})
	if len(list) > 0 {
		return list, nil
	}
	if isServer {
		return nil, refuse(fmt.Errorf("no tool of the server %s is adopted", name), "name one tool, or deny them all with a rule in the policy")
	}
	j, err := f.catalog.Find(ctx, name, false)
	if err != nil {
		return nil, err
	}
	return []string{j.Contract.Name()}, nil
}
