// Package workspace reads a workspace's config.toml, and keeps the
// record of what init has accepted.
//
// # The record
//
// It is workspaces/HASH.json in the state folder, where HASH is the SHA-256 of the workspace's path. A digest is
// that of [rawjson.Digest], under the label that is given here.
//
//	version      3. An earlier one is completed when it is first opened: see [Places.MigrateRecord]
//	root         the workspace's path
//	project      the config's
//	servers      by name, the digest "toolgrade server entry v1" of its command, env, url and headers, with
//	             env_file if it has one; or, for a client's entry, [Given.Sum]
//	powers       by name, its other keys that give power
//	env_files    by name, the digest "toolgrade env file v1" of the values that were shown
//	tools        by name, its include and exclude
//	cases        by name, the digest "toolgrade server cases v1" of its cases
//	hide, shell  the config's
//	code         a sum for each of the scripts, one for each of the servers that has code in the workspace, and
//	             source, of all the source, if a server can load any
//	policy       the text of the workspace's
package workspace
