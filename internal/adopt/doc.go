// Package adopt pins a script's or a server's code, witnesses its tools, and records what it saw.
// It grants nothing, so nothing here needs a signature.
//
// [Run] makes one attempt. Where that fails for a reason that has a remedy, it makes
// another, and keeps the better. Each attempt is a value, which no later one changes.
//
// # Where a witness runs
//
// A read-only tool is witnessed confined, on the real workspace. Any other, and one that is adopted unconfined, runs
// in a copy of the workspace and is not probed. Unless it has writes, the copy guards against accidents only. A
// tool that is enabled unconfined is revoked if a later adoption catches it writing.
//
// A witness is no way round the policy. That of a tool which policy would deny has no network, and writes only in
// its copy, unless it is adopted unconfined. A tool that a deny rule names gets no unconfined witness.
//
// # A server with no hints
//
// If a server marks no tool as read-only, those whose names say that they read are tried: see [LikelyReads]. The
// ones that pass are added to read_only in its entry. That claim is the approver's, and becomes a fact as any other.
//
// # The trial of the writers
//
// A server's reads go to a second process, which shares files and services with the first, and no memory. So each
// tool that does not claim to read is called with made-up values, in a process that can change and send nothing.
// A writer keeps its state outside only if it failed for want of a write or a connection. The result is signed,
// and a call of any other writer suspends the reads. Those others are:
//
//   - one that worked all the same, as one does that saves later;
//   - one that attempted only a log, a lock or what the reads attempt too, or that refused the made-up values;
//   - one whose name says that it chooses what later calls are about, such as select_project or login;
//   - one that was not tried, such as a new tool, or one that a deny rule names.
//
// The trial also shows where the server keeps files. No read passes until its reader may read that place. A writer
// that refused the made-up values may write wherever the reads look, so the same then holds for what those look
// for in the home folder: see [witness.SoughtData].
//
// The trial misses a writer that keeps one part of its state outside and another only in memory, and state that a
// tool keeps while it claims to read.
//
// # What it stores
//
// The report of a passed witness is witness/HASH.json in the state folder, with version (1), the tool's digest and
// the [witness.Report]. HASH is that of the file, under the label "toolgrade witness v1", and the ledger has it.
// Each run of a witness also has a line in witnesses.jsonl, in the form of the audit log. Its outcome is the
// verdict or "unknown", and attempts counts its calls.
package adopt
