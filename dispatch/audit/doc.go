// Package audit writes one line of JSON for each call that a dispatcher sees.
//
// A workspace keeps such a log by itself, as audit.jsonl in its state folder: call [Read] to read it. For a
// dispatcher of your own, list the [Log] from [Open], or the observer from [To], among its observers.
// Several processes may share one file.
//
//	trail, err := audit.Open(path, audit.Options{})
//	d, err := dispatch.New(dispatch.Config{Gate: g, Tools: tools, Observers: []dispatch.Observer{trail}})
//	for entry, err := range audit.Read(path) {
//		fmt.Println(entry.Tool, entry.Effect, entry.Outcome, err)
//	}
//
// # What is not enforced
//
// The log is a record for people. It is not signed, no filter sees it, and nothing is decided from it. A line that
// can't be written does not stop its call: the failure is logged, and the line waits in memory, with up to 4 MiB of
// others, until there is room. No file is synced, so they outlast a killed host, but perhaps not a loss of power.
//
// # The files
//
// At 16 MiB the log becomes audit.jsonl.1, and four such files are kept. One that is moved or deleted is begun again.
//
// A call that is not trusted read-only is written to a journal before it starts, as the line that it would get with
// the outcome "unknown". Once its real line is in the log, that is overwritten with spaces. Each process has one
// journal, audit.jsonl.started/NAME.jsonl, and holds a lock on NAME.lock. The calls in a journal whose lock is free
// are yielded by Read. The next process that opens the log moves them there, unless it has a line with the same
// time, tool and args_hash.
//
// # A line
//
//	version, time, project  1; when the call began; the workspace's project
//	id                      the runtime's own id for the call
//	ref, parent             the dispatcher's id for it; and that of the call that made it,
//	                        or of the command that it is a try of
//	session                 the id of its session, if it is in one
//	principal, mode         an agent and its sub-agents are joined by "/"
//	tool, provenance,       the tool, as it then was
//	digest
//	effect, reason, rule    "allow", "deny", or "ask" if it was not approved; rule is file:line
//	always                  true if it asked, and no grant could have answered
//	answered_by             who answered its question, on the host's word
//	outcome                 see below
//	prompt                  with "prompted": the remedy that would stop it, which is "grant", "adopt",
//	                        "setup", "policy", "client_rule" with the client's rules, or "none"
//	refused                 the writes and requests that the sandbox refused, less the tolerated ones
//	commands                for a command of the shell that asked: the patterns of a grant that would
//	                        have answered, such as "git commit *"; they have only programs and subcommands
//	wanted                  for one that was not clean: the lists writes, reads and hosts, with what it was
//	                        first refused; its try has a line of its own, as read_shell, with the same id
//	speculative             true if it started early
//	attempts, duration_ms   how often the handler ran, and how long the call took
//	args_hash               see below
//	args                    only with [Options.Args]
//
// outcome is "ok", "failed", "refused", "invalid", "unknown", or one of these:
//
//	dropped   a speculation whose result was not used
//	pending   a question that waits; its answer is a later line with the same ref
//	client    a call that the hook left to the client
//	prompted  a prompt of Claude Code's; the call, if it follows, has a line of its own where serve makes it
//
// args_hash is "sha256:" and the hex SHA-256 of "toolgrade arguments v1", a newline, and the arguments in the
// canonical form of RFC 8785, except that numbers keep their digits. Arguments that are easy to guess can be
// found from it.
package audit
