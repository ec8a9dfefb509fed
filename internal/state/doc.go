// Package state owns the layout of the state folder: what a host keeps outside every workspace, where no confined
// tool can read or write it.
//
// The folder's mode is 0700, and a file named *.lock holds nothing. Each record has a version, which is 1 unless it
// is given here. A later release opens whatever this one stores, and an older one refuses a version that it does not
// know. HASH is a hex SHA-256, of the texts in brackets with a NUL between them. SUM is the sum of a tree of files.
//
// # Keys, the ledger and the logs
//
//	approvers         the line "# toolgrade approvers 1", then this host's root keys, as in authorized_keys
//	approver_key      the OpenSSH key that init made, if it made one, with approver_key.pub
//	default_key       the path of the key that init was given
//	ledger.jsonl      the ledger, with seen/ for how far each has been read: see package ledger
//	expired/TIME      an empty file for each expiry that this host has seen pass: see [Clock]
//	policy.toml       the operator's policy, if there is one
//	audit.jsonl       the audit log, with its journals in audit.jsonl.started/: see package audit
//	witnesses.jsonl   the same for each run of a witness
//	witness/          the reports of passed witnesses: see package adopt
//
// # What a person has been shown
//
//	workspaces/HASH.json  (root) init's record: see package workspace
//	setup/                setup's records and its trial: see packages setup and wiring
//
// # Code
//
//	code/SUM/        the copy of a tree. One that is missing is made again, and one that nothing refers to is
//	                 pruned. The next adoption sets aside one that was altered, as SUM.altered-TIME
//	code/SUM.json    for code that runs in place: its files, each with path, kind and sum
//	packages/SUM/    an installed package, with any data that it keeps inside itself
//	npm/HASH.json    the package that was installed for a project's command, the sum of its code, whether it came
//	                 from a registry, and in origin the sum of its launcher's own settings. uv/ has the same
//	npm/*.spare.json the same, of what a plan of setup installed before anyone had agreed. Only a later adoption
//	                 looks at it, and so need not install again
//	caches/KEY/      a cache of the shell. The time of caches/KEY.lock is that of its last use
//
// # Servers
//
//	listings/HASH.json    (root, server, kind of client) what an enabled server last listed behind serve: the sum
//	                      of its recipe, and its capabilities, instructions and tools. It may be deleted
//	last-tools/HASH.json  (root, server) the recipe and tools, for when a server may not be started to list them
//	logins/HASH.json      (root, server) an OAuth login: the SHA-256 of the URL in endpoint, resource, scopes,
//	                      token_url, client_id, client_secret, secret_in_body, access_token, refresh_token and
//	                      refresh_at. Its mode is 0600, and it is not encrypted
//
// # A run of a client
//
//	sessions/ID.jsonl  its calls, each a line with version, tool, private, untrusted, sends and time. A line of
//	                   version 2 has a prompt's words, in base64. The mode 0400 means that a line is missing. The
//	                   file is removed once the client has ended, or after 30 days if that can't be told
//	sessions/ID.sum    a summary of that file: a CRC-32, the length that it covers, and the MarshalBinary of a
//	                   gate.History. One that does not fit the file is passed over, and it may be deleted
//	desks/             the sockets at which the hook asks each serve, and the lock under which one is made
//	bash/              what the hook tells the stub of Claude Code's commands: see package hook
//
// ID is MACHINE-PID-START, of the client's process.
package state
