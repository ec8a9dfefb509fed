package ledger

import (
	"context"
	"errors"
)

// ErrConflict is a Store's answer to an append that lost a race.
var ErrConflict = errors.New("the ledger has changed since it was read")

// A Store keeps entries as lines of JSON that it does not interpret. It is
// storage, never authority: a Ledger checks all that it returns. Its methods
// are safe for concurrent use. Package ledgertest tests an implementation.
type Store interface {
	// Name says which store this is, in messages and in a host's record of
	// what it has seen. It is the same at every opening and holds no secret.
	Name() string

	// Read returns every entry whose append finished before the call.
	Read(ctx context.Context) (*Snapshot, error)

	// Current is the cheap Read, made at every governed call. It may lag by a
	// bound that the store states, and fails when it cannot keep that bound.
	// While nothing changes it settles on returning one pointer.
	Current() (*Snapshot, error)

	// Append stores lines durably, provided that the store still has as many
	// entries as after has, and the same last one. Otherwise it stores nothing
	// and returns ErrConflict. It may keep the lines, which must not change.
	Append(ctx context.Context, after *Snapshot, lines ...[]byte) error

	Close() error
}

// A Snapshot is a store's content at one moment. No one may modify it.
type Snapshot struct {
	// Lines are the entries, oldest first, with no line ends.
	Lines [][]byte

	// Epoch differs between two snapshots of one open Store unless the lines
	// of the earlier begin the later. A Ledger checks old lines again only
	// when it changes.
	Epoch uint64
}
