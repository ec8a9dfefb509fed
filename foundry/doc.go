// Package foundry is where a claim becomes a fact. It works on a workspace's scripts and MCP servers. A tool is
// Trusted only while it has all three of a passed witness, an approver's signature and a matching digest.
//
// Get a [Foundry] from the Workspace that toolgrade.Open returns, and call [Foundry.Adopt] first:
//
//	review, err := w.Foundry().Adopt(ctx, "todo_scan", foundry.AdoptOptions{})
//	// A person reads the review here.
//	err = w.Foundry().Enable(ctx, "todo_scan", approver, foundry.Terms{Digest: review.Digest})
//
// [Foundry.Review] shows again what would be signed, [Foundry.Revoke] withdraws it, and [Foundry.Grant] signs a
// standing answer to a policy's "ask". [Foundry.Survey] says where each tool stands. A tool checks its own standing
// at every call.
//
// # What is not enforced
//
//   - That a person has seen a review. Whoever can use an approver's key can sign.
//   - That a tool always acts as it did before its witness, which only samples. The kernel holds a confined tool
//     to its claim at every call. Nothing holds one that is adopted unconfined.
//   - Code that is not pinned: shared libraries, the system's programs, and a helper whose name is known only
//     as the tool runs. An edit of it withholds nothing.
//   - A new name. Withholding follows the name, so a renamed tool is a new Declared one.
package foundry
