package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// OpenWithRoots is [Open] for a host that holds its first approvers' keys as values, and
// so needs no [AddRoot]. A nil store is a new one in memory. The ledger owns the store.
//
// home is only where the host notes how far it has read the store. With "", it keeps that
// in memory, and does not notice a store that was rolled back while it was not running.
func OpenWithRoots(ctx context.Context, home string, store Store, roots ...ssh.PublicKey) (_ *Ledger, err error) {
	if store == nil {
		store, home = newMemoryStore(), ""
	}
	defer func() {
		if err != nil {
			store.Close()
		}
	}()
	if _, private := store.(*memoryStore); !private && len(roots) == 0 {
		return nil, errors.New("a ledger in a store needs an approver's key by which to check it: " +
			"give one, or no store if nothing is to be enabled or granted")
	}
	for i, key := range roots {
		if err := usable(key); err != nil {
			return nil, fmt.Errorf("approver %d: %w", i+1, err)
		}
	}
	l := &Ledger{store: store, given: append([]ssh.PublicKey{}, roots...)}
	if home != "" {
		if l.home, err = filepath.Abs(home); err != nil {
			return nil, err
		}
		l.memory = newMemory(l.home, store.Name())
	}
	if _, err := l.refresh(ctx, false); err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return l, nil
}

// rootKeys returns the host's first approvers.
func (l *Ledger) rootKeys() ([]ssh.PublicKey, error) {
	if l.given != nil {
		return l.given, nil
	}
	return readRoots(l.home)
}

// A memoryStore is a Store that lasts as long as its process.
type memoryStore struct{ now atomic.Pointer[Snapshot] }

func newMemoryStore() *memoryStore {
	m := new(memoryStore)
	m.now.Store(&Snapshot{})
	return m
}

func (*memoryStore) Name() string                              { return "in memory" }
func (m *memoryStore) Read(context.Context) (*Snapshot, error) { return m.now.Load(), nil }
func (m *memoryStore) Current() (*Snapshot, error)             { return m.now.Load(), nil }
func (*memoryStore) Close() error                              { return nil }

// Append compares snapshots by identity, since only an append makes a new one.
func (m *memoryStore) Append(_ context.Context, after *Snapshot, lines ...[]byte) error {
	if !m.now.CompareAndSwap(after, &Snapshot{Lines: slices.Concat(after.Lines, lines)}) {
		return ErrConflict
	}
	return nil
}
