// Package hook answers Claude Code's hooks.
//
// For a tool that is behind toolgrade, the hook asks the [Desk] of the serve that will get the
// call, and [Decide] is the whole of that decision. Any other tool it only restricts: by the rules
// that name it, by hide, and with a question before a secret is touched. The one exception is
// the client's Bash, whose command it allows if that has run as a clean read: see [Hook.RunLine].
//
// A client takes a hook that fails for one that has nothing to say. So no fault ends this one: it
// denies what it still knows to be denied, asks where it may have missed something, and never allows.
//
// # The desk's socket
//
// Each serve listens at desks/HASH.sock in the state folder. HASH is the first 24 digits of the SHA-256 of the run's
// id, a NUL, and mcp__ENTRY__ as the client spells it. The hook sends the event as it came, and closes its side. The
// reply is a JSON object with version (1), the policy's name for the tool, and the [Answer]. With no socket the hook
// allows nothing, and with no reply that it can read it asks.
//
// # The client's Bash
//
// The hook tries a command as a governed call of read_shell, in the session's shell and folder and with its aliases
// and functions. It rewrites no command. After a clean run it leaves a note in the state folder and a mark beside the
// stub, through which the client starts every command. While there is either, a command that arrives is treated so:
//
//   - The allowed one gets the try's result.
//   - The same one, later than freshFor or started in another way, runs as a read and fails unless that is clean. So
//     does a session's first, since the client makes its snapshot of the user's shell only then.
//   - One that the hook left to the client, and that is not known to be over, runs as it is.
//   - One that the hook has not seen, as when another hook has rewritten it, runs as a read and fails unless that is
//     clean. Nothing more is tried in that run of the client.
//   - If the note, the state folder or the program is gone, one command fails for each mark.
//
// So an allowed command never runs unconfined. That rests on the note or the marks, on the client starting every
// command through its prefix, and on its starting an allowed one within a minute or before that agent's next call.
// With the note or the program gone, another command can use up a mark. Commands are known only by their text: a
// rewritten one can't be told from one that was left to the client with the same text, nor can two parallel calls
// that have the same text, of which the first to come is held.
//
// The notes are in bash/ in the state folder, named by the client's process id: PID.json has the latest commands,
// PID.line the last line that the stub was given, and PID.awaits is there while an allowed command is still to come.
package hook
