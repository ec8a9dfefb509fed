package adopt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// runOnRecord runs a witness, which is on record from before its first call. That is a log of
// its own, so that the audit log has one line for each call and no others.
func (a *adoption) runOnRecord(w witness.Subject) (witness.Report, error) {
	record := dispatch.Record{
		Call: dispatch.Call{Name: w.Contract.Name()}, Principals: []string{"witness"}, Contract: w.Contract,
		Decision: gate.Decision{Effect: gate.Allow, Reason: "it was being adopted"},
		Outcome:  "unknown", Start: time.Now(),
	}
	var log *audit.Log // nil for a service with no state folder
	if a.host.State.OnDisk() {
		options := audit.Options{Project: a.host.Project, Logger: a.host.Logger, Tolerant: true}
		log, _ = audit.Open(a.host.State.WitnessLog(), options) // a tolerant log always opens
		log.Running(a.ctx, record)                              // which outlasts a host that is killed
	}

	seen, err := witness.Run(a.ctx, w)

	for _, trial := range seen.Trials {
		record.Refused = append(record.Refused, trial.Writes...)
	}
	slices.Sort(record.Refused)
	record.Refused = slices.Compact(record.Refused)
	record.Outcome = cmp.Or(seen.Verdict, record.Outcome) // one that was cut short has no verdict
	record.Decision.Reason = cmp.Or(seen.Reason, record.Decision.Reason)
	record.Attempts = len(seen.Trials)
	record.Duration = time.Since(record.Start)

	ctx := context.WithoutCancel(a.ctx)
	logger := a.host.Logger.With("tool", record.Call.Name)
	logger.InfoContext(ctx, "a tool was witnessed", "verdict", record.Outcome, "calls", record.Attempts)
	if log != nil {
		log.End(ctx, record)
		if err := log.Close(); err != nil {
			logger.ErrorContext(ctx, "a witness is missing from its log", "error", err)
		}
	}
	return seen, err
}
