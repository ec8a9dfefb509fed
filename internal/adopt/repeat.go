package adopt

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// ErrNotWitnessedHere is the cause for which an adoption in the ledger can't be enabled on this host.
var ErrNotWitnessedHere = errors.New("it was not witnessed on this host")

// Repeats are adoptions of confined reads that this host has not seen, as a digest for each tool's name.
//
// They come from the ledger, to which anyone can append. So nothing is taken from them but which tools
// to witness: the code and the findings are looked for afresh, and must come to the same digests.
type Repeats map[string]string

// include goes by the tool's own claim, so that no entry in the ledger can have a writer's case run.
func (r Repeats) include(c contract.ToolContract) bool {
	return r[c.Name()] != "" && c.Claims().ReadOnly == contract.Yes
}

// checkRepeated refuses an attempt in which a repeated tool did not pass with its digest. Such an
// attempt is not recorded, so that a host which lacks something takes no adoption from the others.
func (a *adoption) checkRepeated(t attempt) error {
	if a.Repeats == nil {
		return nil
	}
	unlike := func(name, how string) error {
		err := fmt.Errorf("%w, and now that it has been, %s %s", ErrNotWitnessedHere, text.Line(name), how)
		return hint.Mark(err, ErrRefused)
	}
	sightings := map[string]sighting{}
	for _, s := range t.sightings {
		sightings[s.subject.Contract.Name()] = s
	}
	for name, digest := range a.Repeats {
		s, isListed := sightings[name]
		s.subject.Build = t.build
		switch {
		case !isListed:
			return unlike(name, "is not among its reads")
		case s.refusal != nil:
			return s.refusal
		case s.seen.Verdict != witness.Passed:
			return unlike(name, "does not pass: "+cmp.Or(s.seen.Reason, s.seen.Verdict))
		case s.subject.Item(s.confined).Digest != digest:
			return unlike(name, "has another digest")
		}
	}
	return nil
}

// stillPending refuses to record a repeat once the adoption that it repeats can't be enabled. A new adoption
// may be enabled after a revocation, so this one would undo a revocation that came while it ran.
func (a *adoption) stillPending(view *ledger.View) error {
	for name := range a.Repeats {
		if history, now := a.host.History(view, name); history.Pending(now) == nil {
			return hint.Mark(fmt.Errorf("%s was withdrawn while it was being witnessed", text.Line(name)), ErrRefused)
		}
	}
	return nil
}

// mayJoin reports whether one more tool may take its findings from a basis.
func (a *adoption) mayJoin(b judge.Basis) bool {
	if a.Repeats != nil {
		return b.Rank == judge.Counting
	}
	return b.Rank != judge.Lapsed
}
