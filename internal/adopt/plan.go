package adopt

import (
	"cmp"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/provenance"
)

// A plan is how one tool's witness runs.
type plan struct {
	power  run.Power // that the tool will have, and that is signed
	sealed bool      // policy would deny the tool, so its witness has less: see [run.Witnessing]
}

// inCopy reports whether the witness runs in a copy of the workspace, as all do that may write.
func (p plan) inCopy() bool { return p.power != run.Confined }

// witnessPower is the power of the witness's own process.
func (p plan) witnessPower() run.Power {
	if p.sealed && p.power == run.Unconfined {
		return run.Writer
	}
	return p.power
}

// plan says how a tool's witness runs, or why there can be none. A witness really runs the
// tool, so it must not be a way round the policy.
func (a *adoption) plan(c contract.ToolContract) (plan, error) {
	name, process := text.Line(c.Name()), a.Process()
	asksForSandbox := c.Claims().ReadOnly == contract.Yes || process.Writes != nil
	if keys := process.ReachKeys(); a.Unconfined && asksForSandbox && len(keys) > 0 {
		const otherwise = ", or remove the keys that ask for a sandbox"
		err := run.Unheld(keys, name+", as it is being adopted,")
		return plan{}, hint.Command(err, "adopt it confined"+otherwise, "leave out --unconfined"+otherwise)
	}
	p := plan{power: run.PowerFor(c, asksForSandbox && !a.Unconfined)}

	var denial gate.Decision
	forbidden := false
	if p.power != run.Confined {
		denial, forbidden = a.forbids(c.Name())
	}
	if forbidden && p.power == run.Unconfined {
		err := fmt.Errorf("%s can't be witnessed unconfined: %s", name, denial)
		return plan{}, refuse(err, "such a witness really runs the tool; change the rule first")
	}
	p.sealed = !a.Unconfined && (forbidden || a.deniesEveryCall(c, p.power))
	switch {
	case p.power != run.Unconfined:
		return p, needSandbox(name + " can't be held to its claim")
	case p.sealed:
		return p, needSandbox("policy would deny " + name + ", and its witness can't be kept to a copy of the workspace")
	}
	return p, nil
}

// forbids reports whether a deny rule names a tool. A host's own gate has no rules to look
// at, so it is asked about a Declared tool of that name.
func (a *adoption) forbids(name string) (gate.Decision, bool) {
	if book := rulebook.Of(a.gate); book != nil {
		return book.Forbids(name)
	}
	declared := gate.Tool{Name: name, Risk: contract.Grade(provenance.Declared, 0)}
	d := a.gate.Decide(gate.Request{Tool: declared, AnyArgs: true})
	return d, d.Effect == gate.Deny
}

// deniesEveryCall judges a confined read as it would be once enabled: a ceiling that it can only get under by
// being witnessed must not stand in the way. Any other tool is judged as the Declared one that it is.
func (a *adoption) deniesEveryCall(c contract.ToolContract, power run.Power) bool {
	tool := gate.Describe(contract.Bind(c, nil))
	tool.Confined = power != run.Unconfined
	if power == run.Confined {
		tool.Provenance = provenance.Trusted
		tool.TrustedReadOnly = true
		tool.TrustedIdempotent = tool.Claims.Idempotent == contract.Yes
		tool.Reach = judge.ReachOf(c, a.Process())
		tool.Risk = OfferedRisk(c, tool.Reach)
	}
	return a.gate.Decide(gate.Request{Tool: tool, AnyArgs: true}).Effect == gate.Deny
}

// OfferedRisk is what is signed for a confined tool unless the approver says otherwise. A claim
// lowers it only as far as the tool's reach bounds what can come of a false one.
func OfferedRisk(c contract.ToolContract, reach contract.Reach) contract.Risk {
	if reach.Network == contract.NetworkOpen || c.Risk() == contract.Destructive {
		return c.Risk()
	}
	risk := cmp.Or(c.Claims().Risk, contract.Medium)
	if c.Claims().ReadOnly != contract.Yes {
		return max(risk, contract.Medium)
	}
	return risk
}

func needSandbox(otherwise string) error {
	machine, err := confine.Probe()
	if err == nil {
		err = machine.Supervision() // without which a witness would see nothing
	}
	if err == nil {
		return nil
	}
	return hint.Command(hint.Mark(fmt.Errorf("%s: %w", otherwise, err), ErrRefused),
		"to go on with no sandbox, adopt it unconfined",
		"see `toolgrade doctor`; to go on with no sandbox, add --unconfined")
}
