// Package wiring makes every write to a client's files, and takes each back.
//
// Call [Open], then [Wiring.Changes] to see what a [Want] would do, and [Wiring.Apply] to do it.
// [Wiring.Undo] takes everything out, and [Check] says what is amiss.
//
// Each edit can be inverted from the file alone, so no value of a client's is stored. The record
// only says which parts a repository wants, and which empty things were there before them.
//
// # The record
//
// It is setup/HASH.wiring.json in the state folder, where HASH is the SHA-256 of the main checkout's path.
//
//	version        1
//	folder, inode  the main checkout, which is known by its inode after a rename
//	parts          each with its kind (front, added, parked, hook or prefix), client and path; one that is an
//	               entry also has the keys of its table of servers, and its name
//	found          for each file, the objects, arrays, file or folder that were there and empty
//
// Without it, Undo still finds the parts, and also removes whatever they leave empty.
//
// A file's next text is staged as .toolgrade-staged-*. While it is written over a file that can't be replaced,
// such as one that is mounted by itself, it is kept as .toolgrade-rescue-*. The next run removes what a kill has
// left, and finishes such a write. Only Claude Code has a lock to take, on ~/.claude.json. Another client's write
// is lost if it falls between the last look and the rename.
//
// # The earlier release's record
//
// setup/HASH.undo.json is there only where that release wired a client. It has version (1) and, in
// content.wiring, for each of the client's files: whether it existed, made_dir, its bytes before, its SHA-256
// after, its original entries with their secrets, and the hook that was added. Each entry goes as it is restored,
// and the file with the last.
package wiring
