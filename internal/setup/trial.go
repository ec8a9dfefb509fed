package setup

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// try saves the config that is to be tried in the state folder, and adopts what is new or has changed.
func (p *Plan) try(ctx context.Context) error {
	draft, err := p.draftWith(p.providers, p.firstTable)
	if err != nil {
		return err
	}
	p.inventory = engine.TakeInventory(p.places, draft.Config)
	for _, m := range p.inventory.Scripts {
		table := workspace.Server{Process: m.Process}
		p.providers = append(p.providers, &Provider{Name: m.Contract.Name(), IsScript: true, Table: table})
	}
	p.markShown(draft.Config)

	inputs := p.sumInputs(draft)
	found, isKept := p.keptFindings(inputs)
	if isKept {
		p.isResumed = true
		if draft, err = p.draftWith(p.providers, func(pr *Provider) string { return found.Tables[pr.Name] }); err != nil {
			return err
		}
	}
	if _, err := draft.At(p.places.OnTrial()).Save(p.inventory.Code, p.policy); err != nil {
		return err
	}
	t, err := p.openTrial(ctx, false)
	if err != nil {
		return err
	}
	defer t.w.Close()
	if isKept {
		p.takeFindings(found)
		return t.complete(ctx)
	}

	if err := t.adoptUnsettled(ctx); err != nil {
		return err
	}
	if found, err = t.findings(inputs); err != nil {
		return err
	}
	if err := t.complete(ctx); err != nil {
		return err
	}
	return p.keepFindings(found)
}

// complete makes the plan from the ledger and the code, as the adoptions have left them.
func (t *trial) complete(ctx context.Context) error {
	if err := t.survey(ctx, t.providers, false); err != nil {
		return err
	}
	if len(t.options.Upgrades) == 0 {
		t.Upgrades = t.engine.Upgrades(ctx)
	}
	var reads []string
	for _, pr := range t.providers {
		reads = append(reads, pr.Table.Process.Reads...)
	}
	if err := adopt.CheckUsed(t.engine.Host().Vars(), t.options.Reads, reads); err != nil {
		return err
	}
	t.settleQuestions()
	slices.SortStableFunc(t.Questions, func(a, b Question) int { return strings.Compare(a.Name, b.Name) })
	return t.conclude()
}

// markShown notes the providers that a person has seen just as they are, with their reach.
func (p *Plan) markShown(config *workspace.Config) {
	record, err := p.places.Accepted(config)
	if err != nil {
		return
	}
	for _, pr := range p.providers {
		if pr.IsScript {
			sum := p.inventory.Code.Scripts[pr.Name]
			pr.isShown = sum != "" && sum == record.Code.Scripts[pr.Name]
			continue
		}
		table := config.Server(pr.Name)
		admission, err := record.Admit(table)
		pr.isShown = err == nil && admission.Covers(table.Process, true) == nil &&
			admission.Code() == p.inventory.Code.Servers[pr.Name]
	}
}

// A trial is the workspace with the config that is being tried.
type trial struct {
	*Plan
	w      *toolgrade.Workspace
	engine *engine.Engine
	// isAgreed says that a person has agreed to the plan.
	isAgreed bool
	retried  []*Provider // those that are adopted again, now that it is

	mu sync.Mutex // guards the plan's questions
}

func (p *Plan) openTrial(ctx context.Context, isAgreed bool) (*trial, error) {
	starts := map[string]clients.Start{}
	for _, pr := range p.providers {
		if len(pr.Entries) > 0 {
			starts[pr.Name] = pr.start
		}
	}
	versions := map[string]string{}
	for _, u := range p.options.Upgrades {
		versions[u.Server] = u.To
	}
	w, err := p.options.Open(ctx, p.places.Root, func(c *engine.Config) {
		c.From = p.dir
		c.Trial = &engine.Trial{Starts: starts, Unshown: !isAgreed, Versions: versions}
	})
	if err != nil {
		return nil, err
	}
	if _, err := w.Foundry().Ledger().View(); err != nil { // or each server would get the blame
		return nil, errors.Join(err, w.Close())
	}
	return &trial{Plan: p, w: w, engine: (*engine.Engine)(w.Foundry()), isAgreed: isAgreed}, nil
}

// tables returns each server's table, with what the adoptions have added to it.
func (t *trial) tables() (map[string]string, error) {
	draft, err := t.places.OnTrial().Draft()
	if err != nil {
		return nil, err
	}
	return tablesOf(draft), nil
}
