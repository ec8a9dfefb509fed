package sessions

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/gate"
)

const defaultMaxBytes = 128 << 20

// A Memory is the [Store] of one process. Its zero value is ready for use, and dispatchers
// can share one. It knows nothing of an earlier process: after a restart, every id is new.
//
// When it is full it forgets the sessions that have been idle longest. A forgotten id is never
// taken for a new one. The reverse is exact for the first 100,000 that it forgets. From then on
// they share a further 32 MiB, and a new id is taken for a forgotten one with a chance of less
// than one in a billion after 5 million, 3 in a million after 10 million, 3 in 1,000 after 20 million, and
// 2 in 5 after 50 million, by calculation. Such a session is only held more strictly. A process that will serve
// more than about 10 million needs another store.
type Memory struct {
	// MaxBytes bounds the sessions' estimated size. The default is 128 MiB. The one
	// in use is kept whatever its size.
	MaxBytes int

	mu        sync.Mutex
	byID      map[ID]*list.Element
	byUse     list.List // of *entry, with the one that has been idle longest at the back
	bytes     int
	forgotten forgotten
}

type entry struct {
	id    ID
	state *State // replaced at each change, so the pointer tells whether there has been one
	bytes int
}

// The states of the sessions that have no entry.
var (
	unused  = &State{History: new(gate.History)}
	unknown = &State{}
)

// Load implements [Store].
func (m *Memory) Load(ctx context.Context, id ID) (State, error) {
	state, err := m.change(ctx, id, unchanged)
	return *state, err
}

// Add implements [Store].
func (m *Memory) Add(ctx context.Context, id ID, call Call) (State, error) {
	before, err := m.change(ctx, id, func(s *State) *State { return s.with(call) })
	return *before, err
}

// AddIf implements [Store]. It holds no lock while decide runs, so a slow gate holds up no one.
func (m *Memory) AddIf(ctx context.Context, id ID, decide func(State) *Call) error {
	seen, err := m.change(ctx, id, unchanged)
	for err == nil {
		call := decide(*seen)
		if call == nil {
			return nil
		}
		var latest *State
		latest, err = m.change(ctx, id, func(s *State) *State {
			if s != seen {
				return s
			}
			return s.with(*call)
		})
		if latest == seen {
			break
		}
		seen = latest
	}
	return err
}

// AddWords implements [Store].
func (m *Memory) AddWords(ctx context.Context, id ID, words gate.Words) error {
	_, err := m.change(ctx, id, func(s *State) *State {
		if s.History == nil {
			return s
		}
		return &State{History: s.History.WithWords(words), Keys: s.Keys}
	})
	return err
}

// Put implements [Store].
func (m *Memory) Put(ctx context.Context, id ID, key Key) error {
	_, err := m.change(ctx, id, func(s *State) *State {
		keys := append(without(s.Keys, key), key)
		return &State{History: s.History, Keys: keys[max(0, len(keys)-MaxKeys):]}
	})
	return err
}

// Take implements [Store].
func (m *Memory) Take(ctx context.Context, id ID, key Key) (bool, error) {
	before, err := m.change(ctx, id, func(s *State) *State {
		if !slices.Contains(s.Keys, key) {
			return s
		}
		return &State{History: s.History, Keys: without(s.Keys, key)}
	})
	return slices.Contains(before.Keys, key), err
}

// End implements [Store].
func (m *Memory) End(ctx context.Context, id ID) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forget(id)
	return nil
}

func unchanged(s *State) *State { return s }

func (s *State) with(call Call) *State {
	if s.History == nil {
		return s
	}
	return &State{History: s.History.With(call.Name, call.Labels, call.At), Keys: s.Keys}
}

// without returns a copy of keys that lacks one.
func without(keys []Key, key Key) []Key {
	return slices.DeleteFunc(slices.Clone(keys), func(k Key) bool { return k == key })
}

// change replaces a session's state with what next makes of it, and returns the earlier one.
func (m *Memory) change(ctx context.Context, id ID, next func(*State) *State) (before *State, err error) {
	if err := ctx.Err(); err != nil {
		return unknown, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	element := m.byID[id]
	switch {
	case element != nil:
		m.byUse.MoveToFront(element)
		before = element.Value.(*entry).state
	case m.forgotten.mayHave(id):
		before = unknown
	default:
		before = unused
	}
	after := next(before)
	if after == before {
		return before, nil
	}

	if element == nil {
		if m.byID == nil {
			m.byID = map[ID]*list.Element{}
		}
		element = m.byUse.PushFront(&entry{id: id})
		m.byID[id] = element
	}
	e := element.Value.(*entry)
	m.bytes -= e.bytes
	e.state = after
	e.bytes = after.estimatedBytes()
	m.bytes += e.bytes
	for m.bytes > cmp.Or(m.MaxBytes, defaultMaxBytes) && m.byUse.Len() > 1 {
		m.forget(m.byUse.Back().Value.(*entry).id)
	}
	return before, nil
}

func (m *Memory) forget(id ID) {
	m.forgotten.add(id)
	if element := m.byID[id]; element != nil {
		m.bytes -= m.byUse.Remove(element).(*entry).bytes
		delete(m.byID, id)
	}
}

// estimatedBytes is about what the state takes on the heap, with its entry. A test holds it to that.
func (s *State) estimatedBytes() int {
	const perSession, perTool, perTime, mostTimes = 300, 64, 16, 2000
	n := perSession + cap(s.Keys)*len(Key{}) + len(s.History.Words())
	for use := range s.History.Uses() {
		n += perTool + len(use.Name) + perTime*min(use.Calls, mostTimes)
	}
	return n
}
