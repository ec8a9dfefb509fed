package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// serversBehind returns the servers that some clients now reach through toolgrade, by the record or by an old entry.
func serversBehind(places workspace.Places, dir string, among []*clients.Client, old []wiring.OldEntry) []string {
	record, _, _ := clients.LoadRecord(places) // a damaged one names none
	var servers []string
	for _, c := range among {
		entries, _ := c.Entries(places, dir) // a client that can't read its own file starts nothing
		for _, e := range entries {
			isIt := func(o wiring.OldEntry) bool { return o.Client == c && o.Name == e.Name }
			if server, isTaken := record.ServerOf(c, e.Name); isTaken {
				servers = append(servers, server)
			} else if e.Kind == clients.Serve && slices.ContainsFunc(old, isIt) {
				servers = append(servers, e.Server)
			}
		}
	}
	return servers
}

// handBack gives their launchers the data that some servers have kept in toolgrade's copies of their packages.
// It comes before they leave toolgrade, so that a kill between the two strands nothing.
func handBack(ctx context.Context, places workspace.Places, dir string, servers []string, say func(string)) error {
	if len(servers) == 0 {
		return nil
	}
	config, err := places.Load()
	if err != nil {
		say("the config can't be read, so any data that a server has kept in its package stays in " + places.State.Packages())
		return nil
	}
	tables := slices.Clone(config.Servers)
	clients.Supply(tables, places, dir) // one with a fault still lacks its entry
	store := pin.NewStore(places.State)
	var failures []error
	for _, table := range tables {
		if !slices.Contains(servers, table.Name) || len(table.Process.Command) == 0 {
			continue
		}
		vars := table.Vars(places.Root).In(os.DevNull)
		r := pin.Request{Project: config.Project, Spec: table.Process, Vars: vars, Server: true}
		notes, err := store.HandBack(ctx, r)
		for _, note := range notes {
			say(table.Name + ": " + note)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("handing back the data of %s: %w", table.Name, err))
		}
	}
	return errors.Join(failures...)
}

// handBackLeft is [handBack] for the servers that are behind toolgrade, and have no route any more.
func (p *Plan) handBackLeft(ctx context.Context, routes []route) error {
	servers := slices.DeleteFunc(serversBehind(p.places, p.dir, p.Clients, p.restored), func(server string) bool {
		return slices.ContainsFunc(routes, func(r route) bool { return r.server == server })
	})
	return handBack(ctx, p.places, p.dir, servers, func(note string) { p.note("%s", note) })
}

// whySplit says why toolgrade's copy of a server's package would split its data, or returns "".
func (t *trial) whySplit(pr *Provider) string {
	s, err := t.engine.Server(pr.Name)
	if err != nil || s.Entry.URL != "" {
		return ""
	}
	if err := t.engine.Host().Store.KeepsData(s.Code()); err != nil {
		return err.Error()
	}
	return ""
}
