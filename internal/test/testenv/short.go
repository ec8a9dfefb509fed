package testenv

import (
	"flag"
	"runtime/debug"
	"slices"
	"testing"
)

// Sequential marks a slow test that does one thing at a time. It is skipped under the race detector,
// which would take several times as long and have nothing to see.
func Sequential(t testing.TB) {
	build, known := debug.ReadBuildInfo()
	if known && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("it does one thing at a time")
	}
}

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
