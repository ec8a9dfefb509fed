// Package standing is the one test of trust, as a pure function: from what the ledger
// says of a name, the tool that now bears it, and the time, to a status and its reason.
package standing

import (
	"errors"
	"fmt"
	"time"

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

// ErrChanged is the cause for the status Changed.
var ErrChanged = errors.New("it changed after it was enabled")

// Of returns a subject's status, and why it is withheld if it is. Whatever loses trust withholds
// the tool: were it to fall back to Declared, it would leave its sandbox, and so gain power by the loss.
func Of(h History, s Subject, now time.Time) (status Status, withheld error) {
	switch d := h.Decision; {
	case h.Enabled():
		return ofEnablement(h, s, now)
	case d != nil && d.Kind == ledger.Revoke:
		return Revoked, errors.New("it was revoked")
	case d != nil && d.ApproverRemoved:
		return Revoked, errors.New("the approver who returned it to Declared was removed")
	case h.Ready(s, now) != nil:
		return Witnessed, nil
	}
	return Declared, nil
}

func ofEnablement(h History, s Subject, now time.Time) (Status, error) {
	if err := h.Lapse(now); errors.Is(err, errExpired) {
		return Expired, err
	} else if err != nil {
		return Revoked, err
	}
	if _, err := h.Risk(); err != nil {
		return Revoked, fmt.Errorf("its enablement is not valid: %w", err)
	}
	if !s.Matches(h.Decision.Tool) {
		return Changed, ErrChanged
	}
	return Enabled, nil
}
