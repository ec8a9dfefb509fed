package adopt

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// record puts an attempt in the ledger. Neither entry needs a signature, since neither adds power.
func (a *adoption) record(t attempt) (Result, error) {
	result := Result{Build: t.build}
	adopted := ledger.Entry{Kind: ledger.Adopt, Project: a.host.Project}
	revoked := ledger.Entry{Kind: ledger.Revoke, Project: a.host.Project}
	for _, s := range t.sightings {
		o, err := a.complete(s, t.build)
		if err != nil {
			return Result{}, err
		}
		result.Outcomes = append(result.Outcomes, o)
		// A lack of a case or a host says nothing against an earlier witness, so that one stays the last.
		inconclusive := slices.Contains([]string{witness.NeedsCase, witness.NeedsHost, witness.NeedsRequest}, o.Seen.Verdict)
		isWrongGuess := o.ByName && o.Seen.Verdict != witness.Passed // no one has made that claim
		if o.Refusal == nil && !inconclusive && !isWrongGuess && !o.Unclaimed {
			adopted.Tools = append(adopted.Tools, o.Item)
		}
		if o.Revoked {
			revoked.Tools = append(revoked.Tools, ledger.Item{Name: o.Item.Name})
		}
	}
	if t.passes() > 0 {
		if err := a.pins.Keep(t.build.Code); err != nil {
			return Result{}, err
		}
	}
	for _, entry := range []ledger.Entry{adopted, revoked} {
		if len(entry.Tools) == 0 {
			continue
		}
		if _, err := a.host.Ledger.Append(a.ctx, entry, nil, a.stillPending); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

// complete gives a sighting its digest, now that all of the code is known, and saves a report that passed.
func (a *adoption) complete(s sighting, build *judge.Build) (Outcome, error) {
	o := Outcome{Subject: s.subject, Seen: s.seen, Refusal: s.refusal, ByName: s.byName}
	if o.Refusal != nil {
		return o, nil
	}
	o.Subject.Build = build
	o.Item = o.Subject.Item(s.confined)
	if _, ok := judge.ReadRecord(o.Item); !ok {
		return o, hint.Wrap(fmt.Errorf("%s names a file whose name is not UTF-8", o.Subject.File), "rename that file")
	}
	var err error
	switch o.Seen.Verdict {
	case witness.Caught:
		o.Revoked = a.isEnabledUnconfined(o.Subject)
	case witness.Passed:
		o.Unclaimed = o.ByName && a.isSupplied
		o.Item.Witness, err = saveReport(a.host.State, o.Item.Digest, o.Seen)
	}
	return o, err
}

// isEnabledUnconfined reports whether a tool runs as a fact with no kernel to stop its writes.
func (a *adoption) isEnabledUnconfined(s judge.Subject) bool {
	view, err := a.host.Ledger.View()
	if err != nil {
		return false // nothing runs, and recording the adoption will fail
	}
	// It may have been enabled by other rules of pinning, and so under another digest.
	if a.Script != nil {
		s.Build = a.Script.Subject(a.Script.Bases(view)).Build
	} else {
		s.Build = a.Server.Scan(a.ctx, a.Server.Bases(view))
	}
	history, _ := a.host.History(view, s.Contract.Name())
	history = history.For(s)
	return history.Enabled() && !history.Decision.Tool.Confined && s.Matches(history.Decision.Tool)
}
