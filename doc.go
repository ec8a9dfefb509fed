// Package toolgrade governs an AI agent's tools. A tool's word about itself is a claim. Only a tool that is
// witnessed, signed and unchanged, or one that is compiled into the host, is trusted to run beside others
// or to pass a read-only fence.
//
// Call [Open] on a workspace in which `toolgrade init`, or [Init], has been run. The [Workspace] is a
// [dispatch.Dispatcher]: offer the model its tools, and hand it each turn's calls.
//
//	w, err := toolgrade.Open(ctx, ".", toolgrade.WithTools(clock), toolgrade.WithShell())
//	if err != nil {
//		return err
//	}
//	defer w.Close()
//	tools := w.AnthropicTools(ctx)  // or OpenAITools
//	outcomes := w.Batch(ctx, calls) // show the model each one's Text
//	verifier := w.ReadOnly()        // a view with only trusted read-only tools
//
// A service, which has no home folder and no one to run init, opens its workspaces [AsService]. A host with
// only built-ins needs no workspace: see [dispatch.New].
//
// Package dispatch has calls, views, sessions, questions and filters; package contract makes built-ins; and
// package foundry turns the claims of scripts and servers into facts.
//
// # What is not enforced
//
//   - A built-in is not confined, and its digest covers its contract, not its code.
//   - A script with neither read_only nor writes, and the ordinary process of a server with no writes, run with
//     the host's rights. Only the policy holds them.
//   - A confined tool may print whatever it can read, and its output may be false or mislead a model.
//   - The sandbox needs Linux 5.19 or later. Without it there is no shell, and a tool can only be adopted unconfined.
//   - Barriers are not shared, so writes in two workspaces or two processes can overlap.
//
// docs/security.md has the whole list.
package toolgrade
