package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Request is what a client has started through the stub.
type Request struct {
	Client *clients.Client
	Words  []string // the entry's own; none for the workspace's tools, and for a remote server
	Remote string   // the name of that remote server's entry
	Env    []string
	Dir    string // in which it was started
	// Projects are the folders that the client may be working in, the likeliest first.
	Projects []string
	Home     string // the state folder; "" for the default
}

// A Destination is what toolgrade serves in an entry's place.
type Destination struct {
	Root    string
	Entry   clients.Entry
	Started *engine.Started // nil for the workspace's own tools
}

// ErrNotTaken is for an entry that setup has left alone.
var ErrNotTaken = errors.New("setup has not put it behind toolgrade")

// errNotSetUp is for a folder that no record of setup's matches, as after a move.
var errNotSetUp = errors.New("setup has no record of this folder")

// Resolve returns what to serve for a request. After any error, the words are to run as they are.
//
// A damaged record is not a missing one. The config then says which entries were taken, and each of their calls asks.
func Resolve(r Request) (Destination, error) {
	places, dir, record, damage := r.findRecord()
	if errors.Is(damage, errNotSetUp) {
		return Destination{}, damage
	}
	config, err := places.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return Destination{}, notSetUp(places.Root)
	}
	if len(r.Words) == 0 && r.Remote == "" {
		own := clients.Entry{Client: r.Client, Name: clients.OwnEntry, Kind: clients.Own, Scope: clients.LocalScope}
		return Destination{Root: places.Root, Entry: own}, nil
	}
	if damage == nil && len(record.Clients[r.Client.Name]) == 0 {
		return Destination{}, ErrNotTaken
	}
	start, err := r.identify(places, dir)
	if err != nil {
		return Destination{}, err
	}
	started := &engine.Started{Start: start}
	started.Server, _ = record.ServerOf(r.Client, start.Entry.Name)
	if damage != nil && config != nil {
		started.Doubt = "the record of setup is damaged"
		started.Server = tableFor(config, start.Entry)
	}
	if started.Server == "" {
		return Destination{}, ErrNotTaken
	}
	d := Destination{Root: places.Root, Entry: start.Entry, Started: started}
	if start.NamesMain(places) { // its code or its data is there, wherever the client works
		d.Root = places.Main
		started.Beside = places.Root
	}
	if r.Remote != "" && r.Client == clients.Claude { // that is the scope of the entry that stands in
		d.Entry.Scope = clients.LocalScope
	}
	return d, nil
}

// ServedFromMain returns the servers that a client which works in dir, in a linked worktree, gets from the
// main checkout, as [Resolve] decides. What can't be read counts as absent: doctor reports that.
func ServedFromMain(places workspace.Places, dir string) (servers []string) {
	if places.Main == places.Root {
		return nil
	}
	record, _, _ := clients.LoadRecord(places)
	for _, c := range record.Wired() {
		entries, _ := c.Entries(places, within(places, dir))
		for _, e := range entries {
			server, isBehind := record.Behind(e)
			if start, err := e.Start(); isBehind && err == nil && start.NamesMain(places) {
				servers = append(servers, server)
			}
		}
	}
	return servers
}

// findRecord returns the first workspace that has a record, or a damaged one, with the folder that led to it.
func (r Request) findRecord() (places workspace.Places, dir string, record clients.Record, err error) {
	for _, project := range r.Projects {
		places, _ = workspace.Locate(workspace.Find(project), r.Home)
		if places.Root == "" { // with a root, the error is only that the state folder can't be written
			continue
		}
		record, found, err := clients.LoadRecord(places)
		if found || err != nil {
			return places, within(places, project), record, err
		}
	}
	return places, "", record, notSetUp(r.Projects[0])
}

func notSetUp(dir string) error {
	return hint.Wrap(fmt.Errorf("%s: %w", dir, errNotSetUp), "run `toolgrade setup` there, or `toolgrade setup --undo`")
}

// identify returns the entry that is being started, with what the client gives it.
func (r Request) identify(places workspace.Places, dir string) (clients.Start, error) {
	entries, err := r.Client.Entries(places, dir)
	if err != nil {
		return clients.Start{}, err
	}
	if r.Remote != "" {
		isIt := func(e clients.Entry) bool { return e.Name == r.Remote && e.Kind == clients.Remote }
		if i := slices.IndexFunc(entries, isIt); i >= 0 {
			return entries[i].Start()
		}
		err := fmt.Errorf("%s has no remote entry %.80q for this one to stand in for", r.Client.Title, r.Remote)
		return clients.Start{}, hint.Wrap(err, "run `toolgrade setup` again")
	}
	words := clients.OwnWords(r.Words)
	entry, found := clients.Match(entries, words, r.Env)
	if !found {
		return clients.Start{}, ErrNotTaken
	}
	return clients.Start{Entry: entry, Words: words, Env: r.Env, Dir: r.Dir}, nil
}
