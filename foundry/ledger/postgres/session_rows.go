package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// The table is apart from the ledger's migrations, and each row has its own version. So a
// host that knows no sessions goes on opening the ledger beside it.
//
// A row is a form that the server can add a call to, so that a call needs no look at it first.
// The three arrays of calls have one element for each tool. They are NULL once the session is forgotten.
const createSessions = `
CREATE TABLE IF NOT EXISTS toolgrade.sessions (
	id      bytea PRIMARY KEY,
	version smallint NOT NULL,
	changed timestamptz,
	tools   bytea[],
	counts  bigint[],
	times   bytea[],
	keys    bytea[] NOT NULL,
	words   bytea NOT NULL DEFAULT ''
)`

// sessionVersion is also written out in the statements below, which leave another version's calls and keys alone.
const sessionVersion = 1

const sessionColumns = `version, tools IS NOT NULL, tools, counts, times, keys, words`

const selectSession = `SELECT ` + sessionColumns + ` FROM toolgrade.sessions WHERE id = $1::bytea`

// A new session gets its row here, so that there is one to lock.
const lockSession = `
INSERT INTO toolgrade.sessions VALUES ($1::bytea, 1, now(), '{}', '{}', '{}', '{}')
ON CONFLICT (id) DO UPDATE SET changed = now()
RETURNING ` + sessionColumns

// The server ends the connection of a replica that stalls while it has the lock. That call is
// denied, and the others go on before their own patience runs out.
const limitStall = `SELECT set_config('idle_in_transaction_session_timeout', '5s', true)`

// place is the index of the tool in $2, which is after the others if it has not been called.
const place = `coalesce(array_position(tools, $2::bytea), cardinality(tools) + 1)`

const addCall = `
UPDATE toolgrade.sessions SET
	tools[` + place + `] = $2::bytea,
	counts[` + place + `] = coalesce(counts[` + place + `], 0) + 1,
	times[` + place + `] = substr($3::bytea || coalesce(times[` + place + `], ''), 1, $4::integer)
WHERE id = $1::bytea AND version = 1 AND tools IS NOT NULL`

const addWords = `
UPDATE toolgrade.sessions SET words = substr($2::bytea || words, 1, $3::integer)
WHERE id = $1::bytea AND version = 1 AND tools IS NOT NULL`

const putKey = `
UPDATE toolgrade.sessions SET keys = (
	SELECT k[greatest(1, cardinality(k) - $3::integer + 1):]
	FROM array_append(array_remove(keys, $2::bytea), $2::bytea) k)
WHERE id = $1::bytea AND version = 1`

// An update that has waited for another tests its condition again, so only one of them finds the key.
const takeKey = `
UPDATE toolgrade.sessions SET keys = array_remove(keys, $2::bytea), changed = now()
WHERE id = $1::bytea AND version = 1 AND $2::bytea = ANY (keys)`

const forget = `
UPDATE toolgrade.sessions SET changed = NULL, tools = NULL, counts = NULL, times = NULL, keys = '{}', words = ''
WHERE version = 1 AND `

const endSession = forget + `id = $1::bytea`

// A row that is locked is in use, or is being forgotten by another host.
const forgetIdle = forget + `id IN (
	SELECT id FROM toolgrade.sessions WHERE changed <= now() - make_interval(secs => $1::float8)
	FOR UPDATE SKIP LOCKED)`

const (
	labelsSize = 3
	timeSize   = 8
	timesKept  = 1001 // the last shows where a window of 1,000 calls ends
)

func makeSessionTable(ctx context.Context, conn *pgx.Conn) error {
	if err := migrate(ctx, conn); err != nil { // for the schema
		return err
	}
	batch := begin()
	batch.Queue(lockSchema, int64(migrationLock))
	batch.Queue(createSessions)
	return commit(ctx, conn, batch)
}

func queueCall(batch *pgx.Batch, id sessions.ID, call sessions.Call) {
	labels := []bool{call.Labels.Private, call.Labels.Untrusted, call.Labels.Sends}
	tool, _ := binary.Append(nil, binary.LittleEndian, labels) // they have a fixed size
	tool = append(tool, call.Name...)
	at := binary.LittleEndian.AppendUint64(nil, uint64(call.At.UnixMicro()))
	batch.Queue(addCall, id[:], tool, at, timesKept*timeSize)
}

var errDamagedSession = hint.Wrap(errors.New("the session's row is damaged"), "begin another session")

// scanSession reads sessionColumns. A session with no row is new.
func scanSession(row pgx.Row) (sessions.State, error) {
	var (
		version            int
		known              bool
		tools, times, keys [][]byte
		counts             []int64
		words              []byte
	)
	switch err := row.Scan(&version, &known, &tools, &counts, &times, &keys, &words); {
	case errors.Is(err, pgx.ErrNoRows):
		return sessions.State{History: new(gate.History)}, nil
	case err != nil:
		return sessions.State{}, err
	case version != sessionVersion:
		err := fmt.Errorf("the session's row has version %d, and this release knows %d", version, sessionVersion)
		return sessions.State{}, hint.Wrap(err, "upgrade toolgrade on this host")
	}
	var state sessions.State
	for _, key := range keys {
		if len(key) != len(sessions.Key{}) {
			return sessions.State{}, errDamagedSession
		}
		state.Keys = append(state.Keys, sessions.Key(key))
	}
	if !known {
		return state, nil
	}
	var err error
	state.History, err = historyOf(tools, counts, times)
	state.History = state.History.WithWords(gate.Words(words))
	return state, err
}

// historyOf puts a row's calls in the first version of a history's binary form, and reads that.
func historyOf(tools [][]byte, counts []int64, times [][]byte) (*gate.History, error) {
	if len(counts) != len(tools) || len(times) != len(tools) {
		return nil, errDamagedSession
	}
	data := []byte{1}
	for i, tool := range tools {
		if len(tool) < labelsSize || len(times[i])%timeSize != 0 {
			return nil, errDamagedSession
		}
		data = binary.LittleEndian.AppendUint64(data, uint64(len(tool)-labelsSize))
		data = binary.LittleEndian.AppendUint64(data, uint64(counts[i]))
		data = binary.LittleEndian.AppendUint64(data, uint64(len(times[i])/timeSize))
		data = append(data, tool...)
		data = append(data, times[i]...)
	}
	history := new(gate.History)
	if history.UnmarshalBinary(data) != nil {
		return nil, errDamagedSession
	}
	return history, nil
}
