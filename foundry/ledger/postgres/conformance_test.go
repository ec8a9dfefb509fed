package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/dispatch/sessions/sessionstest"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/ledgertest"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestConformance(t *testing.T) {
	ledgertest.TestStore(t, func(t *testing.T) ledgertest.Backend {
		url := pgtest.Database(t)
		return ledgertest.Backend{
			Open: func() (ledger.Store, error) { return postgres.Open(t.Context(), url) },
			Replace: func(lines [][]byte) error {
				conn, err := pgx.Connect(t.Context(), url)
				if err != nil {
					return err
				}
				defer conn.Close(t.Context())
				var batch pgx.Batch
				batch.Queue("DELETE FROM toolgrade.entries")
				for i, line := range lines {
					batch.Queue("INSERT INTO toolgrade.entries VALUES ($1, $2)", i+1, string(line))
				}
				return conn.SendBatch(t.Context(), &batch).Close()
			},
		}
	})
}

func TestSessionsConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes thousands of round trips")
	}
	sessionstest.TestStore(t, func(t *testing.T) sessionstest.Backend {
		// The store must not rely on the server's default level.
		url := pgtest.Database(t) + "&default_transaction_isolation=serializable"
		return sessionstest.Backend{
			Open: func() (sessions.Store, error) { return open(t, url).Sessions(), nil },
			Forget: func() error {
				_, err := open(t, url).ForgetIdleSessions(t.Context(), 0)
				return err
			},
		}
	})
}

func open(t *testing.T, url string, options ...postgres.Option) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), url, options...)
	testenv.OK(t, err)
	t.Cleanup(func() { testenv.OK(t, store.Close()) })
	return store
}
