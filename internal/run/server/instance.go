package server

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
)

// An instance is a server with one power. It has one process at a time, started on demand.
type instance struct {
	server *Server
	power  run.Power
	client *client.Client
	last   atomic.Pointer[life]

	mu         sync.Mutex
	judgedFrom listing
	judgements map[string]*judge.Judgement // by the name that was asked for
}

// A life is one process of an instance, with what the guard started it from. A remote
// server has one life, with no process.
type life struct {
	run.Placement
	shown      bool // a person had seen its code when it started
	wasEnabled bool // its recipe was, when it started
	checked    bool // the guard found its code unaltered
	loaded     sync.Once
	edited     atomic.Bool
	process    *proc.Process
	scratch    string
	refusals   *refusalLog
	hidden     []string // what the workspace hid when it started
	drain      drain
	pulse      pulse
	writes     writeLog
}

// isEdited reports whether code that runs in place has been touched since it was hashed. The
// first time, which is once the server has answered and so has loaded its code, it looks at
// every file. After that it looks at the server's own, which it may yet load.
func (r *life) isEdited() bool {
	if !r.checked || !r.Code.InPlace {
		return false
	}
	r.loaded.Do(func() { r.edited.Store(r.Code.Edited() != "") })
	if !r.edited.Load() && r.Code.OwnEdited() {
		r.edited.Store(true)
	}
	return r.edited.Load()
}

// pinned reports whether the process runs the very bytes that were hashed.
func (r *life) pinned() bool { return r.checked && !r.isEdited() }

// A listing is the tools of one life.
type listing struct {
	instance *instance
	life     *life
	session  *client.Session
	*client.Listing
}

// maxStarts bounds how often one request follows a server that keeps ending before it is asked.
const maxStarts = 4

// list returns the instance's tools, and starts it if the guard allows that for n.
func (in *instance) list(ctx context.Context, n need) (listing, error) {
	var err error
	for range maxStarts {
		l := listing{instance: in}
		l.session, err = in.client.Session(ctx, in.launcher(n))
		if err != nil {
			break
		}
		l.Listing, err = l.session.Tools(ctx)
		l.life = in.lifeOf(l.session)
		if err == nil && l.life != nil {
			return l, nil
		}
		if err == nil {
			err = client.ErrNotSent
		}
		if in.client.Running() == l.session || ctx.Err() != nil {
			break
		}
	}
	return listing{}, err
}

// ready is list, where that would not have to wait.
func (in *instance) ready() (l listing, ok bool) {
	session, r := in.running()
	if r == nil {
		return l, false
	}
	l = listing{in, r, session, session.Listed()}
	return l, l.Listing != nil
}

// running returns the live session and its life, or a nil life.
func (in *instance) running() (*client.Session, *life) {
	session := in.client.Running()
	if session == nil {
		return nil, nil
	}
	return session, in.lifeOf(session)
}

// lifeOf returns nil for a session that has ended, and that another has followed.
func (in *instance) lifeOf(session *client.Session) *life {
	if r := in.last.Load(); r.process == session.Process() {
		return r
	}
	return nil
}

// judgement returns the judgement of a listed tool, by name or alias, or nil if there is none such.
func (l listing) judgement(ctx context.Context, view *ledger.View, name string) *judge.Judgement {
	return l.judgementFor(ctx, view, name, false)
}

// judgementFor is judgement. With needsStart, a call would not go to this life but to one that has
// yet to start, so the code that runs here counts for nothing.
func (l listing) judgementFor(ctx context.Context, view *ledger.View, name string, needsStart bool) *judge.Judgement {
	s, kept := l.instance.server, l.kept(name)
	if kept.Holds(view) && kept.MissedWrite == s.missedWrite(s.approvals(view)) {
		// One about code that does not run, or that withholds for the code, follows the files.
		aboutThisLife := kept.Status != standing.Changed && kept.Build.Sum == l.life.Sum && !l.life.isEdited()
		needsNoLook := aboutThisLife && !needsStart
		if needsNoLook || kept.Build.Fresh() {
			return kept
		}
	}
	listed, ok := l.Find(name)
	if !ok {
		i := slices.IndexFunc(l.Tools, func(c contract.ToolContract) bool { return c.Alias() == name })
		if i < 0 {
			return nil
		}
		listed = l.Tools[i]
	}
	if !s.Entry.Offers(listed.LocalName()) {
		return nil
	}
	// A tool that the ledger knows is judged by the code that its next start would run,
	// unless approved code is running already.
	b, a := l.life.Build, s.approvals(view)
	h, now := s.host.History(view, listed.Name())
	known := h.Enabled() || h.Pending(now) != nil
	approvedRuns := !needsStart && l.life.pinned() && a.countsAnyhow(b.Sum)
	if approvedRuns && known { // the code may be approved only for a sibling, which has not been signed again
		approvedRuns = s.host.Bases(view, listed.Name()).Has(b.Sum)
	}
	// A writer that has lost its signature is restarted, without what its adoption had added to its recipe.
	restarts := l.life.Power == run.Writer && l.life.Signed
	if (known || restarts) && !approvedRuns {
		b = s.build(ctx, a)
	} else if !approvedRuns && len(a.bases) > 0 && !a.bases.Has(b.Sum) {
		// The server was adopted after this process began. Its writes must go where the reader will look.
		if adopted := s.build(ctx, a); a.bases.Has(adopted.Sum) {
			b = adopted
		}
	}
	j := s.bind(view, s.Subject(s.Entry.Declare(listed), b), listed)
	l.keep(name, j)
	return j
}

func (l listing) kept(name string) *judge.Judgement {
	in := l.instance
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.judgedFrom != l {
		return nil
	}
	return in.judgements[name]
}

func (l listing) keep(name string, j *judge.Judgement) {
	in := l.instance
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.judgedFrom != l {
		in.judgedFrom = l
		in.judgements = map[string]*judge.Judgement{}
	}
	in.judgements[name] = j
}

// bind judges a subject, and seals it with a handler that calls the definition as it was listed.
func (s *Server) bind(view *ledger.View, subject judge.Subject, listed contract.ToolContract) *judge.Judgement {
	subject.MissedWrite = s.missedWrite(s.approvals(view))
	j := s.judgement(view, subject, listed)
	return j.Seal(func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		return s.call(ctx, j, listed, args)
	}, func() (*judge.Judgement, error) {
		if err := s.Admitted(); err != nil {
			return nil, err
		}
		view, err := s.host.Ledger.View()
		if err != nil {
			return j, err
		}
		now := subject
		if j.Suspended == "" { // a call that was decided as Declared stays good as one
			now.MissedWrite = s.missedWrite(s.approvals(view))
		}
		if j.Holds(view) && now.MissedWrite == subject.MissedWrite {
			return j, nil
		}
		return s.judgement(view, now, listed), nil
	})
}

func (s *Server) judgement(view *ledger.View, subject judge.Subject, listed contract.ToolContract) *judge.Judgement {
	subject.Definition = s.approvals(view).definitions.of(listed)
	if admission, err := s.registry.Admission(s); err == nil { // or the call is refused for that
		subject.Doubt = admission.Doubt()
	}
	return s.host.Of(view, subject, s.ordinary.power != run.Unconfined)
}

// instanceWith returns the instance that serves the tools which run with a power.
func (s *Server) instanceWith(power run.Power) *instance {
	if power == run.Confined {
		return s.reader
	}
	return s.ordinary
}
