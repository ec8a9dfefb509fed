package sessionstest_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
)

// A table is a store that keeps each session as a row of bytes, as a database would.
type table struct {
	mu   sync.Mutex // stands in for a transaction
	rows map[sessions.ID]row
}

type row struct {
	history []byte // nil once the session is forgotten
	keys    []sessions.Key
}

func newTable() *table { return &table{rows: map[sessions.ID]row{}} }

// update stores what change makes of a session, and returns the session as it was.
func (t *table) update(ctx context.Context, id sessions.ID, change func(*sessions.State)) (sessions.State, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stored, found := t.rows[id]
	before := sessions.State{History: new(gate.History), Keys: stored.keys}
	if found && stored.history == nil {
		before.History = nil
	} else if found {
		if err := before.History.UnmarshalBinary(stored.history); err != nil {
			return sessions.State{}, err
		}
	}

	after := sessions.State{History: before.History, Keys: slices.Clone(before.Keys)}
	change(&after)
	next := row{keys: after.Keys}
	err := ctx.Err()
	if err == nil && after.History != nil {
		next.history, err = after.History.MarshalBinary()
	}
	if err != nil {
		return sessions.State{}, err
	}
	t.rows[id] = next
	return before, nil
}

func (t *table) Load(ctx context.Context, id sessions.ID) (sessions.State, error) {
	return t.update(ctx, id, func(*sessions.State) {})
}

func (t *table) Add(ctx context.Context, id sessions.ID, call sessions.Call) (sessions.State, error) {
	return t.update(ctx, id, func(s *sessions.State) { s.History = s.History.With(call.Name, call.Labels, call.At) })
}

func (t *table) AddIf(ctx context.Context, id sessions.ID, decide func(sessions.State) *sessions.Call) error {
	_, err := t.update(ctx, id, func(s *sessions.State) {
		if call := decide(*s); call != nil {
			s.History = s.History.With(call.Name, call.Labels, call.At)
		}
	})
	return err
}

func (t *table) AddWords(ctx context.Context, id sessions.ID, words gate.Words) error {
	_, err := t.update(ctx, id, func(s *sessions.State) { s.History = s.History.WithWords(words) })
	return err
}

func (t *table) Put(ctx context.Context, id sessions.ID, key sessions.Key) error {
	_, err := t.update(ctx, id, func(s *sessions.State) {
		s.Keys = append(without(s.Keys, key), key)
		s.Keys = s.Keys[max(0, len(s.Keys)-sessions.MaxKeys):]
	})
	return err
}

func (t *table) Take(ctx context.Context, id sessions.ID, key sessions.Key) (bool, error) {
	before, err := t.update(ctx, id, func(s *sessions.State) { s.Keys = without(s.Keys, key) })
	return slices.Contains(before.Keys, key), err
}

func (t *table) End(ctx context.Context, id sessions.ID) error {
	_, err := t.update(ctx, id, func(s *sessions.State) { *s = sessions.State{} })
	return err
}

func without(keys []sessions.Key, key sessions.Key) []sessions.Key {
	return slices.DeleteFunc(keys, func(other sessions.Key) bool { return other == key })
}

// This is a whole store, which passes TestStore.
func Example() {
	ctx, id := context.Background(), sessions.ID{1}
	var store sessions.Store = newTable()
	if err := store.End(ctx, id); err != nil {
		log.Fatal(err)
	}
	state, err := store.Load(ctx, id)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("an ended session is unknown:", state.History == nil)
	// Output: an ended session is unknown: true
}
