// Package gate is the decision on one call: allow, ask or deny, with a reason.
//
// Start with [Ceiling], which allows what is at or under a risk, or with [Basic], which adds a default and
// limits for each principal, and give it to a dispatcher. Package policy reads a gate with rules from a file,
// and [Func] makes one of your own code.
//
//	g := gate.Basic{Default: gate.Ask, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
//	d, err := dispatch.New(dispatch.Config{Gate: g, Tools: tools})
//
// A [Gate] decides over a plain description of a tool, so a test can suppose any tool and call Decide itself.
// Package contracttest has laws for such tests.
//
// # What is not enforced
//
// A decision has no force of its own. Only a dispatcher acts on one, and it fills the [Request] from the real
// contract; anyone can write a [Tool] that says it is trusted. Principals are the host's word on who calls.
//
// A gate says whether a call starts, and not what the tool then does. The fields of a tool's Claims are its own word,
// so a gate of yours should allow nothing by them: TrustedReadOnly is the fact.
package gate
