package adopt

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

// editedProcess returns the keys of a script's manifest as an edit would leave it, or why they could not be used.
func editedProcess(t engine.Target, data []byte) (launch.Process, error) {
	m, err := manifest.Decode(t.Script.Source, data)
	if err != nil {
		return launch.Process{}, err
	}
	return m.Process, run.CheckKeys(m.Process, m.Contract.Claims().ReadOnly == contract.Yes)
}

// Widened returns a copy of a target's keys as [Allow] and [AllowRead] would leave them, and changes nothing.
// It refuses keys that would leave a script unusable.
func Widened(e *engine.Engine, t engine.Target, hosts []allow.Entry, paths []string) (launch.Process, error) {
	p := t.Process().Clone()
	for _, entry := range hosts {
		if err := CheckAllow(t); err != nil {
			return launch.Process{}, err
		}
		p.Egress, _ = workspace.WithEgress(p.Egress, entry)
	}
	for _, path := range paths {
		if !slices.Contains(p.Reads, path) {
			p.Reads = workspace.ReadsWith(p, path)
		}
	}
	if t.Script == nil {
		return p, nil
	}
	if err := run.CheckKeys(p, t.Script.ClaimsReadOnly()); err != nil || e.Host().Bound == nil {
		return p, err
	}
	build := *t.Script.Subject(nil).Build
	build.Process = p
	return p, e.Host().AdmitRecipe(t.Script.Contract, &build)
}
