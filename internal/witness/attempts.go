package witness

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func (r *run) catch(when string, writes []string) {
	if r.Verdict == Caught {
		return
	}
	if len(writes) > 5 {
		writes = append(slices.Clone(writes[:5]), "and more")
	}
	claim := "it claims read-only"
	switch {
	case r.ByName:
		claim = "it sounds like a read"
	case r.Contract.Claims().ReadOnly != contract.Yes:
		claim = "it says what it writes"
	}
	r.Verdict = Caught
	r.Reason = fmt.Sprintf("%s, but %s it tried to %s", claim, when, strings.Join(writes, ", "))
}

// judge returns the attempts that a person could allow with an egress entry and, in words, those that
// catch the tool. It notes the others.
func (r *run) judge(attempts []confine.Attempt) (wants []confine.Attempt, writes []string) {
	// A sealed writer is refused what it will be allowed, so that says nothing against it.
	excused := r.Subject.Sealed && r.Contract.Claims().ReadOnly != contract.Yes
	unread, attempts := Reads(attempts, r.Vars, r.State)
	r.noteUnread(unread)
	wants, attempts = Wants(r.dropMadeUpHosts(attempts), r.Process.Tolerate, r.Vars)
	for _, a := range attempts {
		words := r.inWords(a)
		r.excuseOwnLog(a)
		switch {
		case a.ExceedsALimit(): // a limit that is too low is no write
			if r.Verdict == "" {
				r.Verdict = Failed
				r.Reason = "it was stopped as it went to " + words + "; " + a.Why
			}
		case !excused && !Tolerates(r.Process.Tolerate, r.Vars, a) && !r.isOwnLog(a):
			writes = append(writes, words)
			r.advise(a)
			r.sentAWrite = r.sentAWrite || a.Op == egress.OpSend
			r.Cause = cmp.Or(r.Cause, r.clean(a.Why))
			r.NotHTTP = cmp.Or(r.NotHTTP, r.clean(NotHTTP([]confine.Attempt{a})))
		default:
			r.noteTolerated(a)
		}
	}
	return wants, writes
}

func (r *run) inWords(a confine.Attempt) string {
	return r.clean(a.Op + " " + disk.Short(r.Vars.Workspace, a.Target))
}

func (r *run) noteTolerated(a confine.Attempt) {
	if words := r.inWords(a); !slices.Contains(r.Tolerated, words) && len(r.Tolerated) < 50 {
		r.Tolerated = append(r.Tolerated, words)
	}
}

// isOwnLog reports whether a confined read's attempt is on a log or a lock of its own. That is refused
// like any write, and the tool must still show that it works.
func (r *run) isOwnLog(a confine.Attempt) bool {
	isConfinedRead := r.Copy == nil && r.Contract.Claims().ReadOnly == contract.Yes
	return isConfinedRead && ownLogPattern(a, r.Vars, r.State) != ""
}

// excuseOwnLog notes the pattern for such an attempt, unless the key tolerate has one.
func (r *run) excuseOwnLog(a confine.Attempt) {
	if !r.isOwnLog(a) || Tolerates(r.Process.Tolerate, r.Vars, a) {
		return
	}
	pattern := r.Vars.Redact(ownLogPattern(a, r.Vars, r.State))
	if !slices.Contains(r.Tolerates, pattern) {
		r.Tolerates = append(r.Tolerates, pattern)
	}
}

// Tolerates reports whether a pattern names the attempt's target, or a folder that holds it.
// SQLite's way of opening a database needs no pattern: see [WroteDatabase].
func Tolerates(patterns []string, vars *launch.Vars, a confine.Attempt) bool {
	return a.OpensADatabase() || slices.ContainsFunc(patterns, func(pattern string) bool {
		if pattern == a.Target || toleratesHost(pattern, a) {
			return true
		}
		path, err := vars.Name(pattern)
		if err != nil {
			return false
		}
		path = disk.Resolve(path)
		return text.Match(path, a.Target) || text.Match(filepath.Join(path, "*"), a.Target)
	})
}

// DatabaseWrite is, in words, the attempt that [WroteDatabase] finds.
const DatabaseWrite = "write a SQLite database"

// WroteDatabase reports whether a confined call has SQLite's word that a write was refused. The
// sandbox does not see that one, since SQLite has the file open for reading by then.
func WroteDatabase(result contract.Result, err error) bool {
	const refusal = "attempt to write a readonly database"
	if err != nil && strings.Contains(err.Error(), refusal) {
		return true
	}
	// A long result that has the words is more likely to be data that quotes them.
	return len(result.Text) < 300 && strings.Contains(result.Text, refusal)
}
