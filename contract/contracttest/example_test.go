package contracttest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
)

func ExampleFenceHolds() {
	var t *testing.T // your test's
	mine := gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
	rapid.Check(t, contracttest.FenceHolds(mine, "verifier", contracttest.Requests([]string{"scan"}, []string{"verifier"})))
}
