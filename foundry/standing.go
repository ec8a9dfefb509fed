package foundry

import (
	"context"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/standing"
)

// A Status is how far along the road a tool is.
type Status string

// A tool that is Changed, Revoked or Expired is withheld.
const (
	Declared  = Status(standing.Declared)
	Witnessed = Status(standing.Witnessed)
	Enabled   = Status(standing.Enabled)
	Changed   = Status(standing.Changed)
	Revoked   = Status(standing.Revoked)
	Expired   = Status(standing.Expired)
)

// A Standing is a tool with what the ledger makes of it. Its texts come from tools
// and files: escape them for a terminal.
type Standing struct {
	Tool     contract.Tool // Declared unless the status is Enabled; if withheld, it can't run
	Source   string        // its manifest, or its server's entry
	Status   Status
	Digest   string   // of the bytes now on disk
	Confined bool     // how it runs or, once it is adopted, would run when enabled
	Withheld error    // why it can't be called, or nil
	Changes  []string // what differs from what was enabled
	Next     string   // the command that takes it further, if there is one
	Pinned   bool     // it is Declared, and has the definition that an approver pinned
}

func standingOf(j *source.Judgement) Standing {
	confined := j.Confined
	if j.Ready != nil {
		confined = j.Ready.Tool.Confined
	}
	return Standing{
		Tool: j.Tool, Source: j.Source, Status: Status(j.Status), Digest: j.Digest(confined), Confined: confined,
		Withheld: j.Withheld, Changes: slices.Clone(j.Changes), Next: j.Next, Pinned: j.Pinned(),
	}
}

// Standing is [Foundry.Lookup] for a person: it also returns a tool that is withheld.
func (f *Foundry) Standing(ctx context.Context, name string) (Standing, error) {
	j, err := f.catalog.Find(ctx, name, false)
	if err != nil {
		return Standing{}, err
	}
	return standingOf(j), nil
}

// Survey returns every tool by name, withheld ones too, and what could not be read.
// With readOnly it leaves out the servers that have no trusted read-only tool.
func (f *Foundry) Survey(ctx context.Context, readOnly bool) ([]Standing, []contract.Problem) {
	judgements, faults := f.catalog.Survey(ctx, readOnly, catalog.EveryServer)
	standings := make([]Standing, len(judgements))
	for i, j := range judgements {
		standings[i] = standingOf(j)
	}
	var problems []contract.Problem
	for _, p := range faults {
		problems = append(problems, p)
	}
	return standings, problems
}
