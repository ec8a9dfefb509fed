// Package ledgertest checks that an implementation of ledger.Store keeps the promises of that interface.
// Call [TestStore] from a test:
//
//	func TestConformance(t *testing.T) {
//		ledgertest.TestStore(t, func(t *testing.T) ledgertest.Backend {
//			db := newEmptyDatabase(t)
//			return ledgertest.Backend{Open: db.OpenStore, Replace: db.ReplaceLines}
//		})
//	}
//
// It cuts no power and no connection, so it does not check that an append is durable, or that Current
// fails once it can't keep its bound.
package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// settle bounds the wait for Current, which may lag.
const settle = 30 * time.Second

// A Backend is storage that starts empty and lasts for one test.
type Backend struct {
	// Open returns a new connection to the storage, as another process would
	// make. The suite closes it.
	Open func() (ledger.Store, error)

	// Replace makes lines the whole content, behind the back of every open
	// store, as a restore or an edit by hand would.
	Replace func(lines [][]byte) error
}

// TestStore runs the suite as subtests of t, each on a new Backend: first the
// store alone, then under a Ledger whose entries are tampered with.
func TestStore(t *testing.T, newBackend func(*testing.T) Backend) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"StartsEmpty", startsEmpty},
		{"KeepsBytesAndOrder", keepsBytesAndOrder},
		{"ComparesAndSwaps", comparesAndSwaps},
		{"OneOfARaceWins", oneOfARaceWins},
		{"CurrentFollows", currentFollows},
		{"SnapshotsNeverChange", snapshotsNeverChange},
		{"EpochTellsARewrite", epochTellsARewrite},
		{"HonoursCancellation", honoursCancellation},
		{"LedgersShareOneChain", ledgersShareOneChain},
		{"TamperingGivesNoTrust", tamperingGivesNoTrust},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(suite{t, newBackend(t)}) })
	}
}

type suite struct {
	*testing.T
	backend Backend
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) open() ledger.Store {
	s.Helper()
	store, err := s.backend.Open()
	s.must(err)
	s.Cleanup(func() {
		if err := store.Close(); err != nil {
			s.Errorf("Close: %v", err)
		}
	})
	return store
}

func (s suite) read(store ledger.Store) *ledger.Snapshot {
	s.Helper()
	snapshot, err := store.Read(s.Context())
	s.must(err)
	return snapshot
}

func (s suite) add(store ledger.Store, lines ...[]byte) {
	s.Helper()
	s.must(store.Append(s.Context(), s.read(store), lines...))
}

func (s suite) holds(store ledger.Store, want [][]byte) {
	s.Helper()
	if got := s.read(store).Lines; !same(got, want) {
		s.Fatalf("Read gives %d lines, want %d:\n got %.60q\nwant %.60q",
			len(got), len(want), got[:min(len(got), 9)], want[:min(len(want), 9)])
	}
}

func (s suite) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(settle); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("after %s it is still not so that %s", settle, what)
		}
	}
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func numbered(numbers ...int) [][]byte {
	var lines [][]byte
	for _, n := range numbers {
		lines = append(lines, fmt.Appendf(nil, `{"n":%d}`, n))
	}
	return lines
}

func startsEmpty(s suite) {
	a, b := s.open(), s.open()
	s.holds(a, nil)
	if snapshot, err := b.Current(); err != nil || len(snapshot.Lines) != 0 {
		s.Errorf("Current = %v, %v; want no lines", snapshot, err)
	}
	if a.Name() == "" || a.Name() != b.Name() {
		s.Errorf("two openings are named %q and %q; want one name", a.Name(), b.Name())
	}
}

func keepsBytesAndOrder(s suite) {
	want := [][]byte{
		[]byte(`{"z": 1.0,   "a":4611686018427387905,"z":1e2}`),
		[]byte(`{"text":"é 世界 🙂 \u0000 \u00e9 \\ \" ' ; -- $1 {,} NULL"}`),
		[]byte(`{"long":"` + strings.Repeat("x", 2<<20) + `"}`),
	}
	store := s.open()
	for _, line := range want {
		s.add(store, line)
	}
	var many [][]byte
	for n := range 2500 {
		many = append(many, numbered(n)...)
	}
	s.add(store, many...)
	want = append(want, many...)
	s.holds(store, want)
	s.holds(s.open(), want)
}

func comparesAndSwaps(s suite) {
	a, b := s.open(), s.open()
	s.add(a, numbered(1, 2)...)
	for name, after := range map[string][][]byte{
		"no lines": nil, "fewer lines": numbered(1), "more lines": numbered(1, 2, 3),
		"another last line": numbered(1, 9), "the last line at another place": numbered(2),
	} {
		for _, store := range []ledger.Store{a, b} {
			err := store.Append(s.Context(), &ledger.Snapshot{Lines: after}, numbered(7, 8)...)
			if !errors.Is(err, ledger.ErrConflict) {
				s.Errorf("Append after %s = %v; want ErrConflict", name, err)
			}
		}
	}
	s.holds(a, numbered(1, 2))
	s.must(b.Append(s.Context(), s.read(a), numbered(3)...))
	s.holds(a, numbered(1, 2, 3))
}

func oneOfARaceWins(s suite) {
	stores := []ledger.Store{s.open(), s.open(), s.open(), s.open()}
	var want [][]byte
	for round := range 10 {
		after := s.read(stores[0])
		results := make([]error, 2*len(stores))
		batch := func(i int) [][]byte { return numbered(100*round+i, -i)[:1+i%2] }
		var racers sync.WaitGroup
		for i := range results {
			racers.Go(func() { results[i] = stores[i/2].Append(s.Context(), after, batch(i)...) })
		}
		racers.Wait()
		winners := 0
		for i, err := range results {
			if !errors.Is(err, ledger.ErrConflict) {
				s.must(err)
				winners, want = winners+1, append(want, batch(i)...)
			}
		}
		if winners != 1 {
			s.Fatalf("%d appends after one snapshot succeeded; want 1", winners)
		}
		s.holds(stores[round%len(stores)], want)
	}
}

func currentFollows(s suite) {
	writer, reader := s.open(), s.open()
	s.add(writer, numbered(1)...)
	s.eventually("Current has another connection's append", func() bool {
		snapshot, err := reader.Current()
		return err == nil && same(snapshot.Lines, numbered(1))
	})
	s.eventually("Current keeps to one pointer", func() bool {
		before, _ := reader.Current()
		s.read(reader)
		after, _ := reader.Current()
		return before != nil && before == after
	})
	s.add(writer, numbered(2)...)
	s.read(reader)
	if snapshot, err := reader.Current(); err != nil || !same(snapshot.Lines, numbered(1, 2)) {
		s.Errorf("Current = %v, %v; want all that Read has just returned", snapshot, err)
	}
}

func snapshotsNeverChange(s suite) {
	store := s.open()
	s.add(store, numbered(1, 2, 3)...)
	early := s.read(store)
	s.add(store, numbered(4)...)
	late := s.read(store)
	s.must(s.backend.Replace(numbered(1, 2)))
	s.add(store, numbered(5, 6)...)
	s.holds(store, numbered(1, 2, 5, 6))
	if !same(early.Lines, numbered(1, 2, 3)) || !same(late.Lines, numbered(1, 2, 3, 4)) {
		s.Errorf("earlier snapshots became %q and %q", early.Lines, late.Lines)
	}
}

func epochTellsARewrite(s suite) {
	store := s.open()
	s.add(store, numbered(1, 2, 3)...)
	for _, next := range [][][]byte{numbered(1, 9, 3), numbered(9, 1, 3), numbered(9, 1), numbered(9, 2, 3), nil} {
		before := s.read(store)
		s.must(s.backend.Replace(next))
		s.holds(store, next)
		if s.read(store).Epoch == before.Epoch {
			s.Errorf("%q became %q in the same epoch", before.Lines, next)
		}
	}
}

func honoursCancellation(s suite) {
	store := s.open()
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if err := store.Append(ctx, s.read(store), numbered(1)...); !errors.Is(err, context.Canceled) {
		s.Errorf("Append with a cancelled context = %v", err)
	}
	s.add(store, numbered(2)...)
	s.holds(store, numbered(2))
}
