// Package setup goes from a client's config to no prompts for tools that only read. It prints
// nothing and asks nothing: each step is a value for the command to show.
//
// [Read] drafts an [Import] of the clients' servers. It starts nothing. Once a person has agreed to
// that and it is saved, [Import.Plan] adopts them and returns a [Plan], which [Plan.Apply]
// signs and wires. [Undo] takes the wiring out.
package setup

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An Import is the workspace's config with the clients' servers and the strict defaults added.
type Import struct {
	*workspace.Draft
	Places    workspace.Places
	Clients   []*clients.Client
	Found     []clients.Found
	Notes     []string         // what was left out, and why
	Inventory engine.Inventory // the scripts and the code that the config leads to

	policy   string
	progress clients.Progress
}

// Read reads the files of one client or, with "", of each that the workspace shows signs of.
// It writes nothing, so a file that does not parse stops all.
func Read(places workspace.Places, client string) (*Import, error) {
	im := &Import{Places: places}
	var err error
	if im.progress, err = clients.LoadProgress(places); err != nil {
		return nil, err
	}
	if err := im.findClients(client); err != nil {
		return nil, err
	}
	if im.Draft, err = places.Draft(); err != nil {
		return nil, err
	}
	config, err := im.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := im.Edit(config + im.newServers()); err != nil {
		return nil, fmt.Errorf("nothing is imported, since the result would not load: %w", err)
	}
	if im.policy, err = places.ReadPolicy(); err != nil {
		return nil, err
	}
	im.Inventory = im.takeInventory()
	return im, nil
}

// takeInventory counts in what the clients' entries give their servers, since a pull can edit
// that, and a value such as NODE_OPTIONS is as good as code.
func (im *Import) takeInventory() engine.Inventory {
	loans := im.loans()
	inventory := engine.TakeInventory(im.Places, im.Config, loans)
	var values []string
	for server, lent := range loans {
		for name, value := range lent {
			if value != os.Getenv(name) { // or the entry only passes it on, as the config says
				values = append(values, string(rawjson.QuoteAll([]string{server, name, value})))
			}
		}
	}
	if values != nil {
		slices.Sort(values)
		inventory.Code.Lent = rawjson.Digest("toolgrade lent values v1", rawjson.QuoteAll(values))
	}
	return inventory
}

// WasShown reports whether a person has been shown all that a plan would start. Until then, there may be no plan.
func (im *Import) WasShown() bool { return im.Places.Recorded(im.Config, im.Inventory.Code) }

// Save writes the config, and records it as shown, with its code. The policy is shown later, in the review.
func (im *Import) Save() (wrote []string, err error) {
	return im.Draft.Save(im.Inventory.Code, im.Places.ShownPolicy())
}

// Digest covers all that the import would start, and all that is then wired, with the hosts and
// the paths that a witness may be given.
func (im *Import) Digest(hosts, reads []string) string {
	code, _ := json.Marshal(im.Inventory.Code, json.Deterministic(true)) // names and sums always encode
	parts := []string{im.Places.Root, im.TextLessProject(), im.policy, string(code)}
	parts = append(parts, string(rawjson.QuoteAll(hosts)), string(rawjson.QuoteAll(reads)))
	for _, s := range im.Config.Servers {
		parts = append(parts, s.SteeringDigest(im.Places.Root))
	}
	for _, c := range im.Clients {
		parts = append(parts, c.Name)
	}
	for _, f := range im.Found {
		launch, _ := json.Marshal(f.Launch(im.Places.Root, im.Config.Server(f.Server)), json.Deterministic(true))
		parts = append(parts, f.Place.Path, f.Name, string(launch))
	}
	return rawjson.Digest("toolgrade setup import v1", rawjson.QuoteAll(parts))
}

// Policy returns the text of the policy that the workspace has, or will be given.
func (im *Import) Policy() string { return im.policy }

func (im *Import) note(format string, args ...any) {
	im.Notes = append(im.Notes, fmt.Sprintf(format, args...))
}

func (im *Import) findClients(name string) error {
	im.Clients = clients.UsedIn(im.Places.Root)
	if name != "" {
		c, err := clients.Named(name)
		if err != nil {
			return err
		}
		im.Clients = []*clients.Client{c}
	}
	for _, c := range im.Clients {
		found, notes, err := c.Survey(im.Places.Root, name != "")
		if err != nil {
			return err
		}
		im.Found = append(im.Found, found...)
		im.Notes = append(im.Notes, notes...)
	}
	if len(im.Clients) == 0 {
		im.note("no client's config is in this workspace, so none is changed; name one with --client")
	}
	return nil
}

func (im *Import) hasHook() bool { return slices.Contains(im.Clients, clients.Claude) }

// withDefaults adds [shell] the first time alone, so that removing it lasts.
func (im *Import) withDefaults() (string, error) {
	config := im.Text
	_, ranBefore, err := clients.LoadRecord(im.Places)
	teammateRan := slices.ContainsFunc(im.Found, func(f clients.Found) bool { return f.TOML == "" })
	if im.Config.Shell == nil && !ranBefore && !teammateRan {
		config += clients.ShellTable
	}
	return config, err
}

// newServers returns the tables that the config lacks. It forgets an entry whose name the
// config gives to another server, or to none, so that the client keeps the one that it has.
func (im *Import) newServers() (tables string) {
	known := map[string]workspace.Server{}
	for _, server := range im.Config.Servers {
		known[server.Name] = server
	}
	var kept []clients.Found
	for _, f := range im.Found {
		have, exists := known[f.Server]
		isWired := f.TOML == ""
		switch {
		case isWired && f.Server != "" && !exists:
			im.note("%s starts toolgrade for a server that %s lacks; add it there, or remove the entry",
				im.where(f), workspace.File)
			continue
		case isWired:
		case !exists:
			known[f.Server] = entryOf(f)
			tables += "\n" + f.TOML
		case !saysAllOf(have, entryOf(f)):
			im.note("%s is not the server of that name in %s, so it is left as it is; make them agree, or rename one",
				im.where(f), workspace.File)
			continue
		}
		kept = append(kept, f)
	}
	im.Found = kept
	return tables
}

func (im *Import) where(f clients.Found) string {
	return fmt.Sprintf("%s: %.80q", disk.Short(im.Places.Root, f.Place.Path), f.Name)
}

func entryOf(f clients.Found) workspace.Server {
	parsed, _ := workspace.Parse([]byte("project = 'p'\n" + f.TOML)) // the importer has checked it
	return parsed.Servers[0]
}

// saysAllOf reports whether a table of the config starts a server as a client's entry does.
// What it lacks would be lost when that entry is rewritten. It may say more.
func saysAllOf(table, entry workspace.Server) bool {
	hasAll := func(have, want map[string]string) bool {
		for key, value := range want {
			if got, set := have[key]; !set || got != value {
				return false
			}
		}
		return true
	}
	keeps := func(have, want string) bool { return want == "" || have == want }
	return slices.Equal(table.Process.Command, entry.Process.Command) && table.URL == entry.URL &&
		hasAll(table.Process.Env, entry.Process.Env) && hasAll(table.Headers, entry.Headers) &&
		keeps(table.Process.Cwd, entry.Process.Cwd) && keeps(table.EnvFile, entry.EnvFile)
}

// Option gives each server the values that the client will give its serve, so that it starts as it will then.
func (im *Import) Option() toolgrade.Option {
	return func(c *engine.Config) { c.Loans = im.loans() }
}

func (im *Import) loans() run.Loans {
	loans := run.Loans{}
	vars := &launch.Vars{Workspace: im.Places.Root}
	for _, f := range im.Found {
		if loans[f.Server] == nil {
			loans[f.Server] = map[string]string{}
		}
		for _, name := range clients.Variables(im.Config.Server(f.Server)) {
			written, set := f.Values[name]
			value, err := vars.Expand(written)
			// What is left unexpanded is for the client to fill in, as by asking its user.
			if set && err == nil && !strings.Contains(value, "${") {
				loans[f.Server][name] = value
			}
		}
	}
	return loans
}

// Values returns the variables that a client's entry sets for its server, as NAME=VALUE, less their secrets.
func (im *Import) Values(f clients.Found) (shown []string) {
	server := im.Config.Server(f.Server)
	values := f.Launch(im.Places.Root, server).Values
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := "…" // a header, or a part of a URL
		if slices.Contains(server.Process.Variables(), name) {
			value = clients.Masked(name, values[name])
		}
		shown = append(shown, name+"="+value)
	}
	return shown
}
