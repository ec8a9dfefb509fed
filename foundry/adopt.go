package foundry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/script"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// ErrRefused marks an adoption or an enablement that the rules of trust do not allow.
var ErrRefused = errors.New("refused")

func refuse(cause error, next string, args ...any) error {
	return hint.Wrap(hint.Mark(cause, ErrRefused), next, args...)
}

// AdoptOptions change an adoption. The zero value is the default.
type AdoptOptions struct {
	Input      json.RawMessage   // one more case, for a single tool
	Unconfined bool              // witness and run a read-only tool with no sandbox
	Progress   func(step string) // told of each step before it starts
}

// Adopt pins and witnesses a script, a server's tool, or each tool of a server that
// claims read-only or has a case. It grants nothing. A witness that does not pass is
// no error: the review says so, tool by tool. A tool that is caught writing while it is
// enabled unconfined is revoked. If nothing passes, every tool runs as it did before.
func (f *Foundry) Adopt(ctx context.Context, name string, o AdoptOptions) (Review, error) {
	if o.Input != nil && (rawjson.Check(o.Input) != nil || rawjson.Kind(o.Input) != '{') {
		return Review{}, hint.Wrap(errors.New("the input is not a JSON object"), `write it as '{"path": "src"}'`)
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	t, err := f.target(name)
	if err != nil {
		return Review{}, err
	}
	// A host with nowhere for scratch folders would fail each case, and the tool would get the blame.
	scratch, err := f.catalog.Runner.Scratch()
	if err != nil {
		return Review{}, err
	}
	proc.Remove(scratch)
	release, err := f.catalog.Store.Hold()
	if err != nil {
		return Review{}, err
	}
	defer f.prune(ctx)
	defer release()
	a := &adoption{Foundry: f, AdoptOptions: o, ctx: ctx}
	defer a.close()
	if t.script != nil {
		err = a.script(t.script)
	} else {
		err = a.server(t)
	}
	if err == nil {
		err = a.record()
	}
	if err != nil {
		return Review{}, err
	}
	review := describe(name, a.build)
	if a.passes() > 0 {
		review, err = f.Review(ctx, name)
	}
	review.Tools = a.reports
	return review, err
}

// An adoption is one run of Adopt.
type adoption struct {
	*Foundry
	AdoptOptions
	ctx   context.Context
	label string // of the script or the server, in an error
	pins  *pin.Adoption
	// joined is the build of a server's other tools, where one more tool is adopted beside them.
	joined *source.Build
	// standing returns the code as the ledger knows it.
	standing func(*ledger.View) *source.Build
	entry    workspace.Server // zero for a script
	values   *witness.Values
	attempt

	reports []Report
	adopted []ledger.Item
	caught  []ledger.Item // enabled ones that write, with no kernel to stop them
}

// An outcome is one tool's witness, before the code that it ran has its digest.
type outcome struct {
	subject  source.Subject // with no Build
	confined bool
	seen     witness.Report
	refusal  error // why it was not witnessed, or nil
}

func (a *adoption) close() {
	if a.pins != nil {
		a.pins.Close()
	}
}

// prune tidies the store. A copy that is missed is made again when it is needed, so a failure here harms nothing.
func (f *Foundry) prune(ctx context.Context) {
	if _, err := f.catalog.Prune(false); err != nil {
		f.catalog.Logger.WarnContext(ctx, "old copies of code were not removed", "error", err)
	}
}

// record puts the outcomes in the ledger. Neither entry needs a signature, since neither adds power.
func (a *adoption) record() error {
	for _, o := range a.outcomes {
		if err := a.report(o); err != nil {
			return err
		}
	}
	if a.passes() > 0 {
		if err := a.pins.Keep(a.build.Code); err != nil {
			return err
		}
	}
	for _, e := range []ledger.Entry{{Kind: ledger.Adopt, Tools: a.adopted}, {Kind: ledger.Revoke, Tools: a.caught}} {
		if len(e.Tools) == 0 {
			continue
		}
		e.Project = a.catalog.Project
		if _, err := a.catalog.Ledger.Append(a.ctx, e, nil); err != nil {
			return err
		}
	}
	return nil
}

func needSandbox(otherwise string) error {
	machine, err := confine.Probe()
	if err == nil {
		err = machine.Supervision() // without which a witness would see nothing
	}
	if err != nil {
		return refuse(fmt.Errorf("%s: %w", otherwise, err), "see `toolgrade doctor`; to go on with no sandbox, add --unconfined")
	}
	return nil
}

// A stage is where a witness runs: on the workspace if it is held to reading, and else in a copy of it.
type stage struct {
	source.Placement
	plan      plan
	workspace *witness.Copy // nil for a read
}

func (a *adoption) stage(c contract.ToolContract, p plan) (stage, error) {
	s := stage{plan: p, Placement: source.Placement{
		Build: a.build, Copy: a.copy, Power: p.witnessPower(), ReadOnly: c.Claims().ReadOnly == contract.Yes, Vars: a.catalog.VarsOf(a.entry),
		Witness: &source.Witnessing{Sealed: p.sealed}, Trace: a.trace,
	}}
	if !p.inCopy() {
		return s, nil
	}
	dir, err := a.catalog.Runner.Scratch()
	if err != nil {
		return s, err
	}
	s.Vars.Workspace = dir
	s.workspace, err = witness.NewCopy(a.ctx, a.catalog.Root, dir)
	if err != nil {
		proc.Remove(dir)
	}
	return s, err
}

// clear removes the copy of the workspace.
func (s stage) clear() {
	if s.workspace != nil {
		proc.Remove(s.Vars.Workspace)
	}
}

// linger is how long a witness watches what a script leaves running.
const linger = time.Second

func (a *adoption) script(s *script.Script) error {
	if err := s.CheckKeys(); err != nil {
		return fmt.Errorf("%s: %w", s.Source, err)
	}
	if err := a.catalog.CheckWrites(s.Process); err != nil {
		return fmt.Errorf("%s: %w", s.Source, err)
	}
	plan, err := a.plan(s.Contract, s.Process)
	if err != nil {
		return err
	}
	a.label = s.Source
	a.standing = func(view *ledger.View) *source.Build { return s.Subject(s.Bases(view)).Build }
	return a.witnessCode(s.Recipe(), s.Code(), func() error { return a.witnessScript(s, plan) })
}

func (a *adoption) witnessScript(s *script.Script, p plan) error {
	stage, err := a.stage(s.Contract, p)
	if err != nil {
		return err
	}
	defer stage.clear()
	call := func(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
		return s.Witnessed(ctx, stage.Placement, args, linger)
	}
	return a.witness(stage, witness.Subject{Contract: s.Contract, Cases: s.Witness, Call: call}, s.Source)
}

// witness runs one tool's cases, and notes the outcome, in place of an earlier one.
func (a *adoption) witness(stage stage, w witness.Subject, file string) error {
	a.Progress("witnessing " + text.Line(w.Contract.Name()))
	if a.Input != nil {
		w.Cases = append(slices.Clone(w.Cases), manifest.Case{Input: a.Input})
	}
	confined := stage.plan.power != source.Unconfined
	// Made-up arguments are safe only where nothing can come of them.
	w.Probe = stage.plan.power == source.Confined && !stage.Process.Network
	w.Sealed = stage.plan.sealed
	if len(stage.Process.Egress) > 0 {
		w.Budget = &stage.Witness.Budget
	}
	w.Process, w.Vars, w.Copy = stage.Process, stage.Vars, stage.workspace
	w.Values = a.values
	seen, err := a.runOnRecord(w)
	if err != nil {
		return err
	}
	a.note(outcome{subject: source.Subject{Contract: w.Contract, Source: file, Vars: stage.Vars}, confined: confined, seen: seen})
	return nil
}

func (a *adoption) note(o outcome) {
	if earlier := a.outcomeOf(o.subject.Contract); earlier != nil {
		*earlier = o
	} else {
		a.outcomes = append(a.outcomes, o)
	}
}

func (a *adoption) outcomeOf(c contract.ToolContract) *outcome {
	for i := range a.outcomes {
		if a.outcomes[i].subject.Contract.Name() == c.Name() {
			return &a.outcomes[i]
		}
	}
	return nil
}

// report gives an outcome its digest, now that all of the code is known.
func (a *adoption) report(o outcome) (err error) {
	s, confined, seen := o.subject, o.confined, o.seen
	if o.refusal != nil {
		a.reports = append(a.reports, Report{Contract: s.Contract, Verdict: witness.Failed, Reason: o.refusal.Error(), Next: hint.Terminal.Next(o.refusal)})
		return nil
	}
	s.Build = a.build
	t := ledger.Item{Name: s.Contract.Name(), Digest: s.Digest(confined), Confined: confined, Record: s.Record(confined)}
	if _, ok := source.ReadRecord(t); !ok {
		return hint.Wrap(fmt.Errorf("%s names a file whose name is not UTF-8", s.Source), "rename that file")
	}
	report := a.newReport(s, t, seen, a.hosts())
	if seen.Verdict == witness.Caught && a.enabledUnconfined(s) {
		a.caught = append(a.caught, ledger.Item{Name: t.Name})
		report.Reason += "; it was enabled unconfined, and is now revoked"
	}
	a.reports = append(a.reports, report)
	if seen.Verdict == witness.Passed {
		t.Witness, err = a.saveReport(savedReport{1, t.Digest, seen})
	}
	if seen.Verdict != witness.NeedsCase && seen.Verdict != witness.NeedsHost { // which say nothing against an earlier witness
		a.adopted = append(a.adopted, t)
	}
	return err
}

func (a *adoption) enabledUnconfined(s source.Subject) bool {
	view, err := a.catalog.Ledger.View()
	if err != nil {
		return false // nothing runs, and recording the adoption will fail
	}
	// It may have been enabled by other rules of pinning, and so under another digest.
	s.Build = a.standing(view)
	h, _ := a.catalog.History(view, s.Contract.Name())
	h = h.For(s)
	return h.Enabled() && h.Decision.Tool.Digest == s.Digest(false)
}
