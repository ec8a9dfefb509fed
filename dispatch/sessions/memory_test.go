package sessions_test

import (
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/dispatch/sessions/sessionstest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func id(n int) sessions.ID { return sha256.Sum256(binary.AppendVarint([]byte("id"), int64(n))) }

func TestConformance(t *testing.T) {
	sessionstest.TestStore(t, func(t *testing.T) sessionstest.Backend {
		m := &sessions.Memory{MaxBytes: 200_000}
		others := 0
		return sessionstest.Backend{
			Open: func() (sessions.Store, error) { return m, nil },
			Forget: func() error {
				for range 1000 {
					others++
					if _, err := m.Add(t.Context(), id(others), sessions.Call{}); err != nil {
						return err
					}
				}
				return nil
			},
		}
	})
}

func known(t *testing.T, m *sessions.Memory, n int) bool {
	state, err := m.Load(t.Context(), id(n))
	if err != nil {
		t.Fatal(err)
	}
	return state.History != nil
}

func TestTheSessionThatWasIdleLongestGoesFirst(t *testing.T) {
	m := &sessions.Memory{MaxBytes: 10_000}
	for n := range 100 {
		_, err := m.Add(t.Context(), id(n), sessions.Call{})
		testenv.OK(t, err)
		if !known(t, m, 0) {
			t.Fatalf("a session in use was forgotten after %d others", n)
		}
	}
	if known(t, m, 1) || !known(t, m, 99) {
		t.Error("the wrong session was forgotten")
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheBoundIsAboutWhatTheHeapHolds(t *testing.T) {
	const bound = 2 << 20
	for name, c := range map[string]struct{ sessions, tools, calls, keys int }{
		"short":      {6000, 1, 1, 0},
		"many tools": {1000, 30, 30, 0},
		"many calls": {200, 1, 1000, 0},
		"many keys":  {1000, 0, 0, 100},
	} {
		if testing.Short() && name != "short" {
			continue
		}
		before := heap()
		m := &sessions.Memory{MaxBytes: bound}
		for n := range c.sessions {
			for i := range c.calls {
				_, _ = m.Add(t.Context(), id(n), sessions.Call{Name: string(rune('a' + i%c.tools))})
			}
			for i := range c.keys {
				_ = m.Put(t.Context(), id(n), sessions.Key(id(i)))
			}
		}
		if held := heap() - before; known(t, m, 0) || held < bound/2 || held > bound*5/4 {
			t.Errorf("%s: it holds %d bytes under a bound of %d", name, held, bound)
		}
	}
}

func TestMillionsOfSessions(t *testing.T) {
	served := 3_000_000
	if testing.Short() {
		served = 110_000 // just past those that are kept exactly
	}
	before := heap()
	m := new(sessions.Memory)
	for n := range served {
		if !known(t, m, n) {
			t.Fatalf("session %d is unknown before its first call", n)
		}
		_ = m.End(t.Context(), id(n))
	}
	if held := heap() - before; held > 34<<20 {
		t.Errorf("the ended sessions take %d bytes", held)
	}
	for n := range served {
		if known(t, m, n) {
			t.Fatalf("session %d has ended, and is new again", n)
		}
	}
}
