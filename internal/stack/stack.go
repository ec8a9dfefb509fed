// Package stack spares a new goroutine the repeated copying of its stack.
package stack

// never is always false, which the compiler does not know.
var never bool

// Grow makes room for the relay of one message. Call it first in a goroutine, when there
// is next to nothing to copy: growing in steps, deep in a call, takes a tenth of a relay's time.
//
//go:noinline
func Grow() {
	if never {
		var room [10 << 10]byte
		use(room[:])
	}
}

//go:noinline
func use([]byte) {}
