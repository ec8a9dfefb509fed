// Package judge decides what a script or a server's tool is: Declared, Trusted or withheld.
//
// A [Subject] is a tool as it was just found. Its [Record] is all that a digest covers.
// [Judge.Of] compares that with the ledger, and [Judgement.Seal] binds the outcome to the
// tool's code, which is the one place where a claim becomes a fact. Nothing here starts a process.
//
// # The digest
//
// H(label, json) is "sha256:" and the hex SHA-256 of the label, a newline, and the JSON in the canonical form of
// RFC 8785, except that numbers keep their digits. A tool's digest is H("toolgrade tool v1", record):
//
//	{"version": 3,
//	 "contract": {"name": "scan", "description": "Scans.", "claims": {"read_only": true, "risk": "low"},
//	              "input_schema": {"type": "object"}},
//	 "run": {"process": {"command": ["./scan.sh"]}, "input_env_prefix": "TOOLGRADE_INPUT_",
//	         "code": {"tree": "…", "uses": {"0": "scan.sh"}, "rules": 3}},
//	 "confined": true}
//
// The record always has version, contract, run and confined. A member of those is left out if it is empty, but for
// name, claims, process and command, and for an empty list that was written as files, reads or writes.
//
// version is 3. What was signed with 1 keeps that, or 2 if it has hide, writes, limits or egress. In those two, no
// reads means ["/"].
//
// contract has name, server, description, claims, input_schema, output_schema and timeout_ms. Every other member
// of the tool's definition is in extra.
//
// run has what is written for the script or the server:
//
//	process           command, env, network, files, reads, tolerate, cwd, hide, writes, limits, egress and holds
//	input_env_prefix  for a script
//	stateless         for a server
//	url, headers      for a remote server
//
// It also has the [Findings] of an adoption. A Declared tool's digest, which a grant names, leaves these out:
//
//	private_home      true if the reader gets an empty home folder
//	private_logs      the keys of env that name a log, which moves into the reader's scratch folder
//	found_reads       the paths that command, env and cwd named, and where the links in reads led; each begins
//	                  with ./ or ../ from the workspace, with ~/, or with /
//	tolerated         what the witnesses were refused and worked without, as tolerate would have it
//	writers           the writers that were tried, by the server's own names, in outside and in_memory
//	secrets_watched   true in each new record with egress: a secret that no entry names is sent nowhere
//
// run.code has the sums of the code:
//
//	rules       3 for the present rules of pinning, 2 for the second, and absent for the first
//	tree        the sum of the pinned files in the workspace
//	in_place    true if those run where they lie, and not from a copy
//	as_written  true if the code could not be found, so that only what the command names was hashed
//	uses        from the index of each word of the command that names a copied file, to its path in the tree
//	outside     from each word that names code outside the workspace, to its file's sum and kind, or to its tree's
//	            sum and its path there; and from "code that it loads", to one sum of the rest
//	loaded      what only the witness showed to be code; a path begins with ./ for the workspace, with ${prefix}/
//	            for the folder above the program's own, with ~/, or with /
//	package     for a launcher: the name, version, bin and tree that were installed; the sums of its local source
//	            and of the settings in .npmrc; and scripts, true if its install scripts were run
//	installed   the sum of that package's code
//	known       what the table of well-known servers supplied
//
// A tree's sum is the hex SHA-256 of the line "toolgrade tree v1" and then, for each file in the order of paths,
// its path, kind and sum, each followed by a NUL. The kind is file, exec or link. The sum is the hex SHA-256 of the
// bytes or, for a link, the path that it leads to.
//
// No digest covers where the workspace or the home folder is, so a clone has the same one. Nor does it cover the
// witness's cases.
//
// # Digests of several tools
//
// That of a server's review is H("toolgrade server v1", s). The JSON string s has a line for each tool that passed,
// in the order of names: its name as a JSON string, a space, its digest and a newline. That of several reviews, with
// the label "toolgrade reviews v1", and that of a pin, with "toolgrade pin v1", are made in the same way.
//
// The command inspect runs nothing, and so prints H("toolgrade contract v1", contract).
package judge
