package dispatch

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
)

// A session says where one agent's run is remembered.
type session struct {
	id     string // the host's
	store  sessions.Store
	stored sessions.ID
}

// Session returns a view for one agent's run. One id is one session: its labels, its counts, its user's words and
// its [ForSession] answers are in [Config.Sessions], for every view with that id. So make the view anew for each
// request, and choose the id yourself: whoever can choose a new one gets a new budget. Principals of one project
// share a session. An empty id begins a new one, with a random id. The view holds no goroutine or file.
//
// The gate sees the labels and the number of the session's earlier calls. A call counts from the moment that it is
// allowed, even if it then fails, and once however often it is retried. A refused call does not count, nor does a
// speculation that is dropped. Calls at the same time can't overdraw a budget. If the store fails, the call is
// denied. Calls that are in no session share one history, in memory, for as long as the dispatcher lasts.
//
// A view that is in a session stays in it, and so do the calls that its tools make: a
// sub-agent can't shed what its parent has done.
func (d *Dispatcher) Session(id string) *Dispatcher { return d.SessionIn(id, d.config.Sessions) }

// SessionIn is [Dispatcher.Session] for a session that is kept in another store than the dispatcher's.
func (d *Dispatcher) SessionIn(id string, store sessions.Store) *Dispatcher {
	if id == "" {
		id = rand.Text()
	}
	s := &session{id: id, store: store, stored: d.storedID(id)}
	return d.with(view{session: s, home: s})
}

// UserTyped adds one of the user's own messages to the view's session, for a policy's typed().
// Only a hash of each word is kept: see [gate.Words].
//
// Whatever it is given counts as the user's word. So give it no text that a model or a tool
// wrote, such as a sub-agent's prompt, and no document that the host attached.
func (d *Dispatcher) UserTyped(ctx context.Context, message string) error {
	home := d.prepare(ctx, Call{}).home
	if err := home.store.AddWords(ctx, home.stored, gate.WordsOf(message)); err != nil {
		return fmt.Errorf("the user's message could not be added to its session: %w", err)
	}
	return nil
}

// EndSession frees what [Config.Sessions] holds of a session: its calls, words, answers and
// pending questions. The id does not become new again. Its history is unknown from then on,
// so it has every label, and a rule on its counts is read against the call. It can still
// make the calls that no such rule holds back, ask, and be given new answers.
func (d *Dispatcher) EndSession(ctx context.Context, id string) error {
	if err := d.config.Sessions.End(ctx, d.storedID(id)); err != nil {
		return fmt.Errorf("the session could not be ended: %w", err)
	}
	return nil
}

func (c *core) storedID(id string) sessions.ID { return hashOf("session", c.config.Project, id) }

// hashOf hashes each part after its length, so that no two lists of parts run together.
func hashOf(parts ...string) [sha256.Size]byte {
	data := make([]byte, 0, 256)
	for _, part := range parts {
		data = binary.BigEndian.AppendUint64(data, uint64(len(part)))
		data = append(data, part...)
	}
	return sha256.Sum256(data)
}

// name is the id, or "" for no session.
func (s *session) name() string {
	if s == nil {
		return ""
	}
	return s.id
}

// put gives the session a key: an answer that lasts, or a ticket that can be taken once.
// The first part that is hashed for a key says which, so that neither can pass for the other.
func (s *session) put(ctx context.Context, key sessions.Key) error {
	return s.store.Put(ctx, s.stored, key)
}

// holds reports whether the session had a key when the call last looked at it.
func (p *place) holds(key sessions.Key) bool { return slices.Contains(p.keys, key) }

// Isolated returns a view with a barrier of its own, which the views made from it share.
// Its calls neither wait for nor hold up those of any other view.
//
// By calling it the host states that these calls share no data with the others, as for
// tenants with a folder each. Nothing checks that: where they do share data, a write can
// overlap a read.
func (d *Dispatcher) Isolated() *Dispatcher { return d.with(view{isolated: new(barrier)}) }
