package judge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// This file judges what is stored under the record versions 1 and 2. What was signed keeps
// its digest, and no adoption is recorded or enabled in those forms.

// formerVersion is the version that such a record has for a recipe.
func (r Recipe) formerVersion() int {
	p := r.Process
	if len(p.Hide) > 0 || p.Writes != nil || p.Limits != (launch.Limits{}) || len(p.Egress) > 0 {
		return 2
	}
	return 1
}

func (s Subject) formerDigest(confined bool) string {
	return digestOf(s.record(s.Build.formerVersion(), confined))
}

// ByEarlierRules reports whether the recipe's code was found by any rules of pinning but the present ones.
func (r Recipe) ByEarlierRules() bool { return r.Summary != nil && r.Summary.ByEarlierRules() }

// checkOverlooked returns why an enabled tool is withheld though its digest matches, or nil: a
// helper that its rules of pinning do not cover has been written since its witness ran.
func (j *Judgement) checkOverlooked() error {
	helper := j.Build.Code.OverlookedEdit(j.history.Witness.Time, j.File)
	if helper == "" {
		return nil
	}
	j.Status = standing.Changed
	j.Changes = []string{helper + " changed, which it runs and an earlier release did not pin"}
	return fmt.Errorf("after it was enabled, %s", j.Changes[0])
}

// ErrOutdated is why an adoption in a former version of the record can't be enabled.
var ErrOutdated = errors.New("an earlier release witnessed it")

// Outdated reports whether an adoption has to be made again before it can be enabled.
func Outdated(adopted ledger.Item) bool {
	r, ok := ReadRecord(adopted)
	return !ok || r.Version != recordVersion || r.Run.ByEarlierRules()
}

// DigestToGrant returns the digest that a new grant names, for a tool that was shown with a
// digest. They differ for a tool that keeps an earlier grant's, under which nothing new is signed.
func (j *Judgement) DigestToGrant(shown string) string {
	if shown == j.callDigest && j.newDigest != "" {
		return j.newDigest
	}
	return shown
}

// keepGrantedDigest leaves a Declared tool the digest that a standing grant names, for as long
// as the rules that made that digest still give it. A grant has no record, so each is tried.
func (j *Judgement) keepGrantedDigest() {
	grants := j.judge.Grants(j.view, j.Contract.Name())
	isGranted := func(digest string) bool {
		return slices.ContainsFunc(grants, func(g Grant) bool { return g.Digest == digest })
	}
	if len(grants) == 0 || isGranted(j.Digest) {
		return
	}
	if digest := j.formerDigest(j.RunsConfined); isGranted(digest) {
		j.Digest = digest
		return
	}
	// The files are read again below. They say nothing of a server that runs what they once held.
	if j.Build.Code == nil || j.Build.Code.Edited() != "" {
		return
	}
	former := j.Subject
	recipe := j.Build.Recipe
	recipe.Summary = nil
	recipe.Findings = Findings{}
	code, err := j.judge.Store.ScanFormer(j.Request)
	if err != nil {
		return
	}
	former.Build = NewBuild(recipe, code, nil)
	j.formerBuild = former.Build
	if digest := former.formerDigest(j.RunsConfined); isGranted(digest) {
		j.Digest = digest
	}
}
