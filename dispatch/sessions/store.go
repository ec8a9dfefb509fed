package sessions

import (
	"context"
	"time"

	"github.com/toolgrade/toolgrade/gate"
)

// An ID names a session. It is a SHA-256 hash of the project and of the host's id for the
// session, so a store needs to know nothing of tenants.
type ID [32]byte

// A Key is a SHA-256 hash that a session can hold. It stands for an answer "for this session",
// or for a question that may be answered once. To lose one never allows a call.
type Key [32]byte

// MaxKeys is how many keys a session holds. One more pushes out the oldest.
const MaxKeys = 1000

// A State is a session at one moment. No one may modify it.
type State struct {
	History *gate.History // nil if the session may have been forgotten
	Keys    []Key         // oldest first
}

// A Call is one that has been allowed.
type Call struct {
	Name   string
	Labels gate.Labels
	At     time.Time
}

// A Store keeps sessions. An id that it has never seen is a session with no calls.
//
// It may forget a session, but never that it has done so: from then on that id's history is
// unknown, whatever is added to it. Its keys are gone, and it can be given new ones.
//
// It may drop the times of a tool's older calls, if a window with up to 1,000 of them stays exact.
//
// Each method is atomic among all who share the store, and fails once ctx has ended.
// An error denies the call that it was for.
type Store interface {
	// Load returns the session, with every change that finished before the call.
	Load(ctx context.Context, id ID) (State, error)

	// Add records a call, and returns the session as it was just before.
	Add(ctx context.Context, id ID, call Call) (State, error)

	// AddIf records the call that decide returns, unless that is nil. No other change comes
	// between the state that decide saw and the record. The store may hold a lock meanwhile, or
	// call decide again with a later state: the last answer counts.
	AddIf(ctx context.Context, id ID, decide func(State) *Call) error

	// AddWords records a message of the user's, as [gate.History.WithWords] does.
	AddWords(ctx context.Context, id ID, words gate.Words) error

	// Put gives the session a key, as its newest. It holds no key twice.
	Put(ctx context.Context, id ID, key Key) error

	// Take removes a key, and reports whether it was there. Of any number who try, one succeeds.
	Take(ctx context.Context, id ID, key Key) (bool, error)

	// End forgets the session, even one that has made no call.
	End(ctx context.Context, id ID) error
}
