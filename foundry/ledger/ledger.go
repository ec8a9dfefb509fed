package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
)

var (
	// ErrUnavailable marks the error of a ledger that is unreadable, damaged,
	// rolled back, forked or stale. Nothing may be trusted on its word.
	ErrUnavailable = errors.New("the ledger is unavailable")

	// ErrNotApprover marks the refusal of a key that may not sign.
	ErrNotApprover = errors.New("not an approver")
)

// recheck is how long a view serves before the host's own files are read again.
const recheck = time.Second

// A Ledger is one host's checked reading of a Store. It is safe for concurrent use.
type Ledger struct {
	home   string
	given  []ssh.PublicKey // the first approvers, if they are not read from home
	store  Store
	memory memory
	ready  atomic.Pointer[reading] // nil after any failure

	mu    sync.Mutex // guards the rest
	roots []ssh.PublicKey
	chain *View // the sound entries at the start of the store
	epoch uint64
	seen  mark // outlives a home that is restored along with its ledger
}

// A reading is a snapshot that has passed every check.
type reading struct {
	snapshot *Snapshot
	view     *View
	at       time.Time
}

// Open returns the ledger in store, for the host whose state is in the folder
// home. A nil store is the file ledger.jsonl in home. The ledger owns the store.
//
// Open succeeds on a ledger that is unavailable, so that it can be mended or
// can recover; View reports the fault.
func Open(ctx context.Context, home string, store Store) (*Ledger, error) {
	home, err := filepath.Abs(home)
	if err == nil && store == nil {
		store, err = OpenFile(state.At(home).Ledger())
	}
	if err != nil {
		return nil, err
	}
	l := &Ledger{home: home, store: store, memory: newMemory(home, store.Name())}
	if _, err := l.refresh(ctx, false); err != nil && ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), store.Close())
	}
	return l, nil
}

// Close closes the store.
func (l *Ledger) Close() error { return l.store.Close() }

// View returns the ledger as it now stands. While nothing changes it returns
// one pointer, at the cost of the store's Current. An edit to the root keys
// takes up to a second to show. Every error is ErrUnavailable, and lasts only
// as long as its cause.
func (l *Ledger) View() (*View, error) {
	if r := l.ready.Load(); r != nil && time.Since(r.at) < recheck {
		if snapshot, err := l.store.Current(); err == nil && snapshot == r.snapshot {
			return r.view, nil
		}
	}
	r, err := l.refresh(context.Background(), false)
	if err != nil {
		return nil, err
	}
	return r.view, nil
}

// Latest is [Ledger.View] with all that the store has at this moment, which may take a query.
func (l *Ledger) Latest(ctx context.Context) (*View, error) {
	r, err := l.refresh(ctx, true)
	if err != nil {
		return nil, err
	}
	return r.view, nil
}

// refresh checks what the store holds: its very latest, or what it has at hand.
func (l *Ledger) refresh(ctx context.Context, latest bool) (*reading, error) {
	if latest {
		// Calls to View must not queue behind a store that is slow to answer.
		if _, err := l.store.Read(ctx); err != nil {
			return nil, l.unavailable(err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.check(ctx, latest)
	l.ready.Store(r)
	if err != nil {
		return nil, l.unavailable(err)
	}
	return r, nil
}

func (l *Ledger) check(ctx context.Context, force bool) (*reading, error) {
	snapshot, err := l.store.Current()
	if err != nil {
		return nil, err
	}
	if r := l.ready.Load(); !force && r != nil && r.snapshot == snapshot && time.Since(r.at) < recheck {
		return r, nil
	}
	var sought mark
	for {
		if err := l.follow(snapshot); err != nil {
			return nil, err
		}
		if err = l.chain.holds(l.seen); err == nil {
			err = l.memory.advance(ctx, l.chain)
		}
		if err == nil {
			l.seen = l.chain.head()
			return &reading{snapshot, l.chain, time.Now()}, nil
		}
		// Another process on this host may simply have read further. An entry
		// is lost only if a read made after it was recorded still lacks it.
		lost, ok := errors.AsType[*lostError](err)
		if !ok || lost.seen == sought {
			return nil, err
		}
		sought = lost.seen
		if snapshot, err = l.store.Read(ctx); err != nil {
			return nil, err
		}
	}
}

// follow makes l.chain the sound start of the snapshot, and fails if that is not all of it.
func (l *Ledger) follow(snapshot *Snapshot) error {
	roots, err := l.rootKeys()
	if err != nil {
		return err
	}
	_, private := l.store.(*memoryStore) // no other host can have signed in it
	if len(roots) == 0 && !private && slices.ContainsFunc(snapshot.Lines, maySign) {
		// No enablement would count, so nothing would be withheld for a change.
		return hint.Command(errors.New("this host has no approver by whom to check the ledger"),
			"give the host the first approver's key", "run `toolgrade init --key FILE` with the first approver's key")
	}
	if !l.continues(snapshot, roots) {
		l.chain = emptyView(roots)
	}
	l.roots, l.epoch = roots, snapshot.Epoch
	l.chain, err = l.chain.extend(snapshot.Lines[len(l.chain.links):])
	if err == nil {
		return nil
	}
	bad := len(l.chain.links) + 1
	if errors.Is(err, errNewer) {
		err := fmt.Errorf("entry %d of the ledger %s: %w", bad, l.store.Name(), err)
		return hint.Wrap(err, "upgrade toolgrade on this host")
	}
	return l.withRemedy(fmt.Errorf("the ledger %s is damaged at entry %d: %w", l.store.Name(), bad, err))
}

// maySign is false for an entry with no signature, such as the adoptions that come before a host's first approver.
func maySign(line []byte) bool {
	e, _, err := decode(line)
	return err != nil || e.Signature != ""
}

// continues reports whether the entries that have been checked still stand: the same keys
// judge them, and the snapshot starts with them. Within one epoch a store only appends.
func (l *Ledger) continues(snapshot *Snapshot, roots []ssh.PublicKey) bool {
	switch {
	case l.chain == nil, !slices.EqualFunc(roots, l.roots, sameKey):
		return false
	case len(snapshot.Lines) < len(l.chain.links):
		return false
	}
	return snapshot.Epoch == l.epoch || l.chain.shared(snapshot.Lines) >= len(l.chain.links)
}

func (l *Ledger) withRemedy(err error) error {
	remedy := func(restore string) string {
		return "set the ledger aside (move the file, or copy and empty the table) and " + restore +
			"; with no up-to-date backup, set it aside, delete " + text.Word(l.memory.dir) +
			", restart, and adopt, enable and revoke again"
	}
	return hint.With(err, hint.Step{
		Host:     remedy("import a backup"),
		Terminal: remedy("run `toolgrade ledger import BACKUP`"),
	})
}

func (l *Ledger) unavailable(err error) error {
	if _, lost := errors.AsType[*lostError](err); lost {
		err = l.withRemedy(fmt.Errorf("the ledger %s %w", l.store.Name(), err))
	} else if hint.Terminal.Next(err) == "" {
		err = hint.Wrap(fmt.Errorf("cannot read the ledger: %w", err),
			"check that this user can read %s and write in %s", text.Word(l.store.Name()), text.Word(l.home))
	}
	return hint.Mark(err, ErrUnavailable)
}
