package running

import "context"

// ReportKey is the key for which a call's context answers with its func(contract.Progress), if the host listens.
type ReportKey struct{}

// Heard reports whether the host listens to the progress of the call that ctx comes from.
func Heard(ctx context.Context) bool { return ctx.Value(ReportKey{}) != nil }
