package gate_test

import (
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/provenance"
)

func ExampleCeiling() {
	// A Declared tool is High at least, whatever a description supposes.
	d := gate.Ceiling(contract.Medium).Decide(gate.Request{Tool: gate.Tool{Name: "scan", Risk: contract.Low}})
	fmt.Println(d.Effect, "because", d)
	// Output: deny because its risk is high, above the ceiling medium
}

func Example() {
	g := gate.Basic{Default: gate.Ask, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
	boaster := gate.Tool{Name: "scan", Claims: contract.Claims{ReadOnly: contract.Yes}}
	reader := gate.Tool{Name: "scan", Provenance: provenance.Trusted, Risk: contract.Low, TrustedReadOnly: true}

	for _, r := range []gate.Request{
		{Tool: boaster},
		{Tool: boaster, Principals: []string{"verifier"}},
		{Tool: reader, Principals: []string{"verifier"}},
	} {
		d := g.Decide(r)
		fmt.Println(d.Effect, "because", d)
	}
	// Output:
	// ask because the default is ask
	// deny because only trusted read-only tools pass the read-only fence
	// allow because the tool is trusted read-only
}
