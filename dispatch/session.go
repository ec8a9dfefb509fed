package dispatch

import (
	"crypto/rand"
	"sync"
)

// A session is what a dispatcher remembers of one agent's run. Only views point to it,
// so it needs no closing: it goes when they do.
type session struct {
	id string

	mu       sync.Mutex
	approved map[approval]bool // the questions that were answered [ForSession]
}

// Session returns a view for one agent's run. Its records carry id, or a random one if
// id is empty, and its questions can be answered [ForSession]. It holds no goroutine or
// file, and needs no closing. Each call begins a new session, whatever the id.
//
// The gate sees the labels and the number of the session's earlier calls. Calls that are in
// no session share one such history, for as long as the dispatcher lasts.
//
// A view that is in a session stays in it, and so do the calls that its tools make: a
// sub-agent can't shed what its parent has done.
func (d *Dispatcher) Session(id string) *Dispatcher {
	return d.SessionIn(id, newMemoryHistory())
}

func newSession(id string) *session {
	if id == "" {
		id = rand.Text()
	}
	return &session{id: id}
}

// name is the id, or "" for no session.
func (s *session) name() string {
	if s == nil {
		return ""
	}
	return s.id
}

// Isolated returns a view with a barrier of its own, which the views made from it share.
// Its calls neither wait for nor hold up those of any other view.
//
// By calling it the host states that these calls share no data with the others, as for
// tenants with a folder each. Nothing checks that: where they do share data, a write can
// overlap a read.
func (d *Dispatcher) Isolated() *Dispatcher { return d.with(view{isolated: new(barrier)}) }

func (s *session) approve(a approval) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.approved == nil {
		s.approved = map[approval]bool{}
	}
	s.approved[a] = true
}

func (s *session) hasApproved(a approval) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.approved[a]
}
