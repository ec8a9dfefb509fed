package setup

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
)

// QuestionsOf returns the questions that are about a provider.
func (p *Plan) QuestionsOf(pr *Provider) []Question {
	return slices.DeleteFunc(slices.Clone(p.Questions), func(q Question) bool { return !pr.isAskedIn(q) })
}

// EditsIfAllowed returns the clients' files that change only if a question gets a yes.
func (p *Plan) EditsIfAllowed() (paths []string) {
	for _, pr := range p.Asking() {
		for _, e := range pr.Entries {
			path := shortPath(p.places, e.Place.Path)
			isRewritten := e.Client != clients.Claude && !e.Fronted
			if isRewritten && !slices.Contains(p.Edits, path) && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// foretellWaiting says what becomes of the tools of each provider whose trial waits for a person.
func (t *trial) foretellWaiting() {
	f := newForecaster(t.w.Policy(), t.w.Policy(), t.dir)
	for _, pr := range t.providers {
		if pr.Untried == "" && len(t.QuestionsOf(pr)) == 0 {
			continue
		}
		entries := pr.Entries
		switch {
		case len(t.Clients) == 0:
			entries = []clients.Entry{{}}
		case pr.IsScript:
			entries = t.ownEntries(f)
		}
		for i, tool := range pr.Tools {
			if !slices.Contains(t.Providers, pr) { // with no yes, it is left alone
				tool.Prompts = !slices.ContainsFunc(entries, func(e clients.Entry) bool { return f.direct(e, tool).runs() })
			}
			passed := pr.asPassed(tool)
			isFreed := func(e clients.Entry) bool { return f.behind(e, passed, passed.anyCall()).runs() }
			tool.MayBeFreed = tool.Prompts && slices.ContainsFunc(entries, isFreed)
			pr.Tools[i] = tool
		}
	}
}

// asPassed returns a tool as it would be after the best outcome of a trial.
func (pr *Provider) asPassed(t Tool) Tool {
	if !t.mayRead() || t.isDecided() || pr.Table.URL != "" {
		return t
	}
	t.Claims.ReadOnly = contract.Yes
	reach := contract.Reach{Network: contract.NetworkReads}
	if pr.Table.Process.Network {
		reach.Network = contract.NetworkOpen
	}
	t.suppose(foundry.Report{Risk: contract.Medium, Confined: true, Reach: reach})
	return t
}

// IsUnchanged reports whether an earlier setup has shown all that this plan would show of a provider.
func (p *Plan) IsUnchanged(pr *Provider) bool {
	isNewClient := func(c *clients.Client) bool { return p.recorded.Clients[c.Name] == nil }
	isNewEntry := func(e clients.Entry) bool {
		server, _ := p.recorded.Behind(e)
		return server != pr.Name
	}
	switch {
	case !p.recorded.Exists() || p.policy != p.recorded.Policy || slices.ContainsFunc(p.Clients, isNewClient):
		return false
	case p.options.allowsMore() || len(p.QuestionsOf(pr)) > 0:
		return false
	case len(pr.Review.Tools) > 0 || pr.Untried != "" || pr.Pins:
		return false
	case len(pr.Table.Witness) > 0: // isShown does not go by its cases
		return false
	}
	return pr.isShown && !slices.ContainsFunc(pr.Entries, isNewEntry)
}
