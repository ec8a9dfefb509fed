package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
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
		vars = a.Server.Entry.Vars(a.host.Root)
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
	if err == nil && p.sealed {
		err = a.removeHidden(s)
	}
	if err != nil {
		proc.Remove(dir)
		return stage{}, err
	}
	return s, nil
}

// removeHidden takes the hidden files out of a stage's copy of the workspace. A process reads
// all that it can write, and policy would never let this tool run, so its witness gets no secret.
func (a *adoption) removeHidden(s stage) error {
	dir := s.Vars.Workspace
	profile, err := a.host.Hiding(s.Process.Hide, s.Vars.OfHost())
	if err != nil {
		return err
	}
	profile.Writes = []string{dir}
	hidden, err := profile.Exposed()
	for _, path := range hidden {
		// The folder is resolved so that nothing is removed through a link that leads out of the copy.
		if disk.Within(disk.Resolve(filepath.Dir(path)), dir) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	s.workspace.Changes(false) // which are not the tool's
	return err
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
		w.Replies = &stage.Witness.Replies
	}
	seen, err := a.runOnRecord(w)
	// Setup changes how a server starts, and so must not lose a tool that was enabled with --input.
	onlyReads := stage.plan.power == run.Confined && w.Contract.Claims().ReadOnly == contract.Yes
	if err == nil && seen.Verdict == witness.NeedsCase && len(w.Cases) == 0 && onlyReads && a.host.IsOnTrial() {
		if w.Cases = a.signedCases(w.Contract.Name()); w.Cases != nil {
			seen, err = a.runOnRecord(w)
		}
	}
	return sighting{
		subject:  judge.Subject{Contract: w.Contract, File: file, Vars: stage.Vars},
		confined: stage.plan.power != run.Unconfined,
		byName:   w.ByName,
		seen:     seen,
	}, err
}
