// Package sessionstest checks that an implementation of sessions.Store keeps the promises of that interface.
// Call [TestStore] from a test:
//
//	func TestConformance(t *testing.T) {
//		sessionstest.TestStore(t, func(t *testing.T) sessionstest.Backend {
//			db := newEmptyDatabase(t)
//			return sessionstest.Backend{Open: db.OpenStore}
//		})
//	}
//
// It cuts no power and no connection, so it does not check that a change is durable, or what a lost reply leaves.
package sessionstest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
)

// A Backend is storage that starts empty and lasts for one test.
type Backend struct {
	// Open returns a store on it, as another replica would have. The suite does not close it.
	Open func() (sessions.Store, error)

	// Forget makes it drop every session so far, as it does with those that have long been
	// idle. It is nil for storage that never does.
	Forget func() error
}

// TestStore runs the suite as subtests of t, each on a new Backend with two stores.
func TestStore(t *testing.T, newBackend func(*testing.T) Backend) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"ANewIDHasNoCalls", aNewIDHasNoCalls},
		{"KeepsCalls", keepsCalls},
		{"KeepsSessionsApart", keepsSessionsApart},
		{"NeverCountsTooFew", neverCountsTooFew},
		{"AddsOnlyWhatIsDecided", addsOnlyWhatIsDecided},
		{"RacingCallsAllCount", racingCallsAllCount},
		{"ARaceNeverOverdraws", aRaceNeverOverdraws},
		{"KeepsWords", keepsWords},
		{"WordsAreBounded", wordsAreBounded},
		{"AKeyIsTakenOnce", aKeyIsTakenOnce},
		{"KeysAreBounded", keysAreBounded},
		{"WhatHasEndedIsUnknown", whatHasEndedIsUnknown},
		{"WhatIsForgottenIsUnknown", whatIsForgottenIsUnknown},
		{"HonoursCancellation", honoursCancellation},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := suite{T: t, backend: newBackend(t)}
			for i := range s.replicas {
				store, err := s.backend.Open()
				s.must(err)
				s.replicas[i] = store
			}
			c.run(s)
		})
	}
}

type suite struct {
	*testing.T
	backend  Backend
	replicas [2]sessions.Store
}

var (
	first  = sessions.ID(hash(1))
	second = sessions.ID(hash(2))
	start  = time.UnixMicro(1_800_000_000_123_456)
	mail   = sessions.Call{Name: "mail", Labels: gate.Labels{Sends: true}, At: start}
)

func hash(n int) [sha256.Size]byte { return sha256.Sum256(fmt.Append(nil, n)) }

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// add and put change a session on one replica, and load reads it on the other.
func (s suite) add(id sessions.ID, call sessions.Call) sessions.State {
	s.Helper()
	before, err := s.replicas[0].Add(s.Context(), id, call)
	s.must(err)
	return before
}

func (s suite) put(id sessions.ID, key sessions.Key) {
	s.Helper()
	s.must(s.replicas[0].Put(s.Context(), id, key))
}

func (s suite) load(id sessions.ID) sessions.State {
	s.Helper()
	state, err := s.replicas[1].Load(s.Context(), id)
	s.must(err)
	return state
}

func (s suite) take(id sessions.ID, key sessions.Key) bool {
	s.Helper()
	taken, err := s.replicas[1].Take(s.Context(), id, key)
	s.must(err)
	return taken
}

// race runs n goroutines, half on each replica.
func (s suite) race(n int, run func(i int, store sessions.Store) error) {
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() {
			if err := run(i, s.replicas[i%2]); err != nil {
				s.Error(err)
			}
		})
	}
	racers.Wait()
}

const unknown = -1

// calls counts a session's calls, or returns unknown.
func calls(state sessions.State) int {
	if state.History == nil {
		return unknown
	}
	n := 0
	for use := range state.History.Uses() {
		n += use.Calls
	}
	return n
}

func (s suite) expect(what string, state sessions.State, wantCalls int, wantKeys ...sessions.Key) {
	s.Helper()
	if got := calls(state); got != wantCalls {
		s.Errorf("%s has %d calls, and not %d (%d is unknown)", what, got, wantCalls, unknown)
	}
	if !slices.Equal(state.Keys, wantKeys) {
		s.Errorf("%s has %d keys, which are not the %d that it should have", what, len(state.Keys), len(wantKeys))
	}
}

func aNewIDHasNoCalls(s suite) {
	s.expect("a new session", s.load(first), 0)
	if s.take(first, hash(1)) {
		s.Error("a key was taken from a new session")
	}
	s.expect("a session that was only looked at", s.add(first, mail), 0)
}

// describe has all that a gate can see of a history whose calls lie within a minute of start.
func describe(h *gate.History) (lines []string) {
	for use := range h.Uses() {
		line := fmt.Sprintf("%q %+v %d:", use.Name, use.Labels, use.Calls)
		for second := range 60 {
			at := start.Add(time.Duration(second) * time.Second)
			line += fmt.Sprint(" ", use.After(at.Add(-time.Microsecond)), use.After(at))
		}
		lines = append(lines, line)
	}
	return lines
}

func keepsCalls(s suite) {
	want := new(gate.History)
	names := []string{"web", "mail", "a'\"\\{},\x00\xff é", "", "Mail"}
	for i := range 45 {
		call := sessions.Call{Name: names[i%len(names)], At: start.Add(time.Duration(i*7%60) * time.Second)}
		call.Labels = gate.Labels{Private: i%3 == 0, Untrusted: i%3 == 1, Sends: i%15 < 7}
		var before sessions.State
		if i%2 == 0 {
			before = s.add(first, call)
		} else {
			s.must(s.replicas[1].AddIf(s.Context(), first, func(state sessions.State) *sessions.Call {
				before = state
				return &call
			}))
		}
		if got := describe(before.History); !slices.Equal(got, describe(want)) {
			s.Fatalf("before call %d the history is\n%q, and not\n%q", i, got, describe(want))
		}
		want = want.With(call.Name, call.Labels, call.At)
	}
	if got := describe(s.load(first).History); !slices.Equal(got, describe(want)) {
		s.Errorf("the history is\n%q, and not\n%q", got, describe(want))
	}
}

func keepsSessionsApart(s suite) {
	s.add(first, mail)
	s.put(first, hash(1))
	s.expect("another session", s.load(second), 0)
	if s.take(second, hash(1)) {
		s.Error("another session's key was taken")
	}
	s.must(s.replicas[0].End(s.Context(), second))
	s.expect("the session beside one that has ended", s.load(first), 1, hash(1))
}

// A store may drop the times of older calls, if a window with up to 1,000 of one tool stays exact.
func neverCountsTooFew(s suite) {
	const made = 2050
	at := func(i int) time.Time { return start.Add(time.Duration(i) * time.Second) }
	for i := 1; i <= made; i++ {
		s.add(first, sessions.Call{Name: "mail", At: at(i)})
	}
	state := s.load(first)
	s.expect("a long session", state, made)
	for use := range state.History.Uses() {
		for _, last := range []int{0, 1, 999, 1000, 1500, made} {
			got := use.After(at(made - last))
			mustBeExact := last <= 1000
			if got < last || (mustBeExact && got != last) {
				s.Errorf("a window with %d calls counts %d", last, got)
			}
		}
	}
}

func addsOnlyWhatIsDecided(s suite) {
	s.put(first, hash(1))
	for made, call := range []*sessions.Call{&mail, nil} {
		seen := sessions.State{}
		s.must(s.replicas[0].AddIf(s.Context(), first, func(state sessions.State) *sessions.Call {
			seen = state
			return call
		}))
		s.expect("the session that was decided on", seen, made, hash(1))
	}
	s.expect("the session after a refusal", s.add(first, mail), 1, hash(1))
}

// Each call has a place of its own in the session, however it is added.
func racingCallsAllCount(s suite) {
	const racers = 100
	places := make([]int, racers)
	s.race(racers, func(i int, store sessions.Store) error {
		if i%4 < 2 {
			before, err := store.Add(s.Context(), first, mail)
			places[i] = calls(before)
			return err
		}
		return store.AddIf(s.Context(), first, func(state sessions.State) *sessions.Call {
			places[i] = calls(state)
			return &mail
		})
	})
	s.expect("the session after a race", s.load(first), racers)
	slices.Sort(places)
	for want, got := range places {
		if got != want {
			s.Fatalf("the calls saw these numbers of earlier ones: %v", places)
		}
	}
}

func aRaceNeverOverdraws(s suite) {
	for round, budget := range []int{1, 2, 3, 20} { // a new session's first call is a case of its own
		id := sessions.ID(hash(round))
		s.race(50, func(_ int, store sessions.Store) error {
			return store.AddIf(s.Context(), id, func(state sessions.State) *sessions.Call {
				if calls(state) >= budget {
					return nil
				}
				if calls(state) == budget-1 {
					time.Sleep(50 * time.Millisecond) // gives the others time to come between, if they can
				}
				return &mail
			})
		})
		s.expect("the session after a race for its budget", s.load(id), budget)
	}
}

func (s suite) say(id sessions.ID, message string) {
	s.Helper()
	s.must(s.replicas[0].AddWords(s.Context(), id, gate.WordsOf(message)))
}

func keepsWords(s suite) {
	s.say(first, "to bob")
	s.add(first, mail)
	s.put(first, hash(1))
	s.race(10, func(i int, store sessions.Store) error {
		return store.AddWords(s.Context(), first, gate.WordsOf(fmt.Sprint(i)))
	})
	s.expect("a session with words", s.load(first), 1, hash(1))
	states := []sessions.State{s.load(first), s.add(first, mail)}
	s.must(s.replicas[1].AddIf(s.Context(), first, func(state sessions.State) *sessions.Call {
		states = append(states, state)
		return nil
	}))
	for _, state := range states {
		for _, text := range strings.Fields("bob 0 1 2 3 4 5 6 7 8 9") {
			if has, _ := state.History.Words().Has(text); !has {
				s.Errorf("the session has lost the word %s", text)
			}
		}
	}
	if s.load(second).History.Words() != "" {
		s.Error("another session has words")
	}
}

func wordsAreBounded(s suite) {
	want := new(gate.History)
	for i := range 10 {
		message := strings.Repeat(fmt.Sprint(i, " "), 1500)
		s.say(first, message)
		want = want.WithWords(gate.WordsOf(message))
	}
	if got := s.load(first).History.Words(); got != want.Words() {
		s.Errorf("the session has %d bytes of words, and they are not the newest %d", len(got), gate.MaxWordsSize)
	}
}

func aKeyIsTakenOnce(s suite) {
	s.put(first, hash(0))
	for round := 1; round <= 10; round++ {
		s.put(first, hash(round))
		s.put(first, hash(round))
		var winners atomic.Int32
		s.race(10, func(_ int, store sessions.Store) error {
			taken, err := store.Take(s.Context(), first, hash(round))
			if taken {
				winners.Add(1)
			}
			return err
		})
		if winners.Load() != 1 {
			s.Fatalf("a key was taken %d times", winners.Load())
		}
	}
	s.expect("the session afterwards", s.load(first), 0, hash(0))
}

func keysAreBounded(s suite) {
	var keys []sessions.Key
	for i := range sessions.MaxKeys {
		keys = append(keys, hash(i))
		s.put(first, hash(i))
	}
	s.expect("a full session", s.load(first), 0, keys...)
	s.put(first, hash(0))
	s.put(first, hash(-1))
	s.expect("a session with one key too many", s.load(first), 0, append(keys[2:], hash(0), hash(-1))...)
}

func whatHasEndedIsUnknown(s suite) {
	s.staysUnknown(func() error { return s.replicas[1].End(s.Context(), first) })
	s.must(s.replicas[0].End(s.Context(), second))
	s.expect("a session that ended before its first call", s.load(second), unknown)
}

func whatIsForgottenIsUnknown(s suite) {
	if s.backend.Forget == nil {
		s.Skip("the storage never forgets")
	}
	s.staysUnknown(s.backend.Forget)
	s.expect("a new session", s.load(second), 0)
}

func (s suite) staysUnknown(forget func() error) {
	s.add(first, mail)
	for range 2 {
		s.put(first, hash(1))
		s.must(forget())
		if s.take(first, hash(1)) {
			s.Error("a key outlasted its session")
		}
		s.expect("a forgotten session", s.load(first), unknown)
		s.expect("a forgotten session that makes a call", s.add(first, mail), unknown)
		s.must(s.replicas[1].AddIf(s.Context(), first, func(state sessions.State) *sessions.Call {
			s.expect("a forgotten session that is decided on", state, unknown)
			return &mail
		}))
		s.say(first, "to bob")
		s.put(first, hash(2))
		s.expect("a forgotten session with a new key", s.load(first), unknown, hash(2))
	}
}

func honoursCancellation(s suite) {
	s.put(first, hash(1))
	store := s.replicas[0]
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	errs := map[string]error{}
	errs["AddIf, cancelled while it decides,"] = store.AddIf(ctx, first, func(sessions.State) *sessions.Call {
		cancel()
		return &mail
	})
	_, errs["Load"] = store.Load(ctx, first)
	_, errs["Add"] = store.Add(ctx, first, mail)
	errs["AddIf"] = store.AddIf(ctx, first, func(sessions.State) *sessions.Call { return &mail })
	errs["AddWords"] = store.AddWords(ctx, first, gate.WordsOf("to bob"))
	errs["Put"] = store.Put(ctx, first, hash(2))
	_, errs["Take"] = store.Take(ctx, first, hash(1))
	errs["End"] = store.End(ctx, first)
	for method, err := range errs {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("%s returns %v", method, err)
		}
	}
	s.expect("the session afterwards", s.add(first, mail), 0, hash(1))
}
