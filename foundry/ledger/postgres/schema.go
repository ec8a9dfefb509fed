package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/toolgrade/toolgrade/internal/hint"
)

const (
	channel       = "toolgrade_ledger"
	migrationLock = 0x746f6f6c67726164 // "toolgrad"
	lockSchema    = "SELECT pg_advisory_xact_lock($1::bigint)"
)

// SQLSTATE codes.
const (
	uniqueViolation      = "23505"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	noDatabase           = "3D000"
	serializationFailure = "40001"
	noPrivilege          = "42501"
	noTable              = "42P01"
)

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

// migrations[n] takes the schema from version n to n+1. A released one never changes.
var migrations = [...]string{`
DO $$ BEGIN
	-- Unlike IF NOT EXISTS, this needs no right on the database if the schema is there.
	IF to_regnamespace('toolgrade') IS NULL THEN CREATE SCHEMA toolgrade; END IF;
END $$;
CREATE TABLE toolgrade.meta (
	one     boolean PRIMARY KEY DEFAULT true CHECK (one),
	version integer NOT NULL,
	edited  bigint  NOT NULL
);
INSERT INTO toolgrade.meta (version, edited) VALUES (0, 0);
CREATE TABLE toolgrade.entries (
	seq  bigint PRIMARY KEY CHECK (seq > 0),
	line text   NOT NULL
);
CREATE FUNCTION toolgrade.announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF TG_OP <> 'INSERT' THEN UPDATE toolgrade.meta SET edited = txid_current(); END IF;
	NOTIFY ` + channel + `;
	RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON toolgrade.entries
	FOR EACH STATEMENT EXECUTE FUNCTION toolgrade.announce();
`}

// migrate brings the schema to this release's version, one host at a time.
func migrate(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockSchema, int64(migrationLock)); err != nil {
			return err
		}
		var exists bool
		var version int
		const hasMeta = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'toolgrade' AND tablename = 'meta')"
		err := tx.QueryRow(ctx, hasMeta).Scan(&exists)
		if err == nil && exists {
			err = tx.QueryRow(ctx, "SELECT version FROM toolgrade.meta").Scan(&version)
		}
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			return errDamaged
		case err != nil:
			return err
		case exists && version < 1:
			return errDamaged
		case version == len(migrations):
			return nil
		case version > len(migrations):
			err := fmt.Errorf("its schema has version %d, and this release knows up to %d", version, len(migrations))
			return hint.Wrap(err, "upgrade toolgrade on this host")
		}
		for _, step := range migrations[version:] {
			if _, err := tx.Conn().PgConn().Exec(ctx, step).ReadAll(); err != nil {
				return err
			}
		}
		_, err = tx.Exec(ctx, "UPDATE toolgrade.meta SET version = $1::integer", len(migrations))
		return err
	})
}

var errDamaged = hint.Command(errors.New("a part of the schema toolgrade is missing"),
	"copy toolgrade.entries if it is there, drop the schema, and import a backup",
	"copy toolgrade.entries if it is there, drop the schema, and run `toolgrade ledger import BACKUP`")
