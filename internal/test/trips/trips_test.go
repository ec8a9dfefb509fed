package trips_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/test/trips"
)

func TestRoundTrips(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	testspace.Sandbox(t)
	result, err := trips.Count(t.Context(), pgtest.Database(t), t.TempDir())
	testenv.OK(t, err)
	for _, row := range result.Rows {
		if row.Trips < row.Calls || row.Trips > row.Calls*row.Target {
			t.Errorf("%s: %d round trips for %d calls", row.What, row.Trips, row.Calls)
		}
	}
	if result.LedgerTrips > result.Polls {
		t.Errorf("the ledger was read %d times, of which polls explain %d", result.LedgerTrips, result.Polls)
	}
}
