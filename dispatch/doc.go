// Package dispatch runs tool calls: it validates, decides, asks, schedules and records.
//
// Get a [Dispatcher] from toolgrade.Open or, for built-ins alone, from [New], which links no MCP SDK, CEL or
// database driver. Offer the model its [Dispatcher.Tools], and then run the model's calls in one of three ways:
//
//   - [Dispatcher.Batch], if you have a turn's calls together. The results are those of running them one by one.
//   - [Dispatcher.Call], if your runtime calls tools itself, from any number of goroutines.
//   - [Dispatcher.Turn], if you stream the model's answer, so that reads can start early.
//
// For example:
//
//	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: tools})
//	for _, outcome := range d.Session(id).Batch(ctx, calls) {
//		reply(outcome.Text()) // a refusal too is for the model to read
//	}
//
// Trusted read-only calls run side by side. Every other call holds the barrier alone: it overlaps nothing, and
// it waits in the order of arrival, so that reads can't starve it.
//
// A view is a Dispatcher with more bounds, such as [Dispatcher.ReadOnly], [Dispatcher.As] or
// [Dispatcher.Session]. Views only narrow, share one barrier unless they are [Dispatcher.Isolated],
// and need no closing.
//
// # Another framework
//
// An adapter needs nothing internal. It lists the tools with [Dispatcher.AnthropicTools] or [Dispatcher.OpenAITools],
// or with [Dispatcher.Tools] and [FlatSchema] where references would be lost. It runs a turn with Batch, stops at
// [PendingOf], and passes on each [Outcome.Content]. contracttest.RunsAsOneByOne tests it.
//
// # What is not enforced
//
//   - The barrier belongs to one dispatcher. It does not hold another's calls, or code that calls no tool.
//   - A handler is not stopped when its time is up: its context ends, and it holds the barrier until it returns.
//   - A session is named by the host. Whoever can choose a new id gets a new budget.
//   - A filter sees a result's words, and not what a picture shows. The audit log is not filtered.
//
// # The format of a pending question
//
// A [Pending] is one JSON object. What must come back byte for byte, JSON included, is a string if it is UTF-8
// with no NUL, and otherwise {"base64": "…"}. Most keys are left out when they are empty or false.
//
//	version, nonce        1, and a random text
//	question, asked_args  the Question's JSON, and its arguments as they were written
//	session, principals,  the view that asked; each profile is a list of patterns
//	plan, ceiling,
//	read_only, profiles
//	calls                 the whole batch: each call's id, name and args
//	done                  for each call before the one that waits: text, structured, mcp, truncated,
//	                      refused, parts and error
//	ref, tool             the waiting call's ref in the audit log, and its tool's name and digest
//	tried, not_a_read     for the shell: whether the command has been tried as a read, and why it is none
//	step, approved,       if the question is about that try: its tool, whether the command had a yes
//	answered_by           of its own, and whose
//
// A part has kind, mime_type, uri, text, tag and, in base64, data. An error has message, hint, terminal_hint and
// kinds, which are any of "refused", "invalid arguments", "not started", "outcome unknown", "result withheld",
// "unknown tool", "withheld", "lost", "write refused", "cancelled" and "deadline".
//
// Its session holds a key for it, which package sessions specifies.
package dispatch
