package toolgrade

import (
	"context"
	"reflect"
	"slices"

	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Revision is what an adoption would have written into a script or a server that only the host can change: one
// in [Service.Sources] or [Service.Files]. It adds no host or path but those that [AdoptOptions] allow. One that
// would take a script beyond its [Bound] is an error instead.
//
// To take it, store its fields in place of the old ones, call [Workspace.ReloadTools], and adopt again, until there
// is no Revision: a tool may ask for a second host only once it has the first.
type Revision struct {
	Process  manifest.Process // with more Egress or Reads
	ReadOnly []string         // a server's, with the tools that passed as reads by their names
}

// adoptSupplied adopts once, since the next round has to wait for the host.
func (a adopter) adoptSupplied(ctx context.Context, t engine.Target, named []string) Adoption {
	adoption := a.adoptWith(ctx, reach{})
	asksForMore := len(adoption.wanted) > 0 || len(adoption.unread) > 0
	if ctx.Err() != nil || (adoption.Err != nil && !asksForMore) {
		return adoption
	}
	var askedHosts, askedPaths []string
	hosts := a.hostsToAdd(ctx, adoption, &askedHosts)
	paths := a.pathsToAdd(ctx, adoption, &askedPaths)
	if a.options.AddUnasked {
		paths = slices.Concat(paths, a.options.AllowReads)
	}
	process, err := adopt.Widened(a.w.engine, t, hosts, paths)
	isSame := func(p manifest.Process) bool { return reflect.DeepEqual(p, t.Process()) }
	if err == nil && isSame(process) { // the named hosts come last, when it is known that they need no secret
		process, err = adopt.Widened(a.w.engine, t, a.unlisted(named), nil)
	}
	if err != nil {
		return Adoption{Err: err}
	}

	var claims []string
	for _, tool := range adoption.Tools {
		if tool.ByName && tool.Verdict == witness.Passed {
			claims = append(claims, tool.Contract.LocalName())
		}
	}
	if isSame(process) && claims == nil {
		return adoption
	}
	adoption.Revision = &Revision{Process: process}
	if t.Server != nil {
		adoption.Revision.ReadOnly = slices.Concat(t.Server.Entry.ReadOnly, claims)
	}
	return adoption
}
