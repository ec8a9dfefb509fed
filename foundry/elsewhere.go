package foundry

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
)

// witnessHere repeats the witness of what another host has adopted under a digest, if there is any such thing.
//
// That host's report is not here, since a tool's output may be private. And its word in the ledger
// counts for nothing, since whoever can write the store could have put it there. So this host sees for
// itself. It runs only confined reads: the approver is about to let those run with any arguments.
// It adds no power, and what is then signed is checked as after any adoption.
func (f *Foundry) witnessHere(ctx context.Context, name string, approver ssh.Signer, digest string) error {
	target, err := f.engine().Target(name)
	if err != nil {
		return err
	}
	view, err := f.Ledger().Latest(ctx) // the other host may have appended a moment ago
	if err != nil {
		return err
	}
	repeats := adopt.Repeats{}
	for _, c := range withDigest(target, f.candidates(ctx, view, target), digest) {
		if _, here := adopt.Seen(f.host().State, c.adopted); here {
			continue
		}
		if !c.Matches(c.adopted) && !c.lacksItsPackage() {
			return cannotEnable(name, errChanged)
		}
		if !c.adopted.Confined || c.Contract.Claims().ReadOnly != contract.Yes {
			const why = "%w, and the cases of %s could write, so they are not run again unasked"
			return cannotEnable(name, fmt.Errorf(why, ErrNotWitnessedHere, text.Line(c.Contract.Name())))
		}
		repeats[c.Contract.Name()] = c.adopted.Digest
	}
	if len(repeats) == 0 {
		return nil
	}
	if !isApprover(view, approver) {
		return hint.Wrap(fmt.Errorf("the key is %w", ledger.ErrNotApprover), "sign with an approver's key")
	}
	if _, err := adopt.Run(ctx, f.engine(), adopt.Request{Target: target, Repeats: repeats}); err != nil {
		err = fmt.Errorf("%s can't be enabled: %w", text.Line(name), err)
		return hint.Wrap(err, "adopt it here, or enable it on the host that adopted it")
	}
	return nil
}

func isApprover(view *ledger.View, signer ssh.Signer) bool {
	if signer == nil {
		return false
	}
	isSigners := func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signer.PublicKey().Marshal()) }
	return slices.ContainsFunc(view.Approvers(), isSigners)
}

// withDigest returns the candidates whose review had a digest, going by the ledger alone. A
// server's review has the tools that were adopted with one and the same code.
func withDigest(t engine.Target, candidates []candidate, digest string) []candidate {
	byRecipe := map[judge.RecipeSum][]candidate{}
	for _, c := range candidates {
		if record, ok := judge.ReadRecord(c.adopted); ok && !judge.Outdated(c.adopted) {
			byRecipe[record.Run.Sum()] = append(byRecipe[record.Run.Sum()], c)
		}
	}
	for _, together := range byRecipe {
		if digestOf(t, together) == digest {
			return together
		}
	}
	return nil
}

// lacksItsPackage reports whether the tool is written as it was adopted, with a package that is not
// installed here. Only a witness can then tell whether the code is the same.
func (c candidate) lacksItsPackage() bool {
	record, ok := judge.ReadRecord(c.adopted)
	if !ok || record.Run.Summary == nil || record.Run.Summary.Package == nil {
		return false
	}
	asAdopted := c.Build.Recipe
	asAdopted.Summary = record.Run.Summary
	asAdopted.Findings = record.Run.Findings
	return asAdopted.Sum() == record.Run.Sum()
}
