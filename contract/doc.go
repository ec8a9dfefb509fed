// Package contract describes a tool: what it takes, what it claims, and whether those claims are facts.
//
// Call [Func] to make a built-in, a Trusted [Tool] whose code is compiled into the host:
//
//	clock := contract.Must(contract.Func("clock",
//		contract.Spec{Description: "Tell the time.", Claims: contract.Claims{ReadOnly: contract.Yes}},
//		func(context.Context, struct{}) (string, error) { return "noon", nil }))
//
// [New] makes a Declared [ToolContract] from data, and [Bind] gives it code. The only other road to Trusted is
// that of package foundry. To act on a claim, ask [ToolContract.TrustedReadOnly] or [ToolContract.TrustedIdempotent].
//
// # What is not enforced
//
// Nothing confines a built-in, so its claims are its author's word: test one with contracttest.LeavesUnchanged.
// Its digest covers its [Spec], not its code. The types guard against data and mistakes, not against hostile Go
// code that is linked into the host.
package contract
