package sessionstest_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/dispatch/sessions/sessionstest"
)

// The example's store uses only public names.
func TestAnOutsiderCanWriteAStore(t *testing.T) {
	sessionstest.TestStore(t, func(*testing.T) sessionstest.Backend {
		store := newTable()
		return sessionstest.Backend{Open: func() (sessions.Store, error) { return store, nil }}
	})
}
