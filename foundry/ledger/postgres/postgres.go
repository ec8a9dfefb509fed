package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	defaultStaleAfter = 10 * time.Second
	minStaleAfter     = 100 * time.Millisecond
	maxPoll           = time.Second
)

var errClosed = errors.New("the store is closed")

// An Option changes how Open behaves.
type Option func(*settings)

type settings struct{ staleAfter time.Duration }

// WithStaleAfter sets how long a host relies on its copy without hearing from
// the database. That is the longest that a revocation can take to hold there.
// The default is 10 seconds, and the least is 100 milliseconds.
func WithStaleAfter(d time.Duration) Option {
	return func(s *settings) { s.staleAfter = d }
}

// A Store is a [ledger.Store], and the pool of connections that it shares with its sessions.
type Store struct {
	settings
	name     string
	pool     *pgxpool.Pool
	sessions *sessionStore

	state   atomic.Pointer[state] // nil until the database first answers
	failure atomic.Pointer[error] // of the latest read; nil if it succeeded

	turn chan struct{} // holding its one slot gives the right to replace state

	life    context.Context // ends at Close
	end     context.CancelFunc
	workers sync.WaitGroup
}

// A state is the table as a query that began at heard found it.
type state struct {
	snapshot *ledger.Snapshot
	cursor
	heard time.Time
}

// Open returns the store in the database that url names, in the form
// postgres://user:password@host:port/database?sslmode=verify-full. The usual PG
// variables and password file apply. It makes or migrates the schema toolgrade.
// It keeps one connection that listens, and a pool that grows from one to the url's
// pool_max_conns, or 8. No error and no name holds the password.
//
// Open fails on a bad url or option, or when ctx ends. It succeeds when the
// database does not answer: the store then reports why, and keeps trying.
func Open(ctx context.Context, url string, options ...Option) (*Store, error) {
	s := &Store{settings: settings{defaultStaleAfter}, turn: make(chan struct{}, 1)}
	for _, set := range options {
		set(&s.settings)
	}
	if s.staleAfter < minStaleAfter {
		err := fmt.Errorf("a host cannot keep a ledger fresher than %s", minStaleAfter)
		return nil, hint.Wrap(err, "allow it longer than %s", s.staleAfter)
	}
	config, name, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s.name = name
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	s.sessions = newSessionStore(s)
	s.life, s.end = context.WithCancel(context.Background())
	if _, err := s.Read(ctx); err != nil && ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), s.Close())
	}
	changed := make(chan struct{}, 1)
	s.workers.Go(func() { s.listen(changed) })
	s.workers.Go(func() { s.poll(changed) })
	return s, nil
}

// Name implements [ledger.Store].
func (s *Store) Name() string { return s.name }

// Close ends the connections. Close the workspaces that use the store first.
func (s *Store) Close() error {
	s.end()
	s.workers.Wait()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.pool.Close()
	s.state.Store(nil)
	return nil
}

// Current implements [ledger.Store].
func (s *Store) Current() (*ledger.Snapshot, error) {
	st := s.state.Load()
	if st != nil && age(st.heard) <= s.staleAfter {
		return st.snapshot, nil
	}
	if s.life.Err() != nil {
		return nil, errClosed
	}
	stale := fmt.Errorf("this host has not heard from the ledger %s within %s", s.name, s.staleAfter)
	switch cause := s.failure.Load(); {
	case cause == nil:
		return nil, hint.Wrap(stale, checkDatabase)
	case st == nil:
		return nil, *cause
	default:
		return nil, fmt.Errorf("%w: %w", stale, *cause)
	}
}

// age takes the longer of two clocks, because the monotonic one stops while a
// machine sleeps and the other can be set back.
func age(t time.Time) time.Duration {
	now := time.Now()
	return max(now.Sub(t), now.Round(0).Sub(t))
}

// Read implements [ledger.Store].
func (s *Store) Read(ctx context.Context) (*ledger.Snapshot, error) {
	ctx, release, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	st, err := s.refresh(ctx)
	if err != nil {
		return nil, err
	}
	return st.snapshot, nil
}

// Append implements [ledger.Store].
func (s *Store) Append(ctx context.Context, after *ledger.Snapshot, lines ...[]byte) error {
	ctx, release, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	st, err := s.refresh(ctx)
	if err != nil {
		return err
	}
	has := st.snapshot.Lines
	n := len(has)
	if n != len(after.Lines) {
		return ledger.ErrConflict
	}
	if n > 0 && !bytes.Equal(has[n-1], after.Lines[n-1]) {
		return ledger.ErrConflict
	}
	if len(lines) == 0 {
		return nil
	}
	lost, err := s.use(ctx, func(conn *pgx.Conn) error { return insert(ctx, conn, st.cursor, lines) })
	switch {
	case errors.Is(err, ledger.ErrConflict):
		return err
	case lost:
		return hint.Command(fmt.Errorf("the ledger %s did not say whether it recorded the entry: %w", s.name, err),
			"look for it in the ledger, and try again if it is not there",
			"look for it with `toolgrade ledger log`, and try again if it is not there")
	case err != nil:
		return hint.Wrap(fmt.Errorf("the ledger %s did not record the entry: %w", s.name, err),
			"check that the database has free space and that this role may insert into toolgrade.entries; "+
				"the earlier entries are intact")
	}
	// The entry is durable, so a failure to read it back is the next Read's to report.
	_, _ = s.refresh(ctx)
	return nil
}

// acquire waits for the turn. The context that it returns also ends at Close.
func (s *Store) acquire(ctx context.Context) (_ context.Context, release func(), _ error) {
	if s.life.Err() != nil {
		return nil, nil, errClosed
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if s.life.Err() != nil {
		<-s.turn
		return nil, nil, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.life, cancel)
	return ctx, func() { stop(); cancel(); <-s.turn }, nil
}

// refresh brings the state up to date. The caller has the turn.
func (s *Store) refresh(ctx context.Context) (*state, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var st *state
	load := func(conn *pgx.Conn) (err error) {
		st, err = s.load(ctx, conn)
		return err
	}
	lost, err := s.use(ctx, load)
	if lost && ctx.Err() == nil {
		// The server may have restarted since the last query, and ended the other connections too.
		s.pool.Reset()
		_, err = s.use(ctx, load)
	}
	if err == nil {
		s.state.Store(st)
		s.failure.Store(nil)
		return st, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// The next attempt may reach another server, as after a failover.
	s.pool.Reset()
	err = explain("cannot read the ledger "+s.name, err)
	s.failure.Store(&err)
	return nil, err
}

// load reads the rows that the state lacks, or all of them if an old row changed.
func (s *Store) load(ctx context.Context, conn *pgx.Conn) (*state, error) {
	old := s.state.Load()
	if old == nil {
		old = &state{snapshot: &ledger.Snapshot{}}
	}
	next, at := *old.snapshot, old.cursor
	for {
		began := time.Now()
		p, err := readPage(ctx, conn, at)
		if err != nil {
			return nil, err
		}
		at = p.end
		if !p.continues {
			next = ledger.Snapshot{Epoch: old.snapshot.Epoch + 1}
			continue
		}
		next.Lines = append(next.Lines, p.lines...)
		switch {
		case len(p.lines) == pageRows:
		case next.Epoch == old.snapshot.Epoch && len(next.Lines) == len(old.snapshot.Lines):
			return &state{old.snapshot, at, began}, nil
		default:
			return &state{&next, at, began}, nil
		}
	}
}

// use runs work on a connection of the pool. lost reports that work failed and the connection
// with it, so that what it had sent may or may not have taken effect.
func (s *Store) use(ctx context.Context, work func(*pgx.Conn) error) (lost bool, err error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release() // which ends a connection that is still in a transaction, and so its locks
	err = work(conn.Conn())
	return err != nil && conn.Conn().IsClosed(), err
}
