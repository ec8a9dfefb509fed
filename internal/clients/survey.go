package clients

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Found is one of a client's entries that toolgrade can stand in front of, or does.
type Found struct {
	Client *Client
	Place  Place
	Name   string // the client's
	Server string // in config.toml
	// TOML is the server's table for config.toml. It is empty for an entry that starts toolgrade already.
	TOML   string
	Values map[string]string // the secrets, which stay in the client's file
}

// Survey returns a client's entries for a workspace, and notes on those that it leaves out.
// The file that all projects share is used only if shared is set and the workspace has no servers of its own.
func (c *Client) Survey(root string, shared bool) (found []Found, notes []string, err error) {
	seen := map[string]bool{}
	for _, place := range c.Places(root) {
		f, err := ReadFile(place.Path)
		if err != nil {
			return nil, nil, err
		}
		entries := slices.DeleteFunc(slices.Clone(f.Object(place.Keys...)), func(m rawjson.Member) bool { return seen[m.Key] })
		hasOwn := slices.ContainsFunc(found, func(f Found) bool { return f.Server != "" })
		if place.Shared && (!shared || hasOwn) {
			// Those that an earlier run took for this workspace stay so.
			entries = slices.DeleteFunc(entries, func(m rawjson.Member) bool {
				entry, _ := rawjson.Split(m.Value) // one that is no object is not ours
				if !IsToolgrade(entry) {
					notes = append(notes, fmt.Sprintf("%s: %.80q serves all your projects, so %s still reaches it directly; move it to this project's config to govern it", place.Path, m.Key, c.Title))
				}
				return !IsToolgrade(entry) || !slices.Contains(rawjson.Strings(entry.Get("args")), root)
			})
		}
		for _, m := range entries {
			seen[m.Key] = true
		}
		more, moreNotes, err := c.surveyPlace(root, place, f, entries)
		if err != nil {
			return nil, nil, err
		}
		found, notes = append(found, more...), append(notes, moreNotes...)
	}
	return found, notes, nil
}

func (c *Client) surveyPlace(root string, place Place, f *File, entries rawjson.Object) (found []Found, notes []string, err error) {
	var direct []string
	for _, m := range entries {
		entry := entries.Child(m.Key)
		server, wrapped := c.Wrapped(entry)
		switch {
		case wrapped:
			values := map[string]string{}
			for _, variable := range entry.Child("env") {
				values[variable.Key] = rawjson.Unquote(variable.Value)
			}
			found = append(found, Found{Client: c, Place: place, Name: m.Key, Server: server, Values: values})
		case IsToolgrade(entry):
			notes = append(notes, fmt.Sprintf("%s: %.80q starts toolgrade in a way of its own, so its tools keep their prompts; remove it, and run setup again", place.Path, m.Key))
		case c.ownLimit(entry) != "":
			notes = append(notes, fmt.Sprintf("%s: %.80q has %s, which would not hold for it behind toolgrade, so it is left as it is; to govern it, remove that key", place.Path, m.Key, c.ownLimit(entry)))
		default:
			direct = append(direct, m.Key)
		}
	}
	if len(direct) == 0 {
		return found, notes, nil
	}
	imported, err := Parse(place.Path, f.Data, root)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range imported.Servers {
		if slices.Contains(direct, s.Original) {
			found = append(found, Found{c, place, s.Original, s.Name, s.TOML, s.Values})
		}
	}
	for _, note := range imported.Notes {
		if !note.OfServer || slices.Contains(direct, note.Server) {
			notes = append(notes, note.String())
		}
	}
	return found, notes, nil
}

// ownLimit returns a key by which the client restricts a server only while it reaches it directly, or "".
func (c *Client) ownLimit(entry rawjson.Object) string {
	switch {
	case rawjson.IsTrue(entry.Get("sandboxEnabled")):
		return "sandboxEnabled"
	case c == Claude && len(entry.Child("toolPermissions")) > 0:
		return "toolPermissions"
	}
	return ""
}

// Direct returns the entries by which a client reaches a server without toolgrade, as "NAME in FILE".
func (c *Client) Direct(root string) (list []string, err error) {
	seen := map[string]bool{}
	for _, place := range c.Places(root) {
		entries, err := place.Entries()
		if err != nil {
			return nil, err
		}
		for _, m := range entries {
			entry := entries.Child(m.Key)
			off := rawjson.IsTrue(entry.Get("disabled")) || string(entry.Get("enabled")) == "false"
			if !seen[m.Key] && !off && !IsToolgrade(entry) {
				list = append(list, m.Key+" in "+disk.Short(root, place.Path))
			}
			seen[m.Key] = true
		}
	}
	return list, nil
}

// Launch returns how the client is to start toolgrade for an entry. server is its table in
// config.toml, which is zero for the workspace's own tools.
func (f Found) Launch(root string, server workspace.Server) Launch {
	l := Launch{Program: Program(), Args: f.Client.ServeArgs(f.Server), Values: map[string]string{}}
	if f.Place.Shared {
		l.Dir = root
	}
	// Only what the server's entry refers to is kept, so nothing else that a pull put in env reaches toolgrade.
	for _, name := range Variables(server) {
		if value, set := f.Values[name]; set {
			l.Values[name] = value
		} else {
			l.Passed = append(l.Passed, name)
		}
	}
	return l
}

// Variables returns those that a server's entry takes from the environment.
func Variables(s workspace.Server) []string {
	texts := slices.Concat(s.Process.Command, []string{s.URL, s.Process.Cwd}, slices.Collect(maps.Values(s.Process.Env)), slices.Collect(maps.Values(s.Headers)))
	var names []string
	for _, r := range launch.References(strings.Join(texts, "\x00")) {
		if !strings.HasPrefix(r.Name, "TOOLGRADE_") {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Program returns the name by which a client finds this program. The bare one works in a
// teammate's clone too, and is used if it leads here.
func Program() string {
	self, err := os.Executable()
	onPath, missing := exec.LookPath("toolgrade")
	if err != nil || missing == nil && disk.Resolve(onPath) == disk.Resolve(self) {
		return "toolgrade"
	}
	return filepath.Clean(self)
}
