package wiring

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
)

// A Kind is a way in which toolgrade is in a file.
type Kind string

// The kinds.
const (
	KindFront  Kind = "front"
	KindAdded  Kind = "added"
	KindParked Kind = "parked"
	KindHook   Kind = "hook"
	KindPrefix Kind = "prefix"
)

// A Part is one piece of toolgrade in one file.
type Part struct {
	Kind   Kind     `json:"kind"`
	Client string   `json:"client"`
	Path   string   `json:"path"`
	Keys   []string `json:"keys,omitempty"` // from the top of the file to its table of servers
	Name   string   `json:"name,omitzero"`  // of the entry
}

// Front is an entry with a command, which is to start through the stub.
func Front(c *clients.Client, place clients.Place, name string) Part {
	return entryPart(KindFront, c, place, name)
}

// Added is a new entry. Under the name [clients.OwnEntry] it offers the workspace's own tools.
// Under any other it stands in for the remote server of that name in another of the client's places.
func Added(c *clients.Client, place clients.Place, name string) Part {
	return entryPart(KindAdded, c, place, name)
}

// Parked is a remote entry that is to start the stub. Its keys for a URL stay in it, with
// [clients.ParkedPrefix] before their names. It is only for a client of which [CanPark] is true.
func Parked(c *clients.Client, place clients.Place, name string) Part {
	return entryPart(KindParked, c, place, name)
}

// CanPark reports whether a client is known to load and keep an entry that has keys of ours.
func CanPark(c *clients.Client) bool { return c.Name == codex }

const codex = "codex"

// Hook has Claude Code run the stub at each of its events, in the project at dir.
func Hook(dir string) Part {
	return Part{Kind: KindHook, Client: clients.Claude.Name, Path: localSettings(dir)}
}

// Prefix has Claude Code start everything through the stub, in the project at dir.
func Prefix(dir string) Part {
	return Part{Kind: KindPrefix, Client: clients.Claude.Name, Path: localSettings(dir)}
}

func entryPart(kind Kind, c *clients.Client, place clients.Place, name string) Part {
	return Part{Kind: kind, Client: c.Name, Path: place.Path, Keys: place.Keys, Name: name}
}

const localSettingsName = "settings.local.json"

func localSettings(dir string) string { return filepath.Join(dir, ".claude", localSettingsName) }

// entry returns the keys from the top of the file to the part's entry.
func (p Part) entry() []string { return append(slices.Clone(p.Keys), p.Name) }

// id is the same for two parts if they are the same part.
func (p Part) id() string { return fmt.Sprintf("%s %q %q", p.Kind, p.Path, p.entry()) }

// String names the part for a person, without its file.
func (p Part) String() string {
	switch p.Kind {
	case KindHook:
		return "the hook"
	case KindPrefix:
		return prefixVariable
	default:
		return fmt.Sprintf("the entry %.80q", p.Name)
	}
}

// A partSet has parts by their ids.
type partSet map[string]bool

func setOf(parts []Part) partSet {
	set := partSet{}
	for _, p := range parts {
		set[p.id()] = true
	}
	return set
}

func (s partSet) has(p Part) bool { return s[p.id()] }
