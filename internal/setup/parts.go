package setup

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (p *Plan) hasShell() bool {
	return (p.base.Config.Shell != nil || p.addsShell()) && confine.Available() == nil
}

// triesBash reports whether the hook will run Claude Code's own commands as reads, given what sumUp has found.
func (p *Plan) triesBash(f *forecaster) bool {
	if !slices.Contains(p.Summary.NoPromptIn[clients.Claude.Name], shell.Name) {
		return false
	}
	if machine, err := confine.Probe(); err != nil || machine.Supervision() != nil { // no run would be clean
		return false
	}
	users := f.rulesOf(clients.Claude)
	isLeftAlone := users.Sandboxed || users.Doubt != nil || users.Command("true") > rules.Allow
	return !isLeftAlone && p.checkPrefix() == nil && p.mayEdit(wiring.Hook(clients.Repository(p.places)).Path)
}

// ownEntries returns, for each client that can have one, the entry that offers the workspace's scripts and its shell.
func (p *Plan) ownEntries(f *forecaster) (own []clients.Entry) {
	for _, c := range p.Clients {
		offersShell := p.hasShell() && !f.rulesOf(c).DeniesShell()
		if !offersShell && len(p.inventory.Scripts) == 0 {
			continue
		}
		entries := p.entries[c]
		isOurs := func(e clients.Entry) bool {
			return e.Kind == clients.Own || (e.Kind == clients.Serve && e.Server == "")
		}
		hasName := func(e clients.Entry) bool { return e.Name == clients.OwnEntry }
		place := c.OwnPlace(p.places)
		switch i := slices.IndexFunc(entries, isOurs); {
		case i >= 0:
			own = append(own, entries[i])
		case slices.ContainsFunc(entries, hasName):
			p.note("%s has an entry of yours named %s, so it gets no scripts and no read_shell", c.Title, clients.OwnEntry)
		case !p.mayEdit(place.Path):
			p.note("%s gets no scripts and no read_shell: %s", c.Title, p.checkMayEdit(place.Path))
		default:
			own = append(own, clients.Entry{Client: c, Name: clients.OwnEntry, Kind: clients.Own, Place: place})
		}
	}
	return own
}

// want returns how the clients' files are to be, for some routes and a config.
func (p *Plan) want(routes []route, draft *workspace.Draft) wiring.Want {
	want := wiring.Want{Clients: p.Clients, Share: p.options.Share, Restore: p.restored}
	needsPrefix := p.Summary.TriesBash
	for _, e := range slices.Concat(entriesOf(routes), p.untouched, p.sharedFronts(routes)) {
		switch {
		case e.Kind == clients.Serve:
		case e.Kind == clients.Own:
			want.Parts = append(want.Parts, wiring.Added(e.Client, e.Place, e.Name))
		case e.Client == clients.Claude && e.Kind == clients.Remote:
			want.Parts = append(want.Parts, wiring.Added(e.Client, e.Client.OwnPlace(p.places), e.Name))
		case e.Client == clients.Claude:
			needsPrefix = true
		case e.Kind == clients.Remote:
			want.Parts = append(want.Parts, wiring.Parked(e.Client, e.Place, e.Name))
		default:
			want.Parts = append(want.Parts, wiring.Front(e.Client, e.Place, e.Name))
		}
	}
	repository := clients.Repository(p.places)
	if hook := wiring.Hook(repository); slices.Contains(p.Clients, clients.Claude) {
		if err := p.checkMayEdit(hook.Path); err != nil {
			p.note("%s gets no hook: %s", clients.Claude.Title, err)
		} else {
			want.Parts = append(want.Parts, hook)
		}
	}
	if needsPrefix {
		want.Parts = append(want.Parts, wiring.Prefix(repository))
	}

	folder := p.places.Path(workspace.Dir) + "/"
	switch {
	case p.options.Share:
		want.Include = []string{folder, p.places.Path(workspace.File), p.places.Path(workspace.PolicyFile)}
		for _, kind := range editor.Kinds {
			want.Include = append(want.Include, p.places.Path(kind.File()))
		}
	case !disk.Exists(folder):
		want.Exclude = []string{folder}
	default:
		names := []string{workspace.File, workspace.PolicyFile}
		for _, kind := range p.dueSchemas(draft) {
			names = append(names, kind.File())
		}
		for _, name := range names {
			if path := p.places.Path(name); !disk.Exists(path) {
				want.Exclude = append(want.Exclude, path)
			}
		}
	}
	if draft.Local != "" {
		want.Exclude = append(want.Exclude, p.places.Path(workspace.LocalFile))
	}
	return want
}

// dueSchemas returns the schemas for editors that this setup writes. A personal one leaves those that git tracks.
func (p *Plan) dueSchemas(draft *workspace.Draft) (due []editor.Kind) {
	for _, kind := range editor.Due(p.places, draft.Text, p.policy) {
		if p.mayEdit(p.places.Path(kind.File())) {
			due = append(due, kind)
		}
	}
	return due
}

func entriesOf(routes []route) (entries []clients.Entry) {
	for _, r := range routes {
		entries = append(entries, r.entry)
	}
	return entries
}

// sharedFronts returns the entries that start the stub in a file which this setup may not edit,
// and that it does not take. The stub starts those as they are.
func (p *Plan) sharedFronts(routes []route) (fronted []clients.Entry) {
	for _, c := range p.Clients {
		for _, e := range p.entries[c] {
			isRouted := func(r route) bool { return r.entry.Client == c && r.entry.Name == e.Name }
			if e.Fronted && c != clients.Claude && !p.mayEdit(e.Place.Path) && !slices.ContainsFunc(routes, isRouted) {
				fronted = append(fronted, e)
			}
		}
	}
	return fronted
}

// record returns what the hook and the stub are to go by. It keeps what this setup can't see or has not touched.
func (p *Plan) record(routes []route, config *workspace.Config) clients.Record {
	r := clients.Record{Policy: p.policy, Hide: config.Hide, Clients: map[string]map[string]string{}}
	for _, c := range p.recorded.Wired() {
		r.Clients[c.Name] = map[string]string{}
		for entry, server := range p.recorded.Clients[c.Name] {
			isIt := func(e clients.Entry) bool { return e.Client == c && e.Name == entry }
			if !slices.ContainsFunc(p.entries[c], isIt) || slices.ContainsFunc(p.untouched, isIt) {
				r.Clients[c.Name][entry] = server
			}
		}
	}
	for _, c := range p.Clients {
		if r.Clients[c.Name] == nil {
			r.Clients[c.Name] = map[string]string{}
		}
	}
	for _, route := range routes {
		if e := route.entry; e.Kind == clients.Command || e.Kind == clients.Remote {
			r.Clients[e.Client.Name][e.Name] = route.server
		}
	}
	return r
}
