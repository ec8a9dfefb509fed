package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/pin"
)

// A Basis is a recipe that the ledger has recorded. Code is looked for again by the rules,
// and with the findings, of the adoption that made it; only so can it hash to the same.
type Basis struct {
	Recipe
	Sum      RecipeSum
	Rank     Rank
	Seq      int
	Adopted  time.Time
	Confined bool // any of the tools that were recorded with it is
	Former   bool // its record has the version of an earlier release
}

// A Rank says which of two bases is tried first.
type Rank int

// The ranks, from the first.
const (
	Counting Rank = iota // an enablement that counts
	Pending              // a passed adoption, which anyone could have appended
	Lapsed               // an enablement that was revoked, or has ended
)

// Bases are the distinct bases of a script or a server, by rank and then newest first.
type Bases []Basis

// Add takes in the record of an adoption, which may be nil.
func (b *Bases) Add(adoption *ledger.Event, rank Rank) {
	if adoption == nil {
		return
	}
	r, ok := ReadRecord(adoption.Tool)
	if !ok || r.Run.Summary == nil {
		return
	}
	all := append(*b, Basis{
		Recipe: r.Run, Sum: r.Run.Sum(), Rank: rank, Seq: adoption.Seq, Adopted: adoption.Time, Confined: r.Confined,
		Former: r.Version != recordVersion,
	})
	slices.SortStableFunc(all, func(x, y Basis) int {
		return cmp.Or(cmp.Compare(x.Rank, y.Rank), cmp.Compare(y.Seq, x.Seq))
	})
	*b = nil
	for _, basis := range all {
		i := slices.IndexFunc(*b, func(kept Basis) bool { return kept.Sum == basis.Sum })
		if i < 0 {
			*b = append(*b, basis)
		} else if basis.Confined && basis.Rank == (*b)[i].Rank {
			(*b)[i].Confined = true
		}
	}
}

// Bases returns those of one name: each version that is enabled, and the adoption that could be.
func (j *Judge) Bases(view *ledger.View, name string) (bases Bases) {
	history, now := j.History(view, name)
	for _, version := range history.Versions() {
		if j.Counts(version) {
			bases.Add(version.Witness, Counting)
		} else {
			bases.Add(version.Witness, Lapsed)
		}
	}
	bases.Add(history.Pending(now), Pending)
	return bases
}

// Counts reports whether an enablement still counts at this moment.
func (j *Judge) Counts(version standing.History) bool {
	return version.Counts(j.Clock.Now(version.Expires()))
}

// Has reports whether a recipe is enabled, or could be.
func (b Bases) Has(sum RecipeSum) bool {
	return slices.ContainsFunc(b, func(basis Basis) bool { return basis.Sum == sum && basis.Rank != Lapsed })
}

// Choose returns the first build that is what its basis recorded. If none is, the code has
// changed, and it returns the first basis's, in which the change shows best. scan is given
// nil where there is no basis.
func (b Bases) Choose(scan func(*Basis) *Build) *Build {
	var first *Build
	for i := range b {
		build := scan(&b[i])
		if build.Sum == b[i].Sum {
			return build
		}
		first = cmp.Or(first, build)
	}
	switch {
	case first == nil:
		return scan(nil)
	case b[0].Rank == Pending && b[0].ByEarlierRules():
		return scan(nil) // no one signed under those rules, so they have nothing to judge
	}
	return first
}

// Scan reads and hashes a recipe's code, as it now is. like may be nil.
func (j *Judge) Scan(r Recipe, request pin.Request, like *Basis) *Build {
	var summary *pin.Summary
	if like != nil {
		summary = like.Summary
		r.Findings = like.Findings
		if like.Rank == Pending { // no one has signed it, so it may not choose the program
			summary = summary.Unsigned()
		}
	}
	code, err := j.Store.Scan(request, summary)
	return NewBuild(r, code, err)
}
