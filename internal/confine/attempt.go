package confine

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// An Attempt is something that a confined process tried, and was refused.
type Attempt struct {
	Op     string `json:"op"`            // such as "write", "remove", "chmod" or "connect"
	Target string `json:"target"`        // an absolute path, or words such as "the network"
	Why    string `json:"why,omitempty"` // the cause and a remedy, where an honest program may make this attempt

	// These are set only for what the egress proxy refuses, as in its Refusal. Target says the same in words.
	Host      string `json:"-"` // a name or an address, with no port
	EntryHost string `json:"-"` // for a request that is no read: the host, as an entry writes it
	Request   string `json:"-"` // for the same: its method and path, as read_requests writes them
}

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
	case "mkdir":
		return filepath.Base(a.Target) == "__pycache__"
	}
	return false
}

// maxAttempts bounds the memory that a process can make the host spend.
const maxAttempts = 256

// An attemptLog holds the attempts of one process until they are taken.
type attemptLog struct {
	mu       sync.Mutex
	attempts []Attempt
}

// add keeps an attempt, unless it is harmless or is there already.
func (l *attemptLog) add(a Attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a.Harmless() || slices.Contains(l.attempts, a):
	case len(l.attempts) < maxAttempts:
		l.attempts = append(l.attempts, a)
	case len(l.attempts) == maxAttempts:
		l.attempts = append(l.attempts, Attempt{Op: "write", Target: "more files than are recorded"})
	}
}

func (l *attemptLog) take() []Attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	attempts := l.attempts
	l.attempts = nil
	return attempts
}
