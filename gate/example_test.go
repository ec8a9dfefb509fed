package gate_test

import (
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

func ExampleCeiling() {
	// A Declared tool is High at least, whatever a description supposes.
	d := gate.Ceiling(contract.Medium).Decide(gate.Request{Tool: gate.Tool{Name: "scan", Risk: contract.Low}})
	fmt.Println(d.Effect, "because", d)
	// Output: deny because its risk is high, above the ceiling medium
}
