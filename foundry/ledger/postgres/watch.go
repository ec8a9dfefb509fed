package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

func (s *Store) interval() time.Duration { return min(s.staleAfter/4, maxPoll) }

// poll reads at each notice of a change, and at intervals in case none comes.
func (s *Store) poll(changed <-chan struct{}) {
	tick := time.NewTicker(s.interval())
	defer tick.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-changed:
		case <-tick.C:
		}
		// Current reports a failure once the copy is stale.
		_, _ = s.Read(s.life)
	}
}

// listen passes on the database's notices. They only shorten the wait for a
// poll, so its failures need no report.
func (s *Store) listen(changed chan<- struct{}) {
	for {
		if conn, err := pgx.ConnectConfig(s.life, s.pool.Config().ConnConfig); err == nil {
			relay(s.life, conn, changed)
			closeConn(conn)
		}
		select {
		case <-s.life.Done():
			return
		case <-time.After(s.interval()):
		}
	}
}

func relay(ctx context.Context, conn *pgx.Conn, changed chan<- struct{}) {
	limited, cancel := context.WithTimeout(ctx, patience)
	_, err := conn.Exec(limited, "LISTEN "+channel)
	cancel()
	// The first signal covers whatever was appended while no one listened.
	for ; err == nil; _, err = conn.WaitForNotification(ctx) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
