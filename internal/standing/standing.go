// Package standing is the one test of trust, as a pure function: from what the ledger
// says of a name, the tool that now bears it, and the time, to a status and its reason.
package standing

import (
	"errors"
	"fmt"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// A Status is how far along the road from claim to fact a tool is.
type Status string

// Only Enabled gives trust. A tool that is Changed, Revoked or Expired is withheld.
const (
	Declared  Status = "declared"
	Witnessed Status = "witnessed"
	Enabled   Status = "enabled"
	Changed   Status = "changed"
	Revoked   Status = "revoked"
	Expired   Status = "expired"
)

// A Subject is a tool as it now is.
type Subject interface {
	// Matches reports whether its contract and code are the ones that an entry names.
	Matches(recorded ledger.Item) bool
}

// A Standing is the outcome of the test.
type Standing struct {
	Status Status
	Reason error         // why it is withheld, or nil
	Risk   contract.Risk // the signed one, if Enabled
	Ready  *ledger.Event // an adoption of this very subject that an approver could enable, or nil
}

// ErrChanged is the reason for the status Changed.
var ErrChanged = errors.New("it changed after it was enabled")

// Of judges a subject. Whatever loses trust withholds the tool: were it to fall back to
// Declared, it would leave its sandbox, and so gain power by the loss.
func Of(h History, s Subject, now time.Time) Standing {
	st := Standing{Status: Declared}
	switch d := h.Decision; {
	case h.Enabled():
		st = ofEnablement(h, s, now)
	case d != nil && d.Kind == ledger.Revoke:
		st = Standing{Status: Revoked, Reason: errors.New("it was revoked")}
	case d != nil && d.ApproverRemoved:
		st = Standing{Status: Revoked, Reason: errors.New("the approver who returned it to Declared was removed")}
	}
	if pending := h.Pending(now); st.Status != Enabled && pending != nil && s.Matches(pending.Tool) {
		st.Ready = pending
		if st.Status == Declared {
			st.Status = Witnessed
		}
	}
	return st
}

func ofEnablement(h History, s Subject, now time.Time) Standing {
	if err := h.Lapse(now); errors.Is(err, errExpired) {
		return Standing{Status: Expired, Reason: err}
	} else if err != nil {
		return Standing{Status: Revoked, Reason: err}
	}
	risk, err := contract.ParseRisk(h.Decision.Tool.Risk)
	if err != nil {
		return Standing{Status: Revoked, Reason: fmt.Errorf("its enablement is not valid: %w", err)}
	}
	if !s.Matches(h.Decision.Tool) {
		return Standing{Status: Changed, Reason: ErrChanged}
	}
	return Standing{Status: Enabled, Risk: risk}
}
