// Package postgres keeps a ledger and sessions in PostgreSQL, so that many hosts share them.
//
// Call [Open] once in a process, give the store to any number of workspaces, and close it after them:
//
//	store, err := postgres.Open(ctx, "postgres://user:password@host/database?sslmode=verify-full")
//	w, err := toolgrade.Open(ctx, dir, toolgrade.WithLedger(store), toolgrade.WithSessions(store.Sessions()))
//
// Each host holds a copy of the ledger's entries, so a governed call makes no query for them. Changes arrive by
// LISTEN/NOTIFY, with a poll each second behind it. A host that has not heard from the database for the time of
// [WithStaleAfter] withholds every script and server, and recovers by itself. A standby is refused.
//
// # What is not enforced
//
// For the ledger the database is storage, not authority: whoever can write the table can withhold tools, and can't
// enable one. Sessions are not signed: whoever can write or restore their table can reset a budget, drop a label,
// or plant an answer. Hosts share no barrier, and each times its calls by its own clock.
//
// # Privileges
//
// The schema toolgrade is made at first use. A role that does not own it needs USAGE on it, SELECT on meta,
// SELECT and INSERT on entries, and those two and UPDATE on sessions. That table is made when a session is first
// used, which takes CREATE on the schema.
//
// # The ledger's tables
//
//	entries (seq bigint PRIMARY KEY, line text)
//	meta (one boolean, version integer, edited bigint)
//
// entries has the lines that package ledger specifies. An append is an insert that holds only if the last line is
// the one that the writer read. meta has one row, with the schema's version and the last transaction that changed an
// old line. The trigger announce sets edited, and notifies the channel toolgrade_ledger. Hosts migrate the schema
// under an advisory lock, and refuse a version that is newer than they know.
//
// # The table sessions
//
// It has a row for each session that has been used or ended. An id with no row is new, so never delete one.
//
//	id       bytea        the [sessions.ID]
//	version  smallint     1; a host denies the calls of a session whose version it does not know
//	changed  timestamptz  when it last changed; null if it has not since it was forgotten
//	tools    bytea[]      for each tool, in the order of first calls: a byte, 0 or 1, for each of
//	                      private, untrusted and sends, and then its name
//	counts   bigint[]     the calls of each
//	times    bytea[]      the times of the last 1,001 calls of each, newest first: microseconds
//	                      since 1970, in 8 bytes, little-endian
//	keys     bytea[]      up to 1,000 of [sessions.Key], oldest first
//	words    bytea        the user's messages, as package sessions specifies
//
// Once a session is forgotten, tools, counts and times are null, and words is empty.
package postgres
