package testenv

import (
	"runtime"
	"testing"
)

// Linear fails unless the memory that some work allocates grows in step with its input. prepare
// returns the work for an input of a size. Unlike time, allocation is the same on every machine;
// it does not show work that allocates nothing. No other test may run meanwhile.
func Linear(t testing.TB, size int, prepare func(size int) func()) {
	t.Helper()
	allocated := func(size int) uint64 {
		work := prepare(size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	allocated(1) // what is made once is not counted
	small, large := allocated(size), allocated(4*size)
	if large > 8*small { // quadratic work takes 16 times as much
		t.Errorf("a size of %d allocates %d bytes, and four times that size %d", size, small, large)
	}
}
