// Package ledger keeps decisions about tools as a chain of hashed entries, of which all that add power are signed
// with an approver's SSH key.
//
// A host of an agent gets its [Ledger] from Foundry.Ledger, for its approvers, its log and its backups. To use one
// by itself, call [AddRoot] once on each host, then [Open]. [Ledger.Append] records a decision, and [Ledger.View]
// reads them:
//
//	err := ledger.AddRoot(home, approver.PublicKey())
//	l, err := ledger.Open(ctx, home, nil)
//	revoke := ledger.Entry{Kind: ledger.Revoke, Project: "shop", Tools: []ledger.Item{{Name: "todo_scan"}}}
//	_, err = l.Append(ctx, revoke, nil) // it adds no power, so it needs no key
//
// To keep the entries elsewhere than in a file, use package postgres, or implement [Store] and run
// ledgertest.TestStore on it.
//
// A store holds the bytes and has no authority: each host starts from its own root keys, verifies signatures itself,
// and remembers the newest entry that it has seen. A ledger that was edited, rolled back or forked before that
// entry is [ErrUnavailable], and so is another ledger than the host has used. Every script and server is
// then withheld.
//
// # What is not enforced
//
//   - A host can't know of an entry that it was never shown. That includes one whose state folder was restored
//     along with the ledger.
//   - Whoever can write the store can withhold tools, by damage or by a revocation. They can't enable one.
//   - What a removed approver signed about tools no longer counts, but the approvers whom that key added stay.
//
// # An entry
//
// The file, an export and a database hold the same lines, each of at most 32 MiB. One is, without its line breaks:
//
//	{"hash":"sha256:…",
//	 "entry":{"version":1,"seq":2,"prev":"sha256:…","time":"…","kind":"enable","project":"shop-3f9a",
//	          "tools":[…],"signer":"SHA256:…"},
//	 "signature":"…"}
//
// hash is the SHA-256 of the bytes of entry as they stand, a newline, and the text of signature, if any. seq counts
// from 1, and prev is the hash of the line before. An unknown member or kind makes the line invalid, and a higher
// version asks for an upgrade.
//
//	KIND             SIGNED  HAS, BESIDE project IF IT HAS tools
//	adopt            no      tools with name, digest, confined, the record that the digest covers,
//	                         and witness if it passed
//	enable           yes     optional expires; tools with name, digest, witness, confined and risk,
//	                         and the mode "keep" if the enablement before it stands too
//	pin              yes     tools with name, the digest of the definition, and that in record
//	revoke           no      tools with name
//	ungrant          no      tools with name; with a digest too, it ends only the grants for that
//	declare          yes     tools with name
//	grant            yes     optional expires; tools with name, digest and mode, and record if it is scoped
//	add-approver     yes     key, as in authorized_keys, and an optional comment
//	remove-approver  yes     the same
//
// A grant with a scope has the mode "scoped", and a record with its real mode and any of when, principal, commands
// and args_hash, which is as in package audit. No call is in the mode "scoped", so a reader that knows no scopes
// grants nothing by it. A record with any other member grants nothing.
//
// signature is the base64 SSHSIG of the bytes of entry, with SHA-512 and the namespace "toolgrade-ledger": the form
// that `ssh-keygen -Y sign` makes, less its armour. signer is the key's fingerprint. Keys are Ed25519, ECDSA, their
// hardware forms, or RSA of at least 2,048 bits.
//
// A line that breaks the chain makes the whole ledger unavailable. A well-chained entry whose signature is bad, or
// whose signer was not then an approver on this host, counts for nothing, and [Ledger.Verify] reports it.
//
// # A host's files
//
// These are in the state folder.
//
//	ledger.jsonl          the entries, unless another store is given; a torn last line is dropped
//	approvers             the line "# toolgrade approvers 1", then the root keys, as in authorized_keys
//	seen/store-HASH       a mark of the first entry of the store whose name has that SHA-256
//	seen/store-HASH.name  that store's name
//	seen/chain-HASH       a mark of the newest entry seen of the chain whose first entry has that hash
//
// A store inside the state folder is hashed by its path from there. A mark is one line: "toolgrade-seen 1", an
// entry's seq in 19 digits, and its hash. A store with no mark is refused unless it begins with the first entry of
// one that has, or no other has been used. To leave a ledger and its revocations for good, delete seen/.
package ledger
