package setup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Plan is all that one signature agrees to.
type Plan struct {
	*Import
	Digest      string
	Reviews     foundry.Reviews
	Definitions []foundry.Definitions
	NewPolicy   string   // the workspace's policy, if it is not the one that was last agreed to
	Wiring      []string // each entry that will start toolgrade, and the hook, in words

	w                *toolgrade.Workspace
	tools            []foundry.Standing // as last surveyed
	edit             *clients.Edit
	wired            []clients.Found // each entry that starts toolgrade
	entries          []string        // the same, and the hook, exactly
	record, recorded clients.Record
	code             workspace.Code // with the hosts that the adoptions have added to manifests
}

// Plan adopts what is new or has changed, and returns what there is to sign and to wire. w is
// the saved import's workspace, opened with its Option. canAsk says that o's Consent is a person.
func (im *Import) Plan(
	ctx context.Context, w *toolgrade.Workspace, o toolgrade.AdoptOptions, canAsk bool,
) (*Plan, error) {
	a := adopter{
		w: w, options: o, canAsk: canAsk, project: im.Config.Project,
		tried: im.progress.Tried, failures: map[string]clients.Attempt{},
	}
	if err := a.run(ctx); err != nil {
		return nil, err
	}
	if err := im.progress.Save(im.Places); err != nil {
		return nil, err
	}
	for _, problem := range a.problems {
		im.note("%s", problem)
	}
	p := &Plan{Import: im, w: w, tools: a.tools, edit: im.progress.Wiring.Edit()}
	p.code = im.takeInventory().Code
	if err := p.planRecord(); err != nil {
		return nil, err
	}
	if err := p.planReviews(ctx); err != nil {
		return nil, err
	}
	if err := p.planDefinitions(ctx); err != nil {
		return nil, err
	}
	if err := p.planWiring(); err != nil {
		return nil, err
	}
	parts := slices.Concat([]string{p.Reviews.Digest(), p.record.Policy}, p.entries, p.Config.Hide)
	for _, d := range p.Definitions {
		parts = append(parts, d.Digest)
	}
	p.Digest = rawjson.Digest("toolgrade setup v1", rawjson.QuoteAll(parts))
	return p, nil
}

// NeedsKey reports whether there is anything to sign in the ledger.
func (p *Plan) NeedsKey() bool { return len(p.Reviews) > 0 || len(p.Definitions) > 0 }

// TrustsUnconfined reports whether it would enable a tool that the kernel does not hold to its claims.
func (p *Plan) TrustsUnconfined() bool {
	isUnconfined := func(t foundry.Report) bool { return t.Passed() && !t.Confined }
	hasOne := func(r foundry.Review) bool { return slices.ContainsFunc(r.Tools, isUnconfined) }
	return slices.ContainsFunc(p.Reviews, hasOne)
}

// Changes reports whether there is anything to apply.
func (p *Plan) Changes() bool {
	return p.NeedsKey() || len(p.Edits()) > 0 || !p.record.Equal(p.recorded)
}

// Edits returns the clients' files that will change.
func (p *Plan) Edits() (files []string) {
	for _, path := range p.edit.Changed() {
		files = append(files, disk.Short(p.Places.Root, path))
	}
	return files
}

// planRecord begins what the hook will go by.
func (p *Plan) planRecord() error {
	var err error
	if p.recorded, _, err = clients.LoadRecord(p.Places); err != nil {
		return err
	}
	p.record = clients.Record{
		Policy: p.policy, Hide: p.Config.Hide,
		Entries: map[string]jsontext.Value{}, Claims: map[string]contract.Claims{},
	}
	for _, s := range p.tools {
		p.record.Claims[s.Tool.Contract().Name()] = s.Tool.Contract().Claims()
	}
	if p.record.Policy != p.recorded.Policy {
		p.NewPolicy = p.record.Policy
	}
	return nil
}

// planReviews leaves out what was revoked or has expired: that was someone's decision.
func (p *Plan) planReviews(ctx context.Context) error {
	var names []string
	for _, s := range p.tools {
		if s.Ready && (s.Status == foundry.Witnessed || s.Status == foundry.Changed) {
			names = append(names, judge.Owner(s.Tool.Contract()))
		}
	}
	for _, name := range text.Distinct(names) {
		r, err := p.w.Foundry().Review(ctx, name)
		if err != nil {
			return err
		}
		p.Reviews = append(p.Reviews, r)
	}
	return nil
}

// listed returns each server that has listed a tool, and "" if there is a script.
func (p *Plan) listed() (servers []string) {
	for _, s := range p.tools {
		servers = append(servers, s.Tool.Contract().Server())
	}
	return text.Distinct(servers)
}

// Apply does what the plan says. approver may be nil unless it [Plan.NeedsKey]. The clients' files come last,
// and what undoes them is stored before they are touched, so a kill at any step leaves a client that works.
func (p *Plan) Apply(ctx context.Context, approver ssh.Signer) error {
	for _, r := range p.Reviews {
		if err := p.w.Foundry().Enable(ctx, r.Name, approver, foundry.Terms{Digest: r.Digest}); err != nil {
			return err
		}
	}
	if err := p.signDefinitions(ctx, approver); err != nil {
		return err
	}
	if err := p.Places.RecordReview(p.policy, p.code); err != nil {
		return err
	}
	p.progress.Wiring = p.edit.Wiring
	if err := p.progress.Save(p.Places); err != nil {
		return err
	}
	if err := p.edit.Save(); err != nil {
		return err
	}
	if err := p.record.Save(p.Places); err != nil {
		return err
	}
	p.tools, _ = p.w.Foundry().Survey(ctx, false) // its problems are among the notes
	return nil
}

// Undo takes toolgrade out of the clients' files, and returns those that it has restored, even
// with an error. It ends the hook's authority first, so that a kill halfway leaves only more prompts.
func Undo(places workspace.Places) (restored []string, err error) {
	progress, err := clients.LoadProgress(places)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(places.State.Setup(places.Root)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths, err := progress.Wiring.Undo()
	for _, path := range paths {
		restored = append(restored, disk.Short(places.Root, path))
	}
	return restored, errors.Join(err, progress.Save(places))
}
