// Package postgres keeps a ledger in PostgreSQL, so that many hosts share it.
//
// Pass the store that [Open] returns to ledger.Open. Each host holds a copy of
// the entries, which LISTEN/NOTIFY and polling keep current, so a governed call
// makes no query. The database is storage, not authority: the ledger checks all
// that it returns.
//
// docs/ledger-format.md specifies the tables.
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

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	defaultStaleAfter = 10 * time.Second
	minStaleAfter     = 100 * time.Millisecond
	maxPoll           = time.Second
)

var errClosed = errors.New("the ledger's store is closed")

// An Option changes how Open behaves.
type Option func(*settings)

type settings struct{ staleAfter time.Duration }

// WithStaleAfter sets how long a host relies on its copy without hearing from
// the database. That is the longest that a revocation can take to hold there.
// The default is 10 seconds, and the least is 100 milliseconds.
func WithStaleAfter(d time.Duration) Option {
	return func(s *settings) { s.staleAfter = d }
}

type store struct {
	settings
	name   string
	config *pgx.ConnConfig

	state   atomic.Pointer[state] // nil until the database first answers
	failure atomic.Pointer[error] // of the latest read; nil if it succeeded

	turn chan struct{} // holding its one slot gives conn, and the right to replace state
	conn *pgx.Conn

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
// variables and password file apply. It makes or migrates the schema toolgrade,
// and keeps two connections. No error and no name holds the password.
//
// Open fails on a bad url or option, or when ctx ends. It succeeds when the
// database does not answer: the store then reports why, and keeps trying.
func Open(ctx context.Context, url string, options ...Option) (ledger.Store, error) {
	s := &store{settings: settings{defaultStaleAfter}, turn: make(chan struct{}, 1)}
	for _, set := range options {
		set(&s.settings)
	}
	if s.staleAfter < minStaleAfter {
		err := fmt.Errorf("a host cannot keep a ledger fresher than %s", minStaleAfter)
		return nil, hint.Wrap(err, "allow it longer than %s", s.staleAfter)
	}
	var err error
	if s.config, s.name, err = parseURL(url); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	if _, err := s.Read(ctx); err != nil && ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), s.Close())
	}
	changed := make(chan struct{}, 1)
	s.workers.Go(func() { s.listen(changed) })
	s.workers.Go(func() { s.poll(changed) })
	return s, nil
}

func (s *store) Name() string { return s.name }

func (s *store) Close() error {
	s.end()
	s.workers.Wait()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.hangUp()
	s.state.Store(nil)
	return nil
}

func (s *store) Current() (*ledger.Snapshot, error) {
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

func (s *store) Read(ctx context.Context) (*ledger.Snapshot, error) {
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

func (s *store) Append(ctx context.Context, after *ledger.Snapshot, lines ...[]byte) error {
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
	switch err := insert(ctx, s.conn, st.cursor, lines); {
	case errors.Is(err, ledger.ErrConflict):
		return err
	case err != nil && s.conn.IsClosed():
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
func (s *store) acquire(ctx context.Context) (_ context.Context, release func(), _ error) {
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
func (s *store) refresh(ctx context.Context) (*state, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	reused := s.conn != nil && !s.conn.IsClosed()
	st, err := s.load(ctx)
	if err != nil && reused && s.conn.IsClosed() && ctx.Err() == nil {
		// The server may have restarted since the last query.
		st, err = s.load(ctx)
	}
	if err == nil {
		s.state.Store(st)
		s.failure.Store(nil)
		return st, nil
	}
	// The next attempt may reach another server, as after a failover.
	s.hangUp()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	err = explain(s.name, err)
	s.failure.Store(&err)
	return nil, err
}

// load reads the rows that the state lacks, or all of them if an old row changed.
func (s *store) load(ctx context.Context) (*state, error) {
	if s.conn == nil || s.conn.IsClosed() {
		conn, err := pgx.ConnectConfig(ctx, s.config)
		if err != nil {
			return nil, err
		}
		s.conn = conn
	}
	old := s.state.Load()
	if old == nil {
		old = &state{snapshot: &ledger.Snapshot{}}
	}
	next, at := *old.snapshot, old.cursor
	for {
		began := time.Now()
		p, err := readPage(ctx, s.conn, at)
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

func (s *store) hangUp() {
	if s.conn != nil {
		closeConn(s.conn)
	}
}
