package clients

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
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
// The file that all projects share is used only if shared is set and the workspace has no
// servers of its own.
func (c *Client) Survey(root string, shared bool) (found []Found, notes []string, err error) {
	seen := map[string]bool{}
	for _, place := range c.Places(root) {
		f, err := ReadFile(place.Path)
		if err != nil {
			return nil, nil, err
		}
		hasOwn := slices.ContainsFunc(found, func(f Found) bool { return f.Server != "" })
		leftAlone := place.Shared && (!shared || hasOwn)
		var entries rawjson.Object
		for _, m := range f.Object(place.Keys...) {
			entry := m.Object()
			switch {
			case seen[m.Key]:
			case !leftAlone:
				entries = append(entries, m)
			case !IsToolgrade(entry):
				notes = append(notes, place.note(m.Key, "serves all your projects, so "+c.Title+
					" still reaches it directly; move it to this project's config to govern it"))
			case slices.Contains(rawjson.Strings(entry.Get("args")), root):
				entries = append(entries, m) // an earlier run took it for this workspace, and it stays so
			}
		}
		for _, m := range entries {
			seen[m.Key] = true
		}
		more, moreNotes, err := c.surveyPlace(root, place, f, entries)
		if err != nil {
			return nil, nil, err
		}
		found = append(found, more...)
		notes = append(notes, moreNotes...)
	}
	return found, notes, nil
}

// note returns a sentence about one of the place's entries.
func (p Place) note(name, says string) string { return fmt.Sprintf("%s: %.80q %s", p.Path, name, says) }

func (c *Client) surveyPlace(root string, place Place, f *File, entries rawjson.Object) ([]Found, []string, error) {
	var found []Found
	var notes []string
	direct := map[string]bool{}
	for _, m := range entries {
		entry := m.Object()
		server, wrapped := c.Wrapped(entry)
		switch {
		case wrapped:
			values := map[string]string{}
			for _, variable := range entry.Child("env") {
				values[variable.Key] = rawjson.Unquote(variable.Value)
			}
			found = append(found, Found{Client: c, Place: place, Name: m.Key, Server: server, Values: values})
		case IsToolgrade(entry):
			notes = append(notes, place.note(m.Key, "starts toolgrade in a way of its own, "+
				"so its tools keep their prompts; remove it, and run setup again"))
		case c.ownLimit(entry) != "":
			notes = append(notes, place.note(m.Key, "has "+c.ownLimit(entry)+", which would not hold for it "+
				"behind toolgrade, so it is left as it is; to govern it, remove that key"))
		default:
			direct[m.Key] = true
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
		if direct[s.Original] {
			found = append(found, Found{
				Client: c, Place: place, Name: s.Original, Server: s.Name, TOML: s.TOML, Values: s.Values,
			})
		}
	}
	for _, note := range imported.Notes {
		if !note.OfServer || direct[note.Server] {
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
			entry := m.Object()
			off := rawjson.IsTrue(entry.Get("disabled")) || string(entry.Get("enabled")) == "false"
			if !seen[m.Key] && !off && !IsToolgrade(entry) {
				list = append(list, m.Key+" in "+disk.Short(root, place.Path))
			}
			seen[m.Key] = true
		}
	}
	return list, nil
}
