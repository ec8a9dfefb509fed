package foundry

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// A Witness is what one tool's witness saw. It holds no value from the environment. Among its fields:
//
//	Verdict      "passed", "caught writing", "needs a case", "needs a host", "needs a request" or "failed"
//	Reason       why it did not pass
//	Trials       each call, with its Input, Output or Error, and the Writes that it was refused
//	Hosts        those that it asked for, and that its egress does not list
//	FoundNothing it passed with no success, since its service answered each call that it has no such thing
//	Unread       what it was refused reading, each with its Path, and whether that is Hidden
//	Tolerated    attempts that were refused, and that it works without or tolerate lets pass
//	Unexercised  parameters that no successful call had
//	Skipped      how many probes were left out, for their number or their time
type Witness = witness.Report

// A Report is one tool in a review: its witness, and what enabling it would mean.
type Report struct {
	Witness
	Contract contract.ToolContract `json:"contract"`
	Digest   string                `json:"digest"`
	Confined bool                  `json:"confined"`
	Reach    contract.Reach        `json:"reach"`              // what will hold it once it is enabled
	Risk     contract.Risk         `json:"risk"`               // what Enable signs unless it is told otherwise
	Warnings []string              `json:"warnings,omitempty"` // what else its writes put at stake
	ByName   bool                  `json:"by_name,omitzero"`   // this adoption tried it as a read for its name alone

	// For a confined tool, the keys of the secrets that it is given itself, and of those that it has placeholders for.
	Holds        []string `json:"holds,omitempty"`
	Placeholders []string `json:"placeholders,omitempty"`

	Next string `json:"next,omitempty"` // for a witness that did not pass; see [Standing]

	witness   string // the hash of the saved report
	unclaimed bool   // see [adopt.Outcome]
}

// Passed reports whether the tool can be enabled.
func (r Report) Passed() bool { return r.Verdict == witness.Passed && !r.unclaimed }

// MarshalJSON returns the form that `toolgrade adopt --json` has for each tool.
func (r Report) MarshalJSON() ([]byte, error) {
	type fields Report // without this method
	if r.Trials == nil {
		r.Trials = []witness.Trial{}
	}
	return json.Marshal(struct {
		Name   string   `json:"name"`
		Passed bool     `json:"passed"`
		Hosts  []string `json:"hosts,omitempty"` // which a saved report leaves out
		fields
	}{Name: r.Contract.Name(), Passed: r.Passed(), Hosts: r.Hosts, fields: fields(r)})
}

func (f *Foundry) reportsOf(outcomes []adopt.Outcome) (reports []Report) {
	// One step serves a whole server, so it names the hosts that any of its tools asked for.
	var hosts witness.Wanted
	for _, o := range outcomes {
		hosts = hosts.With(o.Seen.Wanted...)
	}
	slices.SortFunc(hosts, func(a, b allow.Entry) int { return strings.Compare(a.Host, b.Host) })

	reader := f.host().Audience
	for _, o := range outcomes {
		if o.Refusal != nil {
			seen := Witness{Verdict: witness.Failed, Reason: o.Refusal.Error()}
			reports = append(reports, Report{Witness: seen, Contract: o.Subject.Contract, Next: reader.Next(o.Refusal)})
			continue
		}
		r := f.report(o.Subject, o.Item, o.Seen)
		r.ByName = o.ByName
		r.unclaimed = o.Unclaimed
		r.Next = reader.Choose(o.NextStep(hosts))
		if o.Revoked {
			r.Reason += "; it was enabled unconfined, and is now revoked"
		}
		reports = append(reports, r)
	}
	return reports
}

func (f *Foundry) report(s judge.Subject, adopted ledger.Item, seen Witness) Report {
	r := Report{
		Witness: seen, Contract: s.Contract, Risk: s.Contract.Risk(),
		Digest: adopted.Digest, Confined: adopted.Confined, witness: adopted.Witness,
	}
	if !r.Confined {
		return r
	}
	r.Reach = judge.ReachOf(s.Contract, s.Build.Process)
	r.Holds, r.Placeholders = run.Secrets(s.Build, run.PowerFor(s.Contract, true), s.Vars)
	r.Risk = adopt.OfferedRisk(s.Contract, r.Reach)
	if r.Reach.Writes != contract.WritesListed {
		return r
	}
	var err error
	r.Warnings, err = f.host().Exposures(s.Build.Process)
	if err != nil {
		r.Warnings = append(r.Warnings, "what its writes cover could not be checked: "+err.Error())
	}
	if len(r.Warnings) > 0 { // its sandbox no longer bounds what can come of a call
		r.Risk = max(r.Risk, contract.High)
	}
	return r
}
