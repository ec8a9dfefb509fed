package foundry

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/toolgrade/toolgrade/internal/adopt"
)

// AdoptOptions change an adoption. The zero value is the default.
type AdoptOptions struct {
	Input      json.RawMessage   // one more case, for a single tool
	Unconfined bool              // witness and run a read-only tool with no sandbox
	Progress   func(step string) // told of each step before it starts

	// TryLikely is for a server that marks no tool as read-only. It has the tools witnessed whose names say
	// that they read, and adds those that pass to read_only in the server's entry. That claim is the approver's.
	// A service's entry is not edited, so there such a tool can't be enabled until the host has added it.
	TryLikely bool
}

// Adopt pins and witnesses a script, a server's tool, or each tool of a server that
// claims read-only or has a case. It grants nothing. A witness that does not pass is
// no error: the review says so, tool by tool. A tool that is caught writing while it is
// enabled unconfined is revoked. If nothing passes, every tool runs as it did before.
func (f *Foundry) Adopt(ctx context.Context, name string, o AdoptOptions) (Review, error) {
	target, err := f.engine().Target(name)
	if err != nil {
		return Review{}, err
	}
	request := adopt.Request{
		Target: target, Input: o.Input, Unconfined: o.Unconfined, Progress: o.Progress, TryLikely: o.TryLikely,
	}
	result, err := adopt.Run(ctx, f.engine(), request)
	if err != nil {
		return Review{}, err
	}
	reports := f.reportsOf(result.Outcomes)
	review := describe(name, result.Build)
	if slices.ContainsFunc(reports, Report.Passed) {
		review, err = f.Review(ctx, name)
	}
	review.Tools = reports
	return review, err
}

// Adoptable returns the names of the scripts that claim read-only or have a case, and of
// every server. It starts nothing.
func (f *Foundry) Adoptable() (names []string, err error) {
	src := f.engine().Sources()
	for _, s := range src.Scripts {
		if s.ClaimsReadOnly() || len(s.Witness) > 0 {
			names = append(names, s.Contract.Name())
		}
	}
	for _, s := range src.Servers {
		names = append(names, s.Entry.Name)
	}
	return names, src.Err
}
