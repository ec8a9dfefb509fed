// Package witness runs a tool's cases and probes, and judges what it saw. It only
// samples; the guarantee is confinement.
//
// # What passes
//
// A tool passes if one call succeeds with output that is neither empty nor an echo of its input, each of its cases
// has its expected text and fits the output schema, a read-only tool attempted no write, and an idempotent tool's
// second run changed nothing more. An answer is no success if its service refused each of the call's requests.
//
// A confined read with no open network needs no success, since the kernel is what makes it safe. It is enough that
// it plainly reached its data: the service answered 400, 404, 410 or 422, or 200 to a GraphQL query, or 200 with a
// failure that says "not found".
//
// A refused read fails no witness by itself, since honest programs look in many places. Nor does a refused log or
// lock of the tool's own. SQLite opens a database for writing before any read, so that is tolerated too. A write
// then shows only as SQLite's own error: one that a tool hides is refused, but not seen.
//
// # Probes
//
// Only such a read is probed, with inputs that are made from its schema: each enum value, both booleans, and each
// optional string. A probe may fail, but may not attempt a write. A required parameter gets its default or an
// example; a real file or folder, of the workspace or of a folder that the command names; a value that is made up
// to fit its format, pattern, bounds and name; or one that another tool of its server has returned. A tool that
// refuses those gets the examples in its descriptions. All the probes of a tool send at most [ProbeRequests].
//
// A made-up address names probe.test. No one is asked about a made-up host, and a tool that contacts whichever
// host its input names needs a case. A URL that another tool has returned is tried for each parameter of the same
// name, so that a person is asked about its host.
//
// # Hosts and requests
//
// Nothing is sent to a host that a tool's egress lacks. The report has the entry that would allow it, with just the
// secrets that the tool was seen to send there. If a confined read works without the host, as it does without
// telemetry, it passes, and the host stays refused. Many tools answer with a success when they fail, so a host
// counts as needed if:
//
//   - it was sent a secret, or a GET with one of the call's values, or one of those values names it;
//   - no call that asked for it gave data. An answer that begins like an error, says that nothing was found, or is
//     an empty list is none. That is excused if the host is named like one for telemetry or updates, and no
//     failure blames the network.
//
// A tool that falls back on older data in silence can pass for one that works without its host.
//
// A private address, and a POST that a read fails without, rest on a person's word, so each is a question of its own.
// The request has a * where its path had an argument. A GraphQL query needs no word, since the proxy checks each.
// A mutation, any other method, and a POST to a listed host that the tool works without catch the tool.
package witness
