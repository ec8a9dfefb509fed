package testenv

import (
	"flag"
	"testing"
)

// A SlowSuite is a package whose tests all start the command. Under -short it runs none.
type SlowSuite struct{ *testing.M }

// Run runs the tests, and returns the exit status.
func (s SlowSuite) Run() int {
	flag.Parse()
	if testing.Short() {
		return 0
	}
	return s.M.Run()
}
