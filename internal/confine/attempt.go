package confine

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
)

// An Attempt is something that a confined process tried, and was refused.
type Attempt struct {
	Op     string `json:"op"`            // such as "write", "remove", "chmod" or "connect"
	Target string `json:"target"`        // an absolute path, or words such as "the network"
	Why    string `json:"why,omitempty"` // the cause and a remedy, where an honest program may make this attempt

	// Hidden is set for a read of a secret, of what Hide names or of the state folder. Any
	// other read is refused only because it was not granted.
	Hidden bool `json:"hidden,omitempty"`

	// Missing is set, under [Profile.WatchLookups], for a read that was not refused, since there is no such file yet.
	Missing bool `json:"-"`

	// StandIn is set, under [Profile.Watch], for a read that got the file without its credentials.
	StandIn bool `json:"-"`

	// These are set only for what the egress proxy refuses, as in its Refusal. Target says the same in words.
	Host      string `json:"-"` // a name or an address, with no port
	EntryHost string `json:"-"` // for a request that is no read: the host, as an entry writes it
	Request   string `json:"-"` // for the same: its method and path, as read_requests writes them
	Secret    string `json:"-"` // for a secret that its host is not given: its key, as secrets writes it
	Place     string `json:"-"` // for the same: where it was, as secrets_in writes it; "" for a header for credentials

	OnlyNoRead bool `json:"-"` // a request that a writer with the same entries may send
	Private    bool `json:"-"` // a request that was refused for its host's address

	// These are set only in a witness.
	NotHTTP bool        `json:"-"`
	Kind    egress.Kind `json:"-"`
	Query   string      `json:"-"`
}

// IsRead reports whether it is a refused read, which is seen only under [Profile.WatchReads].
// Its target is a path with no link in it.
func (a Attempt) IsRead() bool { return a.Op == "read" }

// ExceedsALimit reports whether the process was stopped by one of its [Limits].
func (a Attempt) ExceedsALimit() bool { return a.Op == "exceed" }

// OpensADatabase reports whether it is the attempt that SQLite makes before any read. Refused,
// SQLite opens the file for reading, and fails only a statement that would write.
func (a Attempt) OpensADatabase() bool { return a.Op == "open the database" }

func (a Attempt) String() string { return a.Op + " " + a.Target }

// nameServices hold the sockets that a C library tries for a user's or a host's name, before it reads the files.
var nameServices = []string{
	"/run/nscd/", "/var/run/nscd/", "/run/systemd/userdb/", "/run/systemd/resolve/", "/var/lib/sss/pipes/",
}

// Harmless reports whether honest programs make this attempt, and work on when it is refused.
func (a Attempt) Harmless() bool {
	if strings.HasPrefix(a.Target, "/tmp/hsperfdata_") { // where a JVM offers its counters to jstat
		return true
	}
	switch a.Op {
	case "connect":
		return slices.ContainsFunc(nameServices, func(dir string) bool { return strings.HasPrefix(a.Target, dir) })
	case "write":
		name := filepath.Base(a.Target)
		ownSetting := strings.HasPrefix(a.Target, "/proc/") && (name == "comm" || name == "coredump_filter")
		gitIndex := name == "index.lock" && strings.Contains(a.Target, "/.git/")
		return a.Target == "/dev/tty" || ownSetting || gitIndex
	case "read":
		return a.Target == "/dev/tty"
	case "mkdir":
		return filepath.Base(a.Target) == "__pycache__"
	}
	return false
}

// These bound the memory that a process can make the host spend. Reads are counted apart, so
// that a search through many files crowds out no write, and hidden and missing ones apart from the rest.
const (
	maxAttempts = 256
	maxReads    = 1024
)

// An attemptLog holds the attempts of one process until they are taken.
type attemptLog struct {
	mu          sync.Mutex
	attempts    []Attempt // all but reads
	reads       []Attempt
	hiddenReads int // how many of reads are of hidden files
	missing     []Attempt
}

// add keeps an attempt, unless it is harmless or is there already.
func (l *attemptLog) add(a Attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a.Harmless() || slices.Contains(l.attempts, a):
	case a.Missing:
		if len(l.missing) < maxReads && !slices.Contains(l.missing, a) {
			l.missing = append(l.missing, a)
		}
	case a.IsRead():
		l.addRead(a)
	case len(l.attempts) < maxAttempts:
		l.attempts = append(l.attempts, a)
	case len(l.attempts) == maxAttempts:
		l.attempts = append(l.attempts, Attempt{Op: "write", Target: "more files than are recorded"})
	}
}

func (l *attemptLog) addRead(a Attempt) {
	alike := l.hiddenReads
	if !a.Hidden {
		alike = len(l.reads) - l.hiddenReads
	}
	if alike == maxReads || slices.Contains(l.reads, a) {
		return
	}
	l.reads = append(l.reads, a)
	if a.Hidden {
		l.hiddenReads++
	}
}

// take empties the log. The reads come last.
func (l *attemptLog) take() []Attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	attempts := slices.Concat(l.attempts, l.reads, l.missing)
	l.attempts = nil
	l.reads = nil
	l.missing = nil
	l.hiddenReads = 0
	return attempts
}
