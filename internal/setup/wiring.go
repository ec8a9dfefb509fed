package setup

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// planWiring wires only a server that has answered through toolgrade, so that a client loses none that worked.
func (p *Plan) planWiring() error {
	listed := p.listed()
	for _, f := range slices.Concat(p.Found, p.ownEntries(slices.Contains(listed, ""))) {
		if f.TOML != "" && !slices.Contains(listed, f.Server) {
			p.note("%s lists no tool through toolgrade, so %s still reaches it directly", p.where(f), f.Client.Title)
			continue
		}
		if err := p.wire(f); err != nil {
			return err
		}
	}
	for _, c := range p.Clients {
		if c.Skips == clients.Never {
			p.note("%s has no safe way to skip a prompt, so it goes on asking; its calls are governed all the same", c.Title)
		}
	}
	if !p.hasHook() {
		p.record.Entries = p.recorded.Entries // a run for another client leaves Claude Code as it was
		return nil
	}
	command := text.Word(clients.Program()) + " hook"
	p.Wiring = append(p.Wiring, clients.Claude.Title+": runs `"+command+"` at each tool call")
	p.entries = append(p.entries, command)
	return p.edit.Hook(p.Places.Root, command)
}

func (p *Plan) wire(f clients.Found) error {
	entry, err := p.edit.Wire(f.Client, f.Place, f.Name, f.Launch(p.Places.Root, p.Config.Server(f.Server)))
	if err != nil {
		return hint.Wrap(err, "correct the entry %.80q; no client's file has been changed", f.Name)
	}
	if f.Client == clients.Claude {
		p.record.Entries[f.Name] = entry.JSON()
	}
	p.wired = append(p.wired, f)
	p.entries = append(p.entries, f.Place.Path+" "+f.Name+" "+string(rawjson.Canonical(entry.JSON())))

	file := disk.Short(p.Places.Root, f.Place.Path)
	if f.Place.Shared {
		file += ", which all your projects share"
	}
	p.Wiring = append(p.Wiring, fmt.Sprintf("%s: %s, in %s", f.Client.Title, f.Name, file))
	for _, value := range p.Values(f) {
		p.Wiring = append(p.Wiring, "  with "+value)
	}
	return nil
}

// ownEntries returns an entry for the workspace's scripts and read_shell, for each client that lacks one.
func (p *Plan) ownEntries(hasScripts bool) (entries []clients.Found) {
	if !hasScripts && !p.hasShell() {
		return nil
	}
	for _, c := range p.Clients {
		places := slices.DeleteFunc(c.Places(p.Places.Root), func(place clients.Place) bool { return place.Shared })
		taken := slices.ContainsFunc(places, func(place clients.Place) bool {
			existing, _ := place.Entries() // Read has read it
			return existing.Get(clients.OwnEntry) != nil
		})
		if !taken {
			entries = append(entries, clients.Found{Client: c, Place: places[len(places)-1], Name: clients.OwnEntry})
		}
	}
	return entries
}

func (p *Plan) hasShell() bool { return p.Config.Shell != nil && confine.Available() == nil }
