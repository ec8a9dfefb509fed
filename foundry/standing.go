package foundry

import (
	"context"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
)

// A Status is how far along the road a tool is.
type Status = standing.Status

// A tool that is Changed, Revoked or Expired is withheld.
const (
	Declared  = standing.Declared
	Witnessed = standing.Witnessed
	Enabled   = standing.Enabled
	Changed   = standing.Changed
	Revoked   = standing.Revoked
	Expired   = standing.Expired
)

// A Standing is a tool with what the ledger makes of it. It encodes as a tool does in
// `toolgrade list --json`. Its texts come from tools and files: escape them for a terminal.
//
//	Tool              Declared unless it is Enabled, and not Suspended; if withheld, it can't run
//	Source            its manifest, or its server's entry
//	Status            a [Status]
//	Digest            of the bytes now on disk
//	Confined          how it runs or, once it is adopted, would run when enabled
//	Reads             in plain words, what its calls can read
//	Withheld          why it can't be called, or nil
//	Changes           what differs from what was enabled
//	Ready             it has passed a witness as it now is, and an approver could enable it
//	Next              the step that takes it further, if there is one; outside a service, it may be a command
//	DefinitionSigned  it is Declared, and has the definition that an approver signed
//	Suspenders        for a server's confined read, the writers that may keep their state in memory
//	Suspended         why an enabled read is Declared until its server's process ends, or ""
type Standing = judge.Standing

// standingOf shares nothing that a caller could change with the judgement, which is kept for later calls.
func standingOf(j *judge.Judgement) Standing {
	s := j.Standing
	s.Changes = slices.Clone(s.Changes)
	return s
}

// Standing is [Foundry.Lookup] for a person: it also returns a tool that is withheld.
func (f *Foundry) Standing(ctx context.Context, name string) (Standing, error) {
	j, err := f.engine().Find(ctx, name, false)
	if err != nil {
		return Standing{}, err
	}
	return standingOf(j), nil
}

// Survey returns every tool by name, withheld ones too, and what could not be read.
// With readOnly it leaves out the servers that have no trusted read-only tool.
func (f *Foundry) Survey(ctx context.Context, readOnly bool) ([]Standing, []contract.Problem) {
	judgements, problems := f.engine().Survey(ctx, readOnly, engine.EveryServer)
	standings := make([]Standing, len(judgements))
	for i, j := range judgements {
		standings[i] = standingOf(j)
	}
	return standings, problems
}
