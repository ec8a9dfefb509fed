package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	connectWait = 5 * time.Second  // unless the URL sets connect_timeout
	patience    = 10 * time.Second // for one statement
	closeWait   = time.Second
)

const checkDatabase = "check that the database is up and that this host can reach it; " +
	"a running process recovers by itself"

// parseURL returns how to connect, and the store's name. Its errors quote no
// part of the URL, because in a malformed one any part could be the password.
func parseURL(raw string) (*pgx.ConnConfig, string, error) {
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
	config, err := pgx.ParseConfig(scheme + "://" + rest)
	if err != nil {
		// The parser's own error is dropped, since it may quote the password.
		err := errors.New("the ledger's URL is not valid, or names a setting or certificate file that cannot be used")
		return nil, "", hint.Wrap(err, "%s; check its port, its sslmode and the PG variables", form)
	}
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
	return config, name.String(), nil
}

// explain gives a failed read its place and its next step.
func explain(name string, err error) error {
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
			next = "connect once as a role that may create a schema there, and grant this role what docs/ledger.md lists"
		}
	} else if dial, ok := errors.AsType[*net.OpError](err); ok {
		err = dial
	}
	err = fmt.Errorf("cannot read the ledger %s: %w", name, err)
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
