// Package setup goes from a client's config to no prompts for tools that only read. It prints
// nothing and asks nothing: each step is a value for the command to show.
//
// [Try] tries the clients' servers where they can do no harm, and returns a [Plan] with every
// question that there is. It changes nothing in the workspace or in a client's files.
// [Plan.Apply] takes the answers and does the rest. [Undo] takes toolgrade out again.
//
// The client goes on doing its own job. Its entry stays the one source of a server's command and
// variables, and a server goes behind toolgrade only if it gains by that.
//
// # What a plan does
//
// A server gains if it has a fact or a rule names one of its tools, and none of its tools would prompt more
// than before. Only a fact keeps a hint that relaxes a client. So in a client that believes hints, a server is
// left alone if it has a hinted tool that is no fact, or a writer that may keep state in memory. A server that
// keeps data in its own package is left alone too, since a second installation would split that data. One that
// is behind toolgrade stays there once a rule names it, or one of its tools was revoked or has expired.
//
// What can't be tried without harm, such as a package that has to be built or a table whose hosts came with a
// pull, waits for Apply. A yes may lead a tool to ask for more, which is a question of the next plan.
//
// Setup never edits a policy, never signs a tool that is not confined, and never enables one that was revoked,
// has expired or was returned to Declared. A later plan adopts only what is new, has changed or did not pass.
//
// # What it stores
//
// HASH is the SHA-256 of the path of the repository's main checkout. In the state folder:
//
//   - setup/HASH.json has what a person agreed to: see [clients.Record].
//   - setup/HASH.wiring.json and setup/HASH.undo.json are package wiring's.
//   - setup/HASH.trial/ has the config.toml, local.toml and policy.toml that were last tried, so that a plan
//     writes nothing in the workspace. The next plan takes the project's name from there. Undo removes it.
//   - findings.json, in that folder, only saves time, and may be deleted. It has version (1); the last plan's
//     digest, and that of its inputs; the servers' tables as the adoptions left them; the questions; and for
//     each of the providers its reads, and why it is untried, is a failure, or has tools that did not pass.
package setup
