package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	connectWait = 5 * time.Second  // unless the URL sets connect_timeout
	patience    = 10 * time.Second // for one statement
	closeWait   = time.Second
)

const defaultPoolSize = 8

const checkDatabase = "check that the database is up and that this host can reach it; " +
	"a running process recovers by itself"

// parseURL returns how to connect, and the store's name. Its errors quote no
// part of the URL, because in a malformed one any part could be the password.
func parseURL(raw string) (*pgxpool.Config, string, error) {
	const form = "write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, " +
		"with any of @ / ? # % & in a value percent-encoded"
	scheme, rest, _ := strings.Cut(strings.TrimSpace(raw), "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, "", hint.Wrap(errors.New("the ledger's URL does not begin with postgres://"), "%s", form)
	}
	// Such a URL may parse, with a piece of the password as its host or database.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, "", hint.Wrap(errors.New("the ledger's URL has an @ in an ambiguous place"), "%s", form)
	}
	pool, err := pgxpool.ParseConfig(scheme + "://" + rest)
	if err != nil {
		// The parser's own error is dropped, since it may quote the password.
		err := errors.New("the ledger's URL is not valid, or names a setting or certificate file that cannot be used")
		return nil, "", hint.Wrap(err, "%s; check its port, its sslmode and the PG variables", form)
	}
	if !strings.Contains(rest, "pool_max_conns=") {
		pool.MaxConns = defaultPoolSize
	}
	pool.ShouldPing = hasEnded
	config := pool.ConnConfig
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectWait
	}
	// Unnamed statements also work through a pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "toolgrade"
	}
	if config.ValidateConnect == nil && len(config.Fallbacks) > 0 {
		// Of several hosts, take the primary.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	host := net.JoinHostPort(strings.ToLower(config.Host), strconv.Itoa(int(config.Port)))
	name := url.URL{Scheme: "postgres", Host: host, Path: "/" + config.Database}
	if config.Database == "" {
		name.Path += config.User
	}
	return pool, name.String(), nil
}

// hasEnded reports whether the server has hung up on a connection while it was idle. Only then
// does the pool ping it, and so replace it: a ping of every idle one would cost a call a round trip.
// Once a change has been sent, no failure shows that it did not take effect, so this comes first.
func hasEnded(_ context.Context, p pgxpool.ShouldPingParams) bool {
	conn := p.Conn.PgConn().Conn()
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	if heard, known := hasInput(conn); known {
		return heard // a server says nothing unasked, but for its last words
	}
	return p.Conn.PgConn().CheckConn() != nil //nolint:staticcheck // it sends nothing, and waits a millisecond
}

// explain says what failed, and gives the next step.
func explain(failed string, err error) error {
	next := ""
	own := hint.Of(err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The server's own words say more than a list of connection attempts.
		err = refusal
		switch refusal.Code {
		case invalidAuthorization, invalidPassword:
			next = "check the user and password in the URL, and the server's pg_hba.conf"
		case noDatabase:
			next = "create that database; toolgrade makes the tables"
		case noPrivilege:
			next = "connect once as a role that may create a schema there, and grant this role USAGE on the schema " +
				"toolgrade, SELECT on its tables, INSERT on entries and sessions, and UPDATE on sessions"
		}
	} else if dial, ok := errors.AsType[*net.OpError](err); ok {
		err = dial
	}
	err = fmt.Errorf("%s: %w", failed, err)
	if next == "" && own != (hint.Step{}) { // which keeps its form for each audience
		return hint.With(err, own)
	}
	return hint.Wrap(err, "%s", cmp.Or(next, checkDatabase))
}

func closeConn(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = conn.Close(ctx) // the socket closes whatever the server does
}
