package standing

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// A History is the part of the ledger that bears on one name. Each event may be nil.
type History struct {
	Decision *ledger.Event // the last enablement, revocation or return to Declared
	Witness  *ledger.Event // the adoption that an enablement rests on
	Adoption *ledger.Event // the last adoption, unless a decision has made it useless

	// Kept are the earlier enablements that Decision was signed to keep, newest first.
	Kept []History
}

// Keep is the mode of an enablement that leaves the ones before it standing.
const Keep = "keep"

// HistoryOf reads a name's history, newest first, and no further back than it has to.
func HistoryOf(view *ledger.View, project, name string) History {
	h := historyBefore(view, project, name, math.MaxInt)
	// Any other decision in between, a revocation above all, ends what came before it.
	for last := h; last.Enabled() && last.Decision.Tool.Mode == Keep; {
		last = historyBefore(view, project, name, last.Decision.Seq)
		superseded := func(newer History) bool { return newer.Decision.Tool.Digest == last.Decision.Tool.Digest }
		if last.Enabled() && !slices.ContainsFunc(h.Versions(), superseded) {
			last.Adoption = nil
			h.Kept = append(h.Kept, last)
		}
	}
	return h
}

// Versions returns the history of each enablement that stands, newest first.
// Each has its own terms, and may have lapsed.
func (h History) Versions() []History {
	if !h.Enabled() {
		return nil
	}
	return append([]History{h}, h.Kept...)
}

// For returns the history by which a subject is judged: that of the kept version which it is, or else h.
func (h History) For(s Subject) History {
	for _, kept := range h.Kept {
		if s.Matches(kept.Decision.Tool) {
			if h.Adoption != nil && h.Adoption.Seq > h.Decision.Seq {
				kept.Adoption = h.Adoption
			}
			return kept
		}
	}
	return h
}

func historyBefore(view *ledger.View, project, name string, seq int) (h History) {
	for e := range view.History(project, name, ledger.Adopt, ledger.Enable, ledger.Revoke, ledger.Declare) {
		switch {
		case e.Seq >= seq:
		case e.Kind == ledger.Adopt:
			if h.Adoption == nil {
				h.Adoption = &e
			}
			if h.Enabled() && isBehind(e.Tool, h.Decision.Tool) {
				h.Witness = &e
			}
		case h.Decision == nil:
			h.Decision = &e
		}
		needsNoWitness := h.Decision != nil && !h.Enabled()
		if h.Witness != nil || needsNoWitness {
			break
		}
	}
	return h
}

// isBehind reports whether an adoption passed, and is the one that an enablement names.
func isBehind(adopted, enabled ledger.Item) bool {
	return adopted.Witness != "" && adopted.Witness == enabled.Witness && adopted.Digest == enabled.Digest
}

// Enabled reports whether the last decision is an enablement. It may have lapsed.
func (h History) Enabled() bool { return h.Decision != nil && h.Decision.Kind == ledger.Enable }

// Expires returns when the enablement ends, or zero.
func (h History) Expires() time.Time {
	if !h.Enabled() {
		return time.Time{}
	}
	return h.Decision.Expires
}

var errExpired = errors.New("its enablement expired")

// Lapse says why an enablement no longer counts, whatever the code is, or returns nil.
func (h History) Lapse(now time.Time) error {
	switch d := h.Decision; {
	case d.ApproverRemoved:
		return errors.New("the approver who enabled it was removed")
	case !d.Expires.IsZero() && !now.Before(d.Expires):
		return fmt.Errorf("%w at %s", errExpired, d.Expires.UTC().Format(time.RFC3339))
	case h.Witness == nil:
		return errors.New("the ledger has no passed witness for its enablement")
	}
	return nil
}

// Counts reports whether there is an enablement, and it has not lapsed.
func (h History) Counts(now time.Time) bool { return h.Enabled() && h.Lapse(now) == nil }

// Pending returns the passed adoption that an approver could enable now, or nil. An
// enablement that still counts can be signed anew. After any other decision, it takes a new witness.
func (h History) Pending(now time.Time) *ledger.Event {
	a := h.Adoption
	switch {
	case a == nil || a.Tool.Witness == "":
		return nil
	case h.Decision == nil || a.Seq > h.Decision.Seq || h.Counts(now):
		return a
	}
	return nil
}

// Ready returns that adoption if it is of this very subject, and else nil.
func (h History) Ready(s Subject, now time.Time) *ledger.Event {
	if pending := h.Pending(now); pending != nil && s.Matches(pending.Tool) {
		return pending
	}
	return nil
}

// Risk returns the one that the enablement signs.
func (h History) Risk() (contract.Risk, error) { return contract.ParseRisk(h.Decision.Tool.Risk) }
