package confine

import (
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
)

// A Profile is a reach, resolved: all that one confined process and its descendants may
// do. Paths are absolute and clean. The zero Profile reads everything, writes nothing
// and has no network.
type Profile struct {
	Network Network
	Reads   []string // all that it may read, beside Code and the system's files; nil for everything
	Code    []string // its own program, which is readable even inside State or Hide
	Copies  []Copy   // what in Code was copied from elsewhere
	State   string   // the state folder, whose files it can neither read nor write, but for Code and Cache
	Scratch string   // a private folder that it may write; no link is in its path
	Cache   string   // another, which lasts and may lie in State; it exists, and no link is in its path

	// Hide names further files and folders that it may not read, whether or not they exist
	// yet. Where one is a link, what it leads to is hidden. So is a file that a link directly
	// inside one leads to.
	Hide    []string
	Secrets Secrets
	// Lift names what is readable although it is, or is inside, one of those. It is
	// compared with them by name, so leave the links in both as they are. It gives power:
	// set it only in a witness, or from what was signed.
	Lift []string
	// Unread, if it is set, returns what the user's own rules in a client name at this moment. That is
	// hidden wherever the process may read, and Lift does not reach it. It is asked at each start, and
	// by [Supervisor.Stale]. [Profile.Hides] and [Profile.Exposed] leave it out, so that nothing
	// that is reviewed or signed depends on the client.
	Unread func() []unread.Pattern

	// Writes names all that it may change, beside Scratch. It can read all of that too,
	// hidden or not. A folder that is missing is made. See [Profile.CheckWrites].
	Writes []string
	Limits Limits

	// WatchReads records each refused read as an [Attempt], at a cost to every open. It is a
	// record and no guarantee: a tool can keep a read off it, and with no supervisor there is none.
	WatchReads bool
	// WatchLookups, with WatchReads, adds each look for a missing file outside Reads, at a cost to every stat.
	WatchLookups bool
	// Watch, if it is set, is for a shell. It implies WatchReads, and gets each attempt as it is made, harmless
	// or not, in place of [Supervisor.Take]. by is the command line of the process, if that is known: it is the
	// process's own word. Watch is called from several goroutines, while the process waits.
	Watch func(a Attempt, by []string)

	Egress   egress.Config // what NetworkEgress allows
	EnvFiles EnvFiles
}

// EnvFiles says which env files a process may load until [Supervisor.Started]. For each that it
// can't read, the supervisor gives it a copy with no secret. The file itself is never granted.
type EnvFiles struct {
	Folders  []string // where they are looked for; no link is in these paths
	Own      []string // those of Folders that count as if Reads had them. Outside both, a copy is empty
	Closed   []string // what a person has hidden by name, whose copy is empty
	Declared []string // the variables that are secrets, whatever they look like
}

// A Copy is a file or a folder in a profile's Code. What is hidden in the original is hidden in it too.
type Copy struct {
	Path string
	Of   string // the original, with no link in its path
}

// Limits bound what a process and its descendants may use together. Zero is no bound.
// [Machine.Limits] says how they are held.
type Limits struct {
	MemoryMB  int
	Processes int // threads count too
	ScratchMB int
}

// Network says what a confined process may contact.
type Network int

// The modes of the network.
const (
	NetworkNone   Network = iota // nothing
	NetworkOpen                  // any address, by TCP and UDP
	NetworkEgress                // only HTTP, through a proxy that holds it to the profile's Egress; it needs a Scratch
)
