package server

import (
	"fmt"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/run"
)

// A read never answers from a process that has missed a write. A restart brings the reader up to
// date with files and services, but not with the ordinary process's memory. So once that process has
// taken a write that it may keep there, reads are suspended: they are its Declared calls, until it ends.

// A writeLog has the writers that one process was sent, by the server's own names.
type writeLog struct {
	mu    sync.Mutex
	names []string
}

// add reports whether the name is new.
func (w *writeLog) add(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.names, name) {
		return false
	}
	w.names = append(w.names, name)
	return true
}

// first returns the first name that counts, or "".
func (w *writeLog) first(counts func(string) bool) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.names, counts); i >= 0 {
		return w.names[i]
	}
	return ""
}

// noteWrite comes before a call is sent, since one that fails or is cut short may have had its effect.
// A tool's claim to read is believed here, where a false one costs only a stale answer.
func (s *Server) noteWrite(r *life, c contract.ToolContract) {
	if c.Claims().ReadOnly == contract.Yes || s.Entry.URL != "" {
		return
	}
	isNew := r.writes.add(c.LocalName())
	if relay := s.prompt.relay; isNew && relay != nil { // the proxy tells its clients if a hint has gone
		relay.Notify(s.Entry.Name, &wire.Message{Method: "notifications/tools/list_changed"})
	}
}

// missedWrite returns a writer whose effect only the running ordinary process may have, or "".
func (s *Server) missedWrite(a approvals) string {
	_, r := s.ordinary.running()
	if r == nil {
		return ""
	}
	recipe := r.Recipe
	switch {
	case r.wasEnabled || a.countsAnyhow(r.Sum):
	case r.Writers != nil: // it runs an edit, and those were seen of the code before it
		recipe.Writers = nil
	case len(a.bases) > 0: // the server was adopted after this process began
		recipe = a.bases[0].Recipe
	}
	return r.writes.first(recipe.MayKeepInMemory)
}

// mustLiveOn reports whether a call goes to a running process though the server's code has changed, since a
// restart would lose a write. A process that the client had started would go on with its code too. That lends
// nothing: the process has the user's rights already, and the call was decided as a Declared one.
func (s *Server) mustLiveOn(r *life, j *judge.Judgement) bool {
	if r.Power != run.Unconfined || j.Trusted() {
		return false
	}
	view, err := s.host.Ledger.View()
	return err == nil && s.missedWrite(s.approvals(view)) != ""
}

// refuseSuspended is the answer to a suspended read behind the fence.
func refuseSuspended(j *judge.Judgement) error {
	err := fmt.Errorf("%s is refused: it is not trusted read-only for now, since %s", j.Contract.Name(), j.Suspended)
	return hint.Wrap(hint.Mark(err, contract.ErrWithheld), "call it again, outside the read-only fence")
}
