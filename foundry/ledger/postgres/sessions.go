package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
)

// Sessions returns the store of sessions in the same database, which makes its table at first use.
// Each of its methods is one round trip, and AddIf is two, however many calls race.
//
// A method waits until its context ends, and 10 seconds at most. A call whose answer from the database is lost is
// denied, and may have counted. A replica that stalls while it decides loses the session's lock after 5 seconds,
// and its call is denied. A connection that the server has closed is replaced before anything is sent on it.
//
// It forgets a session only when it is told to. That session's row then stays, empty, so a
// forgotten id is never taken for a new one, nor a new one for a forgotten one.
func (s *Store) Sessions() sessions.Store { return s.sessions }

// ForgetIdleSessions ends the sessions, of every project, that have not changed for the given
// time, and returns their number. It reads the whole table, so call it about once a day.
func (s *Store) ForgetIdleSessions(ctx context.Context, idle time.Duration) (n int64, err error) {
	err = s.sessions.run(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		batch := begin()
		batch.Queue(forgetIdle, idle.Seconds()).Exec(func(tag pgconn.CommandTag) error {
			n = tag.RowsAffected()
			return nil
		})
		return commit(ctx, conn, batch)
	})
	return n, err
}

type sessionStore struct {
	db *Store

	// A change first takes one of these, chosen by its session's id. So the calls of a busy
	// session wait here, and do not fill the pool with connections that wait for one row.
	turns [256]chan struct{}
}

func newSessionStore(db *Store) *sessionStore {
	s := &sessionStore{db: db}
	for i := range s.turns {
		s.turns[i] = make(chan struct{}, 1)
	}
	return s
}

func (s *sessionStore) Load(ctx context.Context, id sessions.ID) (state sessions.State, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = s.run(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		state, err = scanSession(conn.QueryRow(ctx, selectSession, id[:]))
		return err
	})
	return state, err
}

func (s *sessionStore) Add(ctx context.Context, id sessions.ID, call sessions.Call) (before sessions.State, err error) {
	err = s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		batch := beginLocked(id, &before)
		queueCall(batch, id, call)
		return commit(ctx, conn, batch)
	})
	return before, err
}

// AddIf holds the row's lock while decide runs. To compare and swap would need no lock, but
// one more try for each call that came between.
func (s *sessionStore) AddIf(ctx context.Context, id sessions.ID, decide func(sessions.State) *sessions.Call) error {
	return s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		var state sessions.State
		if err := conn.SendBatch(ctx, beginLocked(id, &state)).Close(); err != nil {
			return err
		}
		call := decide(state)
		if call == nil {
			_, err := conn.Exec(ctx, "ROLLBACK")
			return err
		}
		batch := new(pgx.Batch)
		queueCall(batch, id, *call)
		return commit(ctx, conn, batch)
	})
}

func (s *sessionStore) AddWords(ctx context.Context, id sessions.ID, words gate.Words) error {
	return s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		batch := beginLocked(id, new(sessions.State))
		batch.Queue(addWords, id[:], []byte(words), gate.MaxWordsSize)
		return commit(ctx, conn, batch)
	})
}

func (s *sessionStore) Put(ctx context.Context, id sessions.ID, key sessions.Key) error {
	return s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		batch := beginLocked(id, new(sessions.State))
		batch.Queue(putKey, id[:], key[:], sessions.MaxKeys)
		return commit(ctx, conn, batch)
	})
}

func (s *sessionStore) Take(ctx context.Context, id sessions.ID, key sessions.Key) (bool, error) {
	taken := false
	err := s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		batch := begin()
		batch.Queue(takeKey, id[:], key[:]).Exec(func(tag pgconn.CommandTag) error {
			taken = tag.RowsAffected() == 1
			return nil
		})
		return commit(ctx, conn, batch)
	})
	return taken && err == nil, err
}

func (s *sessionStore) End(ctx context.Context, id sessions.ID) error {
	return s.change(ctx, id, func(ctx context.Context, conn *pgx.Conn) error {
		batch := beginLocked(id, new(sessions.State))
		batch.Queue(endSession, id[:])
		return commit(ctx, conn, batch)
	})
}

// begin starts a batch with a transaction. A batch is one round trip.
func begin() *pgx.Batch {
	batch := new(pgx.Batch)
	// At a stricter level, which may be the server's default, one of two racing calls would fail.
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	batch.Queue(limitStall)
	batch.Queue(commitDurably)
	return batch
}

// beginLocked is begin, and then locks a session's row and reads it into state.
func beginLocked(id sessions.ID, state *sessions.State) *pgx.Batch {
	batch := begin()
	batch.Queue(lockSession, id[:]).QueryRow(func(row pgx.Row) (err error) {
		*state, err = scanSession(row)
		return err
	})
	return batch
}

func commit(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	batch.Queue("COMMIT")
	return conn.SendBatch(ctx, batch).Close()
}

// A work is what is sent on one connection. It is never repeated after a failure that leaves
// its effect in doubt: the call is denied, and at worst it has counted.
type work func(context.Context, *pgx.Conn) error

// change runs w in the session's turn.
func (s *sessionStore) change(ctx context.Context, id sessions.ID, w work) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	turn := s.turns[id[0]]
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return s.run(ctx, w)
	case <-ctx.Done():
		return s.explain(ctx.Err())
	}
}

// run does w, and first makes the table if need be.
func (s *sessionStore) run(ctx context.Context, w work) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.db.life, cancel)
	defer stop()
	do := func(conn *pgx.Conn) error { return w(ctx, conn) }
	_, err := s.db.use(ctx, do)
	if hasCode(err, noTable) {
		_, err = s.db.use(ctx, func(conn *pgx.Conn) error {
			if err := makeSessionTable(ctx, conn); err != nil {
				return err
			}
			return do(conn)
		})
	}
	return s.explain(err)
}

func (s *sessionStore) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.db.life.Err() != nil:
		return errClosed
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("there was no answer in time: %w", context.DeadlineExceeded)
	}
	return explain("cannot use the sessions in "+s.db.name, err)
}
