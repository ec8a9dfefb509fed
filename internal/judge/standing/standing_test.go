package standing_test

import (
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
)

// A digest is a subject that matches the entries that name it.
type digest string

func (d digest) Matches(t ledger.Item) bool { return t.Digest == string(d) }

func TestOf(t *testing.T) {
	now := time.Unix(1000, 0)
	tool := ledger.Item{Digest: "a", Witness: "w", Risk: "low"}
	adopted := &ledger.Event{Seq: 1, Kind: ledger.Adopt, Tool: tool}
	again := &ledger.Event{Seq: 3, Kind: ledger.Adopt, Tool: tool}
	decided := func(e ledger.Event) standing.History {
		e.Seq = 2
		if e.Tool.Digest == "" {
			e.Tool = tool
		}
		return standing.History{Decision: &e, Witness: adopted, Adoption: adopted}
	}
	for name, c := range map[string]struct {
		history standing.History
		subject digest
		want    standing.Status
		ready   bool
	}{
		"unknown":                {standing.History{}, "a", standing.Declared, false},
		"adopted":                {standing.History{Adoption: adopted}, "a", standing.Witnessed, true},
		"adopted, then edited":   {standing.History{Adoption: adopted}, "b", standing.Declared, false},
		"failed its witness":     {standing.History{Adoption: &ledger.Event{Tool: ledger.Item{Digest: "a"}}}, "a", standing.Declared, false},
		"enabled":                {decided(ledger.Event{Kind: ledger.Enable}), "a", standing.Enabled, false},
		"enabled, then edited":   {decided(ledger.Event{Kind: ledger.Enable}), "b", standing.Changed, false},
		"about to expire":        {decided(ledger.Event{Kind: ledger.Enable, Expires: now.Add(1)}), "a", standing.Enabled, false},
		"expired":                {decided(ledger.Event{Kind: ledger.Enable, Expires: now}), "a", standing.Expired, false},
		"its approver removed":   {decided(ledger.Event{Kind: ledger.Enable, ApproverRemoved: true}), "a", standing.Revoked, false},
		"signed with no risk":    {decided(ledger.Event{Kind: ledger.Enable, Tool: ledger.Item{Digest: "a"}}), "a", standing.Revoked, true},
		"signed with no witness": {standing.History{Decision: &ledger.Event{Kind: ledger.Enable, Tool: tool}}, "a", standing.Revoked, false},
		"revoked":                {decided(ledger.Event{Kind: ledger.Revoke}), "a", standing.Revoked, false},
		"revoked, then adopted":  {standing.History{Decision: &ledger.Event{Seq: 2, Kind: ledger.Revoke}, Adoption: again}, "a", standing.Revoked, true},
		"returned to Declared":   {decided(ledger.Event{Kind: ledger.Declare}), "a", standing.Declared, false},
	} {
		got, cause := standing.Of(c.history, c.subject, now)
		ready := got != standing.Enabled && c.history.Ready(c.subject, now) != nil
		withheld := c.want == standing.Changed || c.want == standing.Revoked || c.want == standing.Expired
		if got != c.want || ready != c.ready || (cause != nil) != withheld {
			t.Errorf("%s: %s (%v), ready %t; want %s", name, got, cause, ready, c.want)
		}
	}
}
