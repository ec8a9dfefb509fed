package foundry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A plan is how one tool's witness runs.
type plan struct {
	power  source.Power // that the tool will have, and that is signed
	sealed bool         // policy would deny the tool, so its witness has less: see [source.Witnessing]
}

// inCopy reports whether the witness runs in a copy of the workspace, as all do that may write.
func (p plan) inCopy() bool { return p.power != source.Confined }

// witnessPower is the power of the witness's own process.
func (p plan) witnessPower() source.Power {
	if p.sealed && p.power == source.Unconfined {
		return source.Writer
	}
	return p.power
}

// plan says how a tool's witness runs, or why there can be none.
func (a *adoption) plan(c contract.ToolContract, spec launch.Process) (plan, error) {
	name := text.Line(c.Name())
	asks := c.Claims().ReadOnly == contract.Yes || spec.Writes != nil
	if keys := spec.ReachKeys(); a.Unconfined && asks && len(keys) > 0 {
		return plan{}, hint.Wrap(source.Unheld(keys, name+", with --unconfined,"), "leave out --unconfined, or remove the keys that ask for a sandbox")
	}
	p := plan{power: source.PowerFor(c, asks && !a.Unconfined)}
	var forbidden error
	if a.forbids != nil && p.power != source.Confined {
		forbidden = a.forbids(c.Name())
	}
	if forbidden != nil && p.power == source.Unconfined {
		return plan{}, refuse(fmt.Errorf("%s can't be witnessed unconfined: %w", name, forbidden), "such a witness really runs the tool; change the rule first")
	}
	p.sealed = !a.Unconfined && (forbidden != nil || a.denied(c, spec, p.power))
	switch {
	case p.power != source.Unconfined:
		return p, needSandbox(name + " can't be held to its claim")
	case p.sealed:
		return p, needSandbox("policy would deny " + name + ", and its witness can't be kept to a copy of the workspace")
	}
	return p, nil
}

// denied reports whether policy would refuse every call of a tool.
func (a *adoption) denied(c contract.ToolContract, spec launch.Process, power source.Power) bool {
	if a.catalog.Overseer == nil {
		return false
	}
	prospect := source.Prospect{Contract: c, Confined: power != source.Unconfined, Read: power == source.Confined}
	if prospect.Read {
		prospect.Reach = source.ReachOf(c, spec)
		prospect.Risk = offeredRisk(c, prospect.Reach)
	}
	return a.catalog.Overseer.Denies(prospect)
}

// offeredRisk is what Enable signs unless it is told otherwise. A claim lowers it only as
// far as the tool's reach bounds what can come of a false one.
func offeredRisk(c contract.ToolContract, reach contract.Reach) contract.Risk {
	if reach.Network == contract.NetworkOpen || c.Risk() == contract.Destructive {
		return c.Risk()
	}
	risk := cmp.Or(c.Claims().Risk, contract.Medium)
	if c.Claims().ReadOnly != contract.Yes {
		return max(risk, contract.Medium)
	}
	return risk
}

// addReach completes a report with what the tool's reach means for an approver.
func (f *Foundry) addReach(r *Report, s source.Subject) {
	if !r.Confined {
		return
	}
	r.Reach = source.ReachOf(s.Contract, s.Build.Process)
	r.Risk = offeredRisk(s.Contract, r.Reach)
	if r.Reach.Writes != contract.WritesListed {
		return
	}
	var err error
	r.Warnings, err = f.catalog.Exposures(s.Build.Process)
	if err != nil {
		r.Warnings = append(r.Warnings, "what its writes cover could not be checked: "+err.Error())
	}
	if len(r.Warnings) > 0 {
		r.Risk = max(r.Risk, contract.High)
	}
}

// nextForReach returns the next step after a witness that its tool's reach stopped, or "".
// hosts are those that the tools of its adoption asked for, so that one step serves a whole server.
func nextForReach(s source.Subject, seen witness.Report, file string, hosts []string) string {
	c := s.Contract
	switch {
	case seen.Verdict == witness.Passed:
	case seen.Sealed && c.Claims().ReadOnly != contract.Yes:
		return "policy would deny it, so its witness could write only in a copy of the workspace, and had no network; change the policy or, for a tool with no writes key, add --unconfined"
	case seen.Sealed && (s.Build.Process.Network || len(s.Build.Process.Egress) > 0):
		return "policy would deny it, so its witness had no network; see why with `toolgrade explain " + text.Word(c.Name()) + "`"
	case seen.Verdict == witness.NeedsHost:
		return source.HowToAllow(cmp.Or(c.Server(), c.Name()), c.Server(), file, s.Build.Process, hosts)
	case seen.Verdict != witness.Passed && seen.Advice != "":
		return seen.Advice
	case seen.Verdict == witness.Caught && c.Claims().ReadOnly != contract.Yes:
		return "if it should change that, add it to writes in " + file + "; if it works on when that is refused, list it in tolerate"
	}
	return ""
}

// runOnRecord runs a witness, which is on record from before its first call.
func (a *adoption) runOnRecord(w witness.Subject) (witness.Report, error) {
	if a.catalog.Overseer == nil {
		return witness.Run(a.ctx, w)
	}
	record := a.catalog.Overseer.Begins(a.ctx, w.Contract)
	seen, err := witness.Run(a.ctx, w)
	var refused []string
	for _, trial := range seen.Trials {
		refused = append(refused, trial.Writes...)
	}
	slices.Sort(refused)
	record.End(context.WithoutCancel(a.ctx), seen.Verdict, seen.Reason, len(seen.Trials), slices.Compact(refused))
	return seen, err
}
