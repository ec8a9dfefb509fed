package contract

import (
	"context"

	"github.com/toolgrade/toolgrade/internal/running"
)

// Progress is one report of a call that is still running. Each field may be zero.
type Progress struct {
	Done    float64 `json:"done,omitempty"`    // how far it has come, in units of its own
	Total   float64 `json:"total,omitempty"`   // in the same units; 0 if it is not known
	Message string  `json:"message,omitempty"` // what it is doing
	Output  string  `json:"output,omitempty"`  // what it has printed since the last report
}

// ReportProgress tells the host of the progress of the call whose handler was given ctx, if the host listens
// by dispatch.WithProgress. It never waits for the host, and does nothing once the call has ended.
func ReportProgress(ctx context.Context, p Progress) {
	if report, _ := ctx.Value(running.ReportKey{}).(func(Progress)); report != nil {
		report(p)
	}
}
