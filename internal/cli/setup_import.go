package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// importClients does what init does, with the clients' servers and the strict defaults added to the config.
func (s *setup) importClients(ctx context.Context) error {
	if err := s.findClients(); err != nil {
		return err
	}
	config, wrote, err := s.places.Scaffold()
	printEach("wrote", wrote)
	if err != nil {
		return err
	}
	path := filepath.Join(s.places.Root, workspace.File)
	before, err := limit.ReadFile(path, limit.File)
	if err == nil {
		before, err = text.Decode(before)
	}
	if err != nil {
		return err
	}
	after, err := s.withDefaults(string(before), config)
	if err != nil {
		return err
	}
	after += s.newServers(config)
	s.config, err = workspace.Parse([]byte(after))
	if err != nil {
		return fmt.Errorf("nothing is imported, since the result would not load: %w", err)
	}
	if !s.places.Recorded(s.config) {
		fmt.Println("This is what will start, with your rights:")
		printConfig(s.config)
		for _, f := range s.found {
			if values := s.shownValues(f); values != nil {
				fmt.Printf("%s gives %s\n", text.Line(disk.Short(s.places.Root, f.Place.Path)), f.Server)
				field("variables", values...)
			}
		}
		s.printNewNotes() // such as of a switch that could not be read
		if len(s.config.Servers) > 0 && s.interactive() && !agrees(ctx, "Start these servers? [y/N] ") {
			return hint.Mark(errors.New("nothing is started"), foundry.ErrRefused)
		}
	}
	if err := setUpApprover(ctx, s.places, s.firstKey()); err != nil {
		return err
	}
	if after != string(before) {
		if err := disk.Replace(path, []byte(after), 0o644); err != nil {
			return err
		}
	}
	return s.places.Accept(s.config)
}

// firstKey returns --key if it is to be the first approver's. A later one only signs.
func (s *setup) firstKey() string {
	if _, err := os.Stat(s.places.State.Approvers()); err == nil {
		return ""
	}
	return s.file(s.key)
}

// findClients reads every client's file before anything is written, so one that does not parse stops all.
func (s *setup) findClients() error {
	s.clients = slices.DeleteFunc(slices.Clone(clients.All), func(c *clients.Client) bool { return !c.UsedIn(s.places.Root) })
	if s.client != "" {
		c, err := clients.Named(s.client)
		if err != nil {
			return err
		}
		s.clients = []*clients.Client{c}
	}
	for _, c := range s.clients {
		found, notes, err := c.Survey(s.places.Root, s.client != "")
		if err != nil {
			return err
		}
		s.found, s.notes = append(s.found, found...), append(s.notes, notes...)
	}
	if len(s.clients) == 0 {
		s.notes = append(s.notes, "no client's config is in this workspace, so none is changed; name one with --client")
	}
	return nil
}

// withDefaults only ever adds to hide. It adds [shell] the first time alone, so that removing it lasts.
func (s *setup) withDefaults(text string, config *workspace.Config) (string, error) {
	wanted := []string{"@secrets"}
	if slices.Contains(s.clients, clients.Claude) {
		denied, err := clients.DeniedPaths(s.places.Root)
		if err != nil {
			return "", err
		}
		wanted = append(wanted, denied...)
	}
	if hide := distinct(slices.Concat(config.Hide, wanted)); len(hide) > len(distinct(config.Hide)) {
		text = clients.WithHidden(text, hide)
	}
	_, ranBefore, err := clients.LoadRecord(s.places)
	teammateRan := slices.ContainsFunc(s.found, func(f clients.Found) bool { return f.TOML == "" })
	if config.Shell == nil && !ranBefore && !teammateRan {
		text += clients.ShellTable
	}
	return text, err
}

// newServers returns the tables that the config lacks. It forgets an entry whose name the
// config gives to another server, or to none, so that the client keeps the one that it has.
func (s *setup) newServers(config *workspace.Config) (tables string) {
	known := map[string]workspace.Server{}
	for _, server := range config.Servers {
		known[server.Name] = server
	}
	s.found = slices.DeleteFunc(s.found, func(f clients.Found) bool {
		have, exists := known[f.Server]
		where := fmt.Sprintf("%s: %.80q", disk.Short(s.places.Root, f.Place.Path), f.Name)
		if f.TOML == "" {
			if f.Server != "" && !exists {
				s.notes = append(s.notes, fmt.Sprintf("%s starts toolgrade for a server that %s lacks; add it there, or remove the entry", where, workspace.File))
			}
			return f.Server != "" && !exists
		}
		parsed, _ := workspace.Parse([]byte("project = 'p'\n" + f.TOML)) // the importer has checked it
		entry := parsed.Servers[0]
		if !exists {
			known[f.Server], tables = entry, tables+"\n"+f.TOML
			return false
		}
		same := saysAllOf(have, entry)
		if !same {
			s.notes = append(s.notes, fmt.Sprintf("%s is not the server of that name in %s, so it is left as it is; make them agree, or rename one", where, workspace.File))
		}
		return !same
	})
	return tables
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

// loans returns the values that the client will give each server's serve, so that servers start as they will then.
func (s *setup) loans() source.Loans {
	loans := source.Loans{}
	vars := &launch.Vars{Workspace: s.places.Root}
	for _, f := range s.found {
		if loans[f.Server] == nil {
			loans[f.Server] = map[string]string{}
		}
		for _, name := range clients.Variables(s.server(f.Server)) {
			written, set := f.Values[name]
			value, err := vars.Expand(written)
			if set && err == nil && !strings.Contains(value, "${") { // such as a value that the client asks its user for
				loans[f.Server][name] = value
			}
		}
	}
	return loans
}

// shownValues returns the variables that a client's entry sets for its server, as NAME=VALUE, less their secrets.
func (s *setup) shownValues(f clients.Found) []string {
	server := s.server(f.Server)
	values := f.Launch(s.places.Root, server).Values
	for name, value := range values {
		values[name] = "…" // a header, or a part of a URL
		if slices.Contains(server.Process.Variables(), name) {
			values[name] = clients.Masked(name, value)
		}
	}
	return pairs(values, "=")
}

// server returns an entry of the config, or the zero one.
func (s *setup) server(name string) workspace.Server {
	if i := slices.IndexFunc(s.config.Servers, func(e workspace.Server) bool { return e.Name == name }); i >= 0 {
		return s.config.Servers[i]
	}
	return workspace.Server{}
}
