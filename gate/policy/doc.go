// Package policy reads a policy.toml into a gate, and explains, tests, lints and compares it.
//
// Call [Parse] for one file, read once, or [Watch] for a workspace's file with the operator's, and give the [Policy]
// to a dispatcher as its gate. A workspace from toolgrade.Open has done that already. docs/policy.md teaches the
// keys, and [JSONSchema] has them all.
//
//	p, err := policy.Parse(".", "policy.toml", []byte(`
//	[[rule]]
//	effect = "allow"
//	tools = ["github__get_*"]
//	when = 'args.owner == "acme"'`))
//	decision := p.Decide(gate.Request{Tool: gate.Tool{Name: "github__get_issue"}, Args: []byte(`{"owner":"acme"}`)})
//
// # The order of precedence
//
// The order of rules never matters:
//
//	ceiling, fence or deny rule > requires_approval or ask rule > allow rule > default
//
// A trusted read-only tool that nothing denies or asks about runs under default = "ask" too. In plan mode any other
// tool asks, unless an allow rule names plan in its modes. Under default = "deny", only a matching allow or ask rule
// opens a call, and requires_approval never turns a denial into a question.
//
// What is in doubt is read against the call: an ask or deny rule matches, and an allow rule does not.
//
// # Commands
//
// A rule's commands are patterns for the argument command, which is read as a line for bash. A pattern is the words
// of one simple command, and a last * stands for any further words, or none.
//
// An allow rule matches if every simple command in the line matches one of that rule's patterns word for word, and
// the line sets no variable, redirects into no file and evaluates no text. An ask or deny rule matches if any command
// may: in any folder, with its options in any order, behind a wrapper such as env or sh -c, or in a variable.
// The comments of internal/format/cmdline have each form, at Line.Outside and Line.Find.
//
// # Conditions
//
// A rule's when is CEL, and is type-checked at load. It is tried only for a call that the rule's other keys may match.
// A condition that fails denies, whatever its rule's effect. A missing argument is such a failure, so write
// has(args.x) && … for an optional one. A condition has at most 10,000 characters, and fails after about a million
// steps. It sees args, tool, session, principal, mode and now, and has these functions.
//
// within(path, dir) says whether the path is the folder or lies under it, once links are followed. Either side may
// be a list: it is then true if every path is in one of the folders, and false if none is. A relative dir starts at
// the workspace, and one may start with ${workspace} or ~/. A relative path starts where the tool would start it: see
// [gate.Tool]. The answer is in doubt for a list that is mixed or empty, where the tool's starts disagree, where ~ as
// the home folder and as a name do, for a path that begins with ~NAME/ or $NAME/, and where a server's path would be
// in dir from a folder above it. It fails for a URL, and for a path such as link/../a that tools read differently.
//
// host(url) is the host in lower case, with no port. It fails for a URL that parsers read differently: one with no
// scheme, an @ before the host, a host that is not ASCII, or an address such as 0x7f.1.
//
// typed(x) says whether the user's own messages have x as whole words: see [gate.Words.Has]. A number may have been
// typed with commas or with zeros, as 1,200.50 for 1200.5. A list is typed if each element is, null never is, and a
// boolean or an object fails. The answer is in doubt for an empty list, since to a tool that may mean everything,
// in an unknown session, and for a value that is not found once words have been left out.
//
// session.calls(pattern) counts the earlier calls of the tools that match, and session.calls(pattern, "1h") those of
// the last hour: see [gate.Use.After]. In an unknown session a count is in doubt, and each label is true.
//
// # What is not enforced
//
// A policy decides whether a call starts, from its text. It does not hold the tool to anything.
//
//   - An allow rule's commands hold which programs bash starts, and not what those do: "go test *" runs the project's
//     code, and "git diff *" writes a file with --output.
//   - An ask or deny rule's commands stop honest spellings, and are no wall. They can't see into a script, python -c,
//     an alias or a copy of a program, and do not know that -f means --force.
//   - within is true of one moment. A link can change before the tool runs, and a script can change folder.
//   - host does not know where a name resolves to, or where a server redirects.
//   - typed says that a target is in the user's messages. What is sent to it may still be a stranger's.
//   - A budget is for one session. An agent that can start another starts afresh.
//   - Whoever can write the workspace's file can loosen it for the next process. Only the operator's binds them.
package policy
