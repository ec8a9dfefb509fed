package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A result is all that a plan writes.
type result struct {
	draft  *workspace.Draft
	code   workspace.Code
	want   wiring.Want
	record clients.Record
}

// result gives the workspace the trial's table of each provider that it keeps.
func (t *trial) result(routes []route) (result, error) {
	tried, err := t.tables()
	if err != nil {
		return result{}, err
	}
	kept := slices.DeleteFunc(slices.Clone(t.providers), func(pr *Provider) bool {
		// A restored entry has its values again, so the copies go. And a login needs its server's table.
		needsTable := slices.ContainsFunc(pr.Entries, t.isRestored) || (t.options.All && pr.Table.URL != "")
		// One that has a further question keeps what it was allowed, so that the next setup gets that far.
		needsTable = needsTable || slices.ContainsFunc(t.Unasked(), pr.isAskedIn)
		return !slices.Contains(t.Providers, pr) && !needsTable
	})
	draft, err := t.draftWith(slices.Concat(kept, t.retired), func(pr *Provider) string {
		if slices.Contains(t.retired, pr) {
			return t.firstTable(pr)
		}
		return tried[pr.Name]
	})
	if err != nil {
		return result{}, err
	}
	code := t.inventory.Code
	code.Servers = maps.Clone(code.Servers)
	maps.DeleteFunc(code.Servers, func(name, _ string) bool { return draft.Config.Server(name).Name == "" })
	if !slices.ContainsFunc(t.inventory.Exposed, func(name string) bool { return draft.Config.Server(name).Name != "" }) {
		code.Source = ""
	}
	return result{draft: draft, code: code, want: t.want(routes, draft), record: t.record(routes, draft.Config)}, nil
}

// conclude completes the plan from its trial.
func (t *trial) conclude() error {
	r, err := t.result(t.assess(t.providers))
	if err != nil {
		return err
	}
	t.foretellWaiting()
	changes, err := t.wiring.Changes(r.want)
	if err != nil {
		return err
	}
	t.Edits = shortPaths(t.places, changes)
	if t.Excludes, err = t.wiring.Exclusions(r.want); err != nil {
		return err
	}
	t.Config = r.draft.Config
	isSaved := disk.Exists(t.places.Path(workspace.File)) && maps.Equal(textsOf(r.draft), textsOf(t.base))
	isRecorded := t.places.Recorded(r.draft.Config, r.code) && r.record.Equal(t.recorded)
	isWired := len(changes) == 0 && len(wiring.Check(t.places)) == 0
	t.isNeeded = t.NeedsKey(nil) || !isSaved || !isRecorded || !isWired || len(t.dueSchemas(r.draft)) > 0

	// The digest covers all that is shown, and the code behind it.
	o := t.options
	parts := []string{t.places.Root, fmt.Sprint(o.Share, o.All), r.draft.Text, r.draft.Local, t.policy}
	parts = append(parts, encode([][]string{o.Hosts, o.Private, o.Requests, o.Reads}))
	parts = append(parts, encode(r.code), encode(r.want.Parts), encode(r.record), encode(t.Excludes))
	parts = append(parts, encode(t.sums), encode(t.Edits), encode(t.Summary.NoPromptIn), encode(t.Summary.MorePrompts))
	for _, table := range r.draft.Config.Servers {
		shown := clients.Revealed(table)
		parts = append(parts, shown.URL, encode(shown.Process))
	}
	for _, pr := range t.Providers {
		parts = append(parts, pr.Name, pr.Untried, fmt.Sprint(pr.Pins), encode(pr.Reads))
		for _, report := range pr.Review.Tools {
			parts = append(parts, report.Digest)
		}
		for _, tool := range pr.Tools {
			spec := tool.Contract().Spec()
			parts = append(parts, tool.Name, spec.Description, string(spec.Input))
		}
	}
	t.Digest = rawjson.Digest("toolgrade setup v2", rawjson.ToDigest(parts))
	return nil
}

func encode[T any](value T) string { return string(rawjson.ToDigest(value)) }

// NeedsKey reports whether there may be anything to sign in the ledger, once some questions are answered with yes.
func (p *Plan) NeedsKey(allowed []Question) bool {
	maySign := func(pr *Provider) bool { return len(pr.Review.Tools) > 0 || pr.Untried != "" || pr.Pins }
	return len(allowed) > 0 || slices.ContainsFunc(p.Providers, maySign)
}

// Apply does what the plan says, and brings its Outcome up to date. allowed are the questions to which
// the answer is yes. approver may be nil unless it [Plan.NeedsKey].
//
// Each server is now started as the client will start it, and is left alone after all if it would
// be worse off. The record comes last, so a kill at any step leaves a client that works.
func (p *Plan) Apply(ctx context.Context, allowed []Question, approver ssh.Signer) error {
	if err := p.checkUnchanged(); err != nil {
		return err
	}
	t, err := p.openTrial(ctx, true)
	if err != nil {
		return err
	}
	defer t.w.Close()
	p.isApplied = true
	p.asked = p.Questions
	p.allowed = allowed
	p.Questions = slices.DeleteFunc(slices.Clone(p.Questions), func(q Question) bool { return q.isAmong(allowed) })
	var agreed []*Provider
	for _, pr := range p.providers {
		isAnswered := slices.ContainsFunc(allowed, pr.isAskedIn)
		isInPlan := slices.Contains(p.Providers, pr)
		if isAnswered || (isInPlan && pr.Untried != "") {
			t.retried = append(t.retried, pr)
		}
		if isAnswered || isInPlan {
			agreed = append(agreed, pr)
		}
	}
	if err := t.give(allowed); err != nil {
		return err
	}
	isRemote := func(pr *Provider) bool { return pr.Table.URL != "" }
	if err := t.adopt(ctx, slices.DeleteFunc(slices.Clone(t.retried), isRemote)); err != nil {
		return err
	}
	inventory := sync.OnceValue(func() engine.Inventory { return engine.TakeInventory(p.places, p.Config) })
	for _, pr := range t.retried {
		pr.Untried = ""
		if pr.IsScript { // its manifest now has what was allowed
			p.inventory.Code.Scripts[pr.Name] = inventory().Code.Scripts[pr.Name]
		}
	}
	if err := t.survey(ctx, agreed, false); err != nil {
		return err
	}
	t.settleQuestions()
	t.assess(p.providers)
	if err := t.sign(ctx, approver); err != nil {
		return err
	}
	// Code that had changed is started only now that it is signed.
	signed := map[*Provider]foundry.Review{}
	for _, pr := range p.Providers {
		signed[pr] = pr.Review
	}
	if err := t.survey(ctx, p.Providers, false); err != nil {
		return err
	}
	routes := t.assess(p.providers)
	r, err := t.result(routes)
	if err != nil {
		return err
	}
	if err := p.handBackLeft(ctx, routes); err != nil {
		return err
	}
	for pr, review := range signed {
		pr.Review = review
	}

	changes, err := p.wiring.Apply(r.want)
	p.Edits = shortPaths(p.places, changes)
	if err != nil {
		return err
	}
	if p.Wrote, err = r.draft.Save(r.code, p.policy); err != nil {
		return err
	}
	schemas, err := editor.Write(p.places, p.dueSchemas(r.draft))
	p.Wrote = append(p.Wrote, schemas...)
	if err != nil {
		return err
	}
	return r.record.Save(p.places)
}

// checkUnchanged refuses a plan whose config, policy, entries or code were edited while a person read it.
func (p *Plan) checkUnchanged() error {
	now, err := p.places.Draft()
	if err != nil {
		return err
	}
	policy, err := p.places.ReadPolicy()
	if err != nil {
		return err
	}
	sums, err := p.sumEntries()
	if err != nil {
		return err
	}
	tried, err := p.draftWith(p.providers, p.firstTable)
	if err != nil {
		return err
	}
	code := engine.TakeInventory(p.places, tried.Config).Code
	isSameCode := maps.Equal(code.Scripts, p.inventory.Code.Scripts) && maps.Equal(code.Servers, p.inventory.Code.Servers)
	if isSameCode && maps.Equal(textsOf(now), textsOf(p.base)) && policy == p.policy && slices.Equal(sums, p.sums) {
		return nil
	}
	err = errors.New("the config, the policy, an entry or a tool's code has changed since the review")
	return hint.Wrap(hint.Mark(err, foundry.ErrRefused), "run `toolgrade setup` again")
}

// sign enables what each provider's review has, and then pins the rest where that is asked for.
func (t *trial) sign(ctx context.Context, approver ssh.Signer) error {
	f := t.w.Foundry()
	for _, pr := range t.Providers {
		digests := map[string]string{}
		for _, report := range pr.Review.Tools {
			digests[report.Contract.Name()] = report.Digest
		}
		if pr.isWhole && len(digests) > 0 { // one signature then does for all
			digests = map[string]string{pr.Name: pr.Review.Digest}
		}
		for _, name := range slices.Sorted(maps.Keys(digests)) {
			if err := f.Enable(ctx, name, approver, foundry.Terms{Digest: digests[name]}); err != nil {
				return err
			}
		}
		if !pr.Pins || approver == nil {
			continue
		}
		d, err := f.Definitions(ctx, pr.Name)
		if err != nil {
			t.note("%s", strings.TrimSpace(inBrief(hint.Terminal.Line(err))))
		}
		if len(d.Tools) > 0 && !d.Current {
			if err := f.SignDefinitions(ctx, pr.Name, approver, d.Digest); err != nil {
				return err
			}
		}
	}
	return nil
}
