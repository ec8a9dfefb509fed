package wiring

import "github.com/toolgrade/toolgrade/internal/clients"

// An OldEntry is one that the earlier release rewrote or added, and that still starts toolgrade.
type OldEntry struct {
	Client *clients.Client
	Place  clients.Place
	Name   string
	// Restored is the entry as the user wrote it, with any token that has been added or renewed
	// since, as JSON. It is nil for an entry that the release added, which restoring removes.
	Restored []byte
	// Committed says that git has committed the rewritten entry, so that restoring it makes a change to commit.
	Committed bool
}

// Old returns the entries that the earlier release wired. It writes nothing.
func (w *Wiring) Old() ([]OldEntry, error) { return nil, nil }
