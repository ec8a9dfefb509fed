package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// pageRows keeps each query short, however long the ledger is.
const pageRows = 1000

// A cursor is how far the table has been read. The zero cursor is its start.
type cursor struct {
	seq    int64
	sum    [sha256.Size]byte // of that row's line
	edited int64             // toolgrade.meta.edited at the time
}

// stands is true if the rows up to the cursor in $1, $2 and $3 are as they were
// read. An edit that evades the trigger is not seen, and so has no effect on a
// host that holds the earlier text.
const stands = `($1::bigint = 0 OR m.edited = $3::bigint AND EXISTS (
	SELECT FROM toolgrade.entries WHERE seq = $1::bigint AND sha256(convert_to(line, 'UTF8')) = $2::bytea))`

// One statement sees one moment. It gives a row of nulls if there is no entry to give.
const selectPage = `
WITH m AS MATERIALIZED (SELECT version, edited, ` + stands + ` AS stands FROM toolgrade.meta m)
SELECT m.version, m.edited, m.stands, pg_is_in_recovery(), e.seq, e.line FROM m
LEFT JOIN (SELECT seq, line FROM toolgrade.entries WHERE seq > $1::bigint ORDER BY seq LIMIT $4::integer) e ON m.stands
ORDER BY e.seq`

// Of two writers at one cursor, the primary key refuses the second.
const insertLines = `
INSERT INTO toolgrade.entries (seq, line)
SELECT $1::bigint + n, line FROM toolgrade.meta m, unnest($4::text[]) WITH ORDINALITY AS new (line, n)
WHERE m.version = $5::integer AND ` + stands + ` ORDER BY n`

// The commit waits for the disk, even on a server where others do not.
const commitDurably = `
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

type page struct {
	lines     [][]byte
	continues bool   // false if the table must be read from its start
	end       cursor // where the next page begins
}

var errVersion = errors.New("the schema is not at this release's version")

// readPage returns the rows after at, and first makes the schema if need be.
func readPage(ctx context.Context, conn *pgx.Conn, at cursor) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p, err := queryPage(ctx, conn, at)
	needsMigration := errors.Is(err, errVersion) || hasCode(err, noTable)
	if !needsMigration || conn.IsClosed() {
		return p, err
	}
	if err := migrate(ctx, conn); err != nil {
		return page{}, err
	}
	if p, err = queryPage(ctx, conn, at); hasCode(err, noTable) {
		err = errDamaged
	}
	return p, err
}

func queryPage(ctx context.Context, conn *pgx.Conn, at cursor) (page, error) {
	var (
		p       = page{end: at}
		version int
		standby bool
		seq     *int64
		line    []byte
	)
	rows, _ := conn.Query(ctx, selectPage, at.seq, at.sum[:], at.edited, pageRows) // ForEachRow reports its error
	_, err := pgx.ForEachRow(rows, []any{&version, &p.end.edited, &p.continues, &standby, &seq, &line}, func() error {
		if seq != nil {
			p.lines, p.end.seq = append(p.lines, line), *seq
		}
		return nil
	})
	switch {
	case err != nil:
		return page{}, err
	case standby:
		err := errors.New("the server is a standby, which may lag without bound")
		return page{}, hint.Wrap(err, "name the primary in the URL")
	case version != len(migrations):
		return page{}, errVersion
	case !p.continues:
		return page{}, nil
	case len(p.lines) > 0:
		p.end.sum = sha256.Sum256(p.lines[len(p.lines)-1])
	}
	return p, nil
}

// insert stores all the lines after at, or none. It is one round trip, so a
// host that stalls holds up no other.
func insert(ctx context.Context, conn *pgx.Conn, at cursor, lines [][]byte) error {
	texts, size := make([]string, len(lines)), 0
	for i, line := range lines {
		texts[i], size = string(line), size+len(line)
	}
	ctx, cancel := context.WithTimeout(ctx, patience+time.Duration(size>>20)*time.Second)
	defer cancel()
	var batch pgx.Batch
	var stored bool
	batch.Queue(commitDurably)
	batch.Queue(insertLines, at.seq, at.sum[:], at.edited, texts, len(migrations)).Exec(func(tag pgconn.CommandTag) error {
		stored = tag.RowsAffected() > 0
		return nil
	})
	err := conn.SendBatch(ctx, &batch).Close()
	overtaken := err == nil && !stored
	if overtaken || hasCode(err, uniqueViolation) || hasCode(err, serializationFailure) {
		return ledger.ErrConflict
	}
	return err
}
