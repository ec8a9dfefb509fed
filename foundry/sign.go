package foundry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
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
//
// The review may be another host's, on the same ledger. Its witness's report stays on that host, since a tool's
// output may be private, and the store's word that there was a witness is not trusted. So this host witnesses the
// tools again, signs only if they pass with the same digest, and names this second report in the signature.
//
// It does so only for confined reads. For a writer, or a tool that is adopted unconfined, it runs nothing, since
// their cases could write, and returns [ErrNotWitnessedHere]: call [Foundry.Adopt] here, and then Enable with the
// same digest. A read that passed only with an [AdoptOptions.Input] needs that too, or the input as a written case.
func (f *Foundry) Enable(ctx context.Context, name string, approver ssh.Signer, terms Terms) error {
	if terms.Risk > contract.Destructive {
		return fmt.Errorf("%v is not a risk", terms.Risk)
	}
	if err := checkExpiry(terms.Expires); err != nil {
		return err
	}
	if err := f.witnessHere(ctx, name, approver, terms.Digest); err != nil {
		return err
	}
	view, err := f.Ledger().View()
	if err != nil {
		return err
	}
	items, err := f.toSign(ctx, view, name, terms)
	if err != nil {
		return err
	}
	// Another process may append first. The entry goes in only after a ledger in which this still holds.
	stillReviewed := func(view *ledger.View) error {
		now, err := f.toSign(ctx, view, name, terms)
		sameWitness := func(a, b ledger.Item) bool { return a.Witness == b.Witness }
		if err == nil && !slices.EqualFunc(items, now, sameWitness) {
			return notReviewed("enable", name, terms.Digest)
		}
		return err
	}
	entry := ledger.Entry{Kind: ledger.Enable, Tools: items, Expires: terms.Expires}
	if err := f.enter(ctx, entry, approver, stillReviewed); err != nil {
		return err
	}
	f.engine().Tidy(ctx)
	return nil
}

// toSign returns the tools of a review as an enablement names them, if it has the digest that was seen.
func (f *Foundry) toSign(ctx context.Context, view *ledger.View, name string, terms Terms) ([]ledger.Item, error) {
	r, err := f.review(ctx, view, name)
	switch {
	case err != nil:
		return nil, err
	case r.Digest == "":
		return nil, cannotEnable(name, judge.ErrOutdated)
	case r.Digest != terms.Digest:
		return nil, notReviewed("enable", name, r.Digest)
	}
	var items []ledger.Item
	for _, t := range r.Tools {
		item := ledger.Item{
			Name: t.Contract.Name(), Digest: t.Digest, Witness: t.witness, Confined: t.Confined,
			Risk: cmp.Or(terms.Risk, t.Risk).String(),
		}
		if terms.Keep {
			item.Mode = standing.Keep
		}
		items = append(items, item)
	}
	return items, nil
}

func notReviewed(command, name, digest string) error {
	err := refused("%s is not what was reviewed: its digest is %s", text.Line(name), digest)
	return hint.Command(err, "review it again", "review it again with `toolgrade %s %s`", command, text.Word(name))
}

// checkExpiry refuses to sign what would never count.
func checkExpiry(expires time.Time) error {
	if !expires.IsZero() && !expires.After(time.Now()) {
		err := fmt.Errorf("the expiry %s has passed", expires.Format(time.RFC3339))
		return hint.Wrap(err, "give a later one, or none")
	}
	return nil
}
