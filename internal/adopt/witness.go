package adopt

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// A stage is where a witness runs: on the workspace if it is held to reading, and else in a copy of it.
type stage struct {
	run.Placement
	plan      plan
	workspace *witness.Copy // nil for a read
}

// stage returns one that the caller clears.
func (a *adoption) stage(code pinned, p plan, readOnly bool) (stage, error) {
	vars := a.host.Vars()
	if a.Server != nil {
		vars = a.host.VarsOf(a.Server.Entry)
	}
	s := stage{plan: p, Placement: run.Placement{
		Build: code.build, Copy: code.copy, Trace: code.trace, Vars: vars,
		Power: p.witnessPower(), ReadOnly: readOnly, Witness: &run.Witnessing{Sealed: p.sealed},
	}}
	if !p.inCopy() {
		return s, nil
	}
	dir, err := a.host.Runner.Scratch()
	if err != nil {
		return stage{}, err
	}
	s.Vars.Workspace = dir
	s.workspace, err = witness.NewCopy(a.ctx, a.host.Root, dir)
	if err != nil {
		proc.Remove(dir)
		return stage{}, err
	}
	return s, nil
}

// clear removes the copy of the workspace.
func (s stage) clear() {
	if s.workspace != nil {
		proc.Remove(s.Vars.Workspace)
	}
}

func (a *adoption) witnessScript(code pinned) (observed, error) {
	s := a.Script
	p, err := a.plan(s.Contract)
	if err != nil {
		return observed{}, err
	}
	stage, err := a.stage(code, p, s.ClaimsReadOnly())
	if err != nil {
		return observed{}, err
	}
	defer stage.clear()
	call := func(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
		return s.Witnessed(ctx, stage.Placement, args)
	}
	seen, err := a.witness(stage, witness.Subject{Contract: s.Contract, Cases: s.Witness, Call: call}, s.Source)
	if err != nil {
		return observed{}, err
	}
	return observed{sightings: []sighting{seen}}, nil
}

// witness runs one tool's cases and probes. file is its manifest, or its server's entry.
func (a *adoption) witness(stage stage, w witness.Subject, file string) (sighting, error) {
	a.Progress("witnessing " + text.Line(w.Contract.Name()))
	if a.Input != nil {
		w.Cases = append(slices.Clone(w.Cases), manifest.Case{Input: a.Input})
	}
	// Made-up arguments are safe only where nothing can come of them.
	w.Probe = stage.plan.power == run.Confined && !stage.Process.Network
	w.Sealed = stage.plan.sealed
	w.Process = stage.Process
	w.Vars = stage.Vars
	w.Copy = stage.workspace
	w.State = a.host.State.Dir()
	if len(stage.Process.Egress) > 0 {
		w.Budget = &stage.Witness.Budget
	}
	seen, err := a.runOnRecord(w)
	return sighting{
		subject:  judge.Subject{Contract: w.Contract, File: file, Vars: stage.Vars},
		confined: stage.plan.power != run.Unconfined,
		seen:     seen,
	}, err
}
