package judge

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/trust"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/provenance"
)

type terms = trust.Terms[provenance.Provenance, contract.Risk]

// Seal binds the judged contract to its handler, and is the one place where a claim
// becomes Trusted. Trust is checked when it is used: before each run, the tool calls
// again for the judgement as it stands at that moment.
func (j *Judgement) Seal(run contract.Handler, again func() (*Judgement, error)) *Judgement {
	t := terms{
		Provenance: provenance.Declare(j.Contract.Provenance().Origin(), j.callDigest),
		Confined:   j.RunsConfined,
		Starts:     j.starts(),
		Patient:    j.judge.UnderClient && j.Contract.Server() != "",
		Check: func() error {
			if j.Withheld != nil {
				return j.Withheld
			}
			now, err := again()
			if err != nil {
				return Withheld(j.Contract.Name(), err)
			}
			return j.stillGoodFor(now)
		},
	}
	if j.Trusted() {
		signed := j.history.Decision
		vouch := trust.Vouch.(func(provenance.Provenance, provenance.Evidence) provenance.Provenance)
		t.Risk = j.signedRisk()
		t.Reach = asTerms(ReachOf(j.Contract, j.Build.Process))
		t.Provenance = vouch(t.Provenance, provenance.Evidence{
			Witness: signed.Tool.Witness, Approver: signed.Approver, Enabled: signed.Time, Expires: signed.Expires,
		})
	}
	j.Tool = seal(contract.Bind(j.Contract, run), t)
	return j
}

// starts returns the folders at which the tool may start a relative path.
func (s Subject) starts() []string {
	if s.Contract.Server() == "" {
		return s.Build.Process.ScriptStarts(s.Vars)
	}
	return s.Build.Process.ServerStarts(s.Vars)
}

// signedRisk is zero for a tool that is not enabled, or is suspended.
func (j *Judgement) signedRisk() contract.Risk {
	if j.Status != standing.Enabled || j.Suspended != "" {
		return 0
	}
	risk, _ := j.history.Risk() // one that is not valid would have left it Revoked
	return risk
}

// SealConfined marks a built-in whose handler does all its work in a confined process. It adds no trust.
func SealConfined(builtin contract.Tool, reach contract.Reach, check func() error) contract.Tool {
	c := builtin.Contract()
	t := terms{Provenance: c.Provenance(), Risk: c.Risk(), Confined: true, Reach: asTerms(reach), Check: check}
	return seal(builtin, t)
}

// SealUnconfined gives a built-in a check, which must pass before each run. It adds no trust.
func SealUnconfined(builtin contract.Tool, check func() error) contract.Tool {
	c := builtin.Contract()
	return seal(builtin, terms{Provenance: c.Provenance(), Risk: c.Risk(), Check: check})
}

func seal(tool contract.Tool, t terms) contract.Tool {
	return trust.Seal.(func(contract.Tool, terms) contract.Tool)(tool, t)
}

func asTerms(r contract.Reach) trust.Reach {
	return trust.Reach{Network: uint8(r.Network), Writes: uint8(r.Writes), ReadsNothing: r.ReadsNothing}
}

// Withhold returns a copy of j whose tool is Declared and can't run. next is the step that mends that.
func (j Judgement) Withhold(cause error, next string) *Judgement {
	j.Withheld = Withheld(j.Contract.Name(), cause)
	j.Next = next
	if j.Status == standing.Enabled { // the ledger says so, but a listing must not promise what a call refuses
		j.Status = standing.Declared
	}
	return j.Seal(j.Tool.Run, nil)
}

// stillGoodFor refuses a call that was decided on j, unless that decision covers the tool as it is now.
func (j *Judgement) stillGoodFor(now *Judgement) error {
	if now == j {
		return nil
	}
	if now.Withheld != nil {
		return now.Withheld
	}
	if j.Trusted() && now.Suspended != "" {
		return hint.Mark(Withheld(j.Contract.Name(), ErrMoved), running.ErrSuspended)
	}
	wasEnabled := j.Status == standing.Enabled
	otherTool := now.Item(j.RunsConfined).Digest != j.Item(j.RunsConfined).Digest
	lostTrust := wasEnabled && now.Status != standing.Enabled
	// The call would run in j's way, which is not the one that has been signed since.
	otherSandbox := now.RunsConfined != j.RunsConfined && (now.RunsConfined || wasEnabled)
	riskier := now.signedRisk() > j.Tool.Contract().Risk()
	if otherTool || lostTrust || otherSandbox || riskier {
		return Withheld(j.Contract.Name(), ErrMoved)
	}
	return nil
}

// ReachOf returns what holds a tool once it is signed as confined. It must say no more
// than the profile that package run makes of the same keys enforces.
func ReachOf(c contract.ToolContract, p launch.Process) (r contract.Reach) {
	isWriter := c.Claims().ReadOnly != contract.Yes
	switch {
	case p.Network:
		r.Network = contract.NetworkOpen
	case len(p.Egress) == 0:
		r.Network = contract.NetworkNone
	case isWriter:
		r.Network = contract.NetworkListed
	default:
		r.Network = contract.NetworkReads
	}
	r.Writes = contract.WritesNone
	if isWriter && len(p.Writes) > 0 {
		r.Writes = contract.WritesListed
	}
	// A writer can read what it may write.
	r.ReadsNothing = p.Reads != nil && len(p.Reads) == 0 && r.Writes == contract.WritesNone
	return r
}
