package setup

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// findings are what a plan's adoptions told that the ledger does not have. With them, the run that finishes
// the plan by its digest need not witness again what did not pass: that could only repeat the plan or spoil its digest.
//
// They enable nothing. That run reads the ledger and hashes the code as any other, and must come to the same digest.
type findings struct {
	Version   int               `json:"version"`
	Digest    string            `json:"digest"` // the plan's
	Inputs    string            `json:"inputs"` // see [Plan.sumInputs]
	Tables    map[string]string `json:"tables"`
	Providers []finding         `json:"providers"` // in the plan's order
	Questions []Question        `json:"questions,omitzero"`
}

// A finding has those fields of a [Provider] that an adoption sets.
type finding struct {
	Reads   []string          `json:"reads,omitempty"`
	Untried string            `json:"untried,omitzero"`
	Failure string            `json:"failure,omitzero"`
	WhyNot  map[string]string `json:"why_not,omitempty"`
}

const findingsVersion = 1

// sumInputs returns a digest of all that a trial begins with. draft is its config.
func (p *Plan) sumInputs(draft *workspace.Draft) string {
	o := p.options
	parts := []string{p.dir, draft.Text, draft.Local, p.policy, encode(p.inventory.Code), encode(p.sums)}
	parts = append(parts, encode([][]string{o.Hosts, o.Private, o.Requests, o.Reads}), encode(o.Upgrades))
	for _, pr := range p.providers {
		parts = append(parts, pr.Name)
	}
	return rawjson.Digest("toolgrade setup inputs v1", rawjson.ToDigest(parts))
}

// findings returns them, once the adoptions have ended.
func (t *trial) findings(inputs string) (findings, error) {
	tables, err := t.tables()
	f := findings{Version: findingsVersion, Inputs: inputs, Tables: tables, Questions: slices.Clone(t.Questions)}
	for _, pr := range t.providers {
		one := finding{Reads: pr.Reads, Untried: pr.Untried, Failure: pr.failure, WhyNot: maps.Clone(pr.whyNot)}
		f.Providers = append(f.Providers, one)
	}
	return f, err
}

// keepFindings saves them for the plan's digest, in place of the last plan's.
func (p *Plan) keepFindings(f findings) error {
	f.Digest = p.Digest
	data, err := json.Marshal(f, jsontext.AllowInvalidUTF8(true)) // a path need not be UTF-8
	if err != nil {
		return err
	}
	return disk.Replace(p.places.State.SetupFindings(p.places.Main), data, 0o600)
}

// keptFindings returns those of the plan that the options name, if that began with the same inputs.
func (p *Plan) keptFindings(inputs string) (f findings, isKept bool) {
	data, err := limit.ReadFile(p.places.State.SetupFindings(p.places.Main), limit.Message)
	if err != nil || json.Unmarshal(data, &f) != nil || f.Version != findingsVersion {
		return findings{}, false
	}
	return f, f.Digest == p.options.Digest && f.Inputs == inputs && len(f.Providers) == len(p.providers)
}

// takeFindings stands in for the adoptions.
func (p *Plan) takeFindings(f findings) {
	p.Questions = f.Questions
	for i, pr := range p.providers {
		pr.Reads = f.Providers[i].Reads
		pr.Untried = f.Providers[i].Untried
		pr.failure = f.Providers[i].Failure
		pr.whyNot = f.Providers[i].WhyNot
	}
}
