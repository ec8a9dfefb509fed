// Package trust is the one way to construct something Trusted. Only provenance,
// contract and foundry may import it, which a test of the import graph pins.
//
// The hooks have no static type because the packages that set them import this one.
package trust

var (
	// Vouch is set by provenance. It is a
	// func(provenance.Provenance, provenance.Evidence) provenance.Provenance
	// that returns its argument as Trusted.
	Vouch any

	// Seal is set by contract. It is a func(contract.Tool, Terms[provenance.Provenance, contract.Risk]) contract.Tool
	// that returns the tool under the foundry's terms.
	Seal any
)

// Terms is what the foundry has established about a tool together with its code.
type Terms[Provenance, Risk any] struct {
	Provenance Provenance
	Risk       Risk         // the signed risk; read only when Provenance is Trusted
	Confined   bool         // whether the kernel confines each call
	Reach      Reach        // read only when Provenance is Trusted and Confined is true
	Starts     []string     // where it may start a relative path
	Patient    bool         // a client bounds each call, so one that states no timeout gets none to speak of
	Check      func() error // fails once the terms no longer hold
}

// Reach has the fields of a contract.Reach, and their values.
type Reach struct {
	Network, Writes uint8
	ReadsNothing    bool
}
