// Package sessions keeps what a dispatcher remembers of each session: its calls, its user's words and its keys.
//
// A host calls only the dispatcher's Session, UserTyped and EndSession. The dispatcher has a [Memory] unless it is
// given another [Store], as by toolgrade.WithSessions. Replicas that share a store, such as that of package
// postgres, share their sessions.
//
//	w, err := toolgrade.Open(ctx, dir, toolgrade.WithSessions(&sessions.Memory{MaxBytes: 16 << 20}))
//	outcomes := w.Session(conversationID).Batch(ctx, calls)
//
// To write a store, implement [Store] and run sessionstest.TestStore on it. It can keep a session's history as the
// bytes of [gate.History.MarshalBinary], and change it with [gate.History.With] and [gate.History.WithWords].
//
// # What is not enforced
//
// Nothing in a store is signed, so whoever writes or restores it can reset a budget, drop a label, or plant an
// answer. The hashes of the user's words have no key. They hide a long random token, but whoever reads the store
// can find prose, names, numbers and weak passwords by trying likely words. Guard it as you would the conversation.
//
// # Ids and keys
//
// Each is the SHA-256 of some texts, every one after its length in 8 bytes, big-endian:
//
//	a session's ID          "session", the project, and the host's id
//	a lasting answer's Key  "answer", the tool's digest, the mode, the principals as Go's %q prints them,
//	                        and the arguments' hash, or "" for any arguments
//	a question's Key        "pending", and the JSON of its dispatch.Pending in the form of RFC 8785
//
// A question that is asked in no session has one to itself, whose ID is from "question", the project and its nonce.
//
// # A user's words
//
// A session's messages are kept newest first, and cut to 96,000 bytes. Each word or mark is 12 bytes: the first 11
// of the SHA-256 of "toolgrade word v1" or "toolgrade mark v1", a NUL and its text; then 0, 1 or 2 for nothing, a
// space or a line break before it. An address is hashed in the form in which typed() compares it. Twelve bytes of 0
// end a message, and twelve of 255 stand for words that were left out.
package sessions
