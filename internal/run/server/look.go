package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// No reading of a program finds all that it loads. So whether a listing may start a process that
// has the user's rights or secrets does not rest on one: if the server can load anything from the
// workspace, all the source there must be as it was shown. Otherwise the browser lists it. That costs
// its tools nothing: they are judged as ever, and an allowed call starts the process that it needs.

// errLastListed marks a listing for which no process could be started, and [Server.lastListed] stands in.
var errLastListed = errors.New("its last listing stands in")

var errSourceEdited = hint.Command(
	hint.Mark(errors.New("it can load code from the workspace, whose source has changed since a person was shown it"),
		errLastListed),
	"have a person read the changes, and accept the workspace again", "read the changes, then run `toolgrade init`")

// A lookout is what a server remembers for its listings.
type lookout struct {
	standsIn atomic.Bool // the last listing that wanted the ordinary instance started got the browser

	mu         sync.Mutex
	editedFrom string          // the recorded sum that the source was found to have left
	kept       *client.Listing // the last that was offered to keepListing
}

// mayLoadUnshown reports whether a start could load source that no one has been shown. A yes
// stands until init runs again, so that a day of edits costs one look at the files. It is not
// asked where a client was about to start the same entry itself.
func (s *Server) mayLoadUnshown(b *judge.Build, admission workspace.Admission) bool {
	if s.host.UnderClient && s.Entry.Given != nil {
		return false
	}
	if admission.Vouched() || b.Code.IsOutsidePackage() || !s.Exposed() {
		return false
	}
	s.lookout.mu.Lock()
	defer s.lookout.mu.Unlock()
	shown := admission.Source()
	if shown != s.lookout.editedFrom && s.host.Store.SourceIs(s.host.Root, shown) {
		return false
	}
	s.lookout.editedFrom = shown
	return true
}

// Exposed reports whether the server can load code from the workspace. Doubt counts.
func (s *Server) Exposed() bool {
	return s.Entry.URL == "" && s.ownCode.Exposed(s.host.Store, s.Code())
}

// isEntrusted reports whether a process could change something, or would hold a secret.
func isEntrusted(p run.Placement) bool {
	if p.Power == run.Confined {
		return p.Process.Network || len(p.Process.Holds) > 0
	}
	return p.Power != run.Bare
}

// look lists an instance or, if it is not running and an edit keeps a listing from starting it, the browser.
func (s *Server) look(ctx context.Context, in *instance, n need, a approvals) (listing, error) {
	l, err := in.list(ctx, n)
	s.noteStandIn(in, err)
	if err == nil && in == s.ordinary {
		s.keepListing(l)
	}
	if !errors.Is(err, errSourceEdited) {
		return l, err
	}
	s.renewBrowser(ctx, a)
	l, err = s.browser.list(ctx, need{purpose: toList})
	if err != nil {
		// The cause is only quoted, since a refusal of the browser's says nothing of what is enabled.
		err = fmt.Errorf("%w, so it may be listed only confined: %s", errSourceEdited, err.Error())
	}
	return l, err
}

// noteStandIn takes the outcome of wanting an instance's session.
func (s *Server) noteStandIn(in *instance, err error) {
	if in == s.ordinary {
		s.lookout.standsIn.Store(errors.Is(err, errSourceEdited))
	}
}

func (s *Server) keptFile() string {
	return s.host.State.LastTools(s.host.Main, s.Entry.Name)
}

// keepListing saves the ordinary instance's tools, for when no process may be started to list them.
func (s *Server) keepListing(l listing) {
	s.lookout.mu.Lock()
	isNew := s.lookout.kept != l.Listing
	s.lookout.kept = l.Listing
	s.lookout.mu.Unlock()
	if !isNew || s.Entry.URL != "" || !s.mayNeedLastListing(l.life) {
		return
	}
	saved := savedListing{Version: 1, Recipe: l.life.Sum}
	for _, c := range l.Tools {
		definition := mcpingest.EncodeTool(c)
		if !s.holdsValue(definition) {
			saved.Tools = append(saved.Tools, definition)
		}
	}
	data, err := jsonv2.Marshal(saved)
	if was, _ := limit.ReadFile(s.keptFile(), limit.Message); err == nil && !bytes.Equal(was, data) {
		err = disk.Replace(s.keptFile(), data, 0o600)
	}
	if err != nil {
		s.host.Logger.Debug("a listing was not saved", "server", s.Entry.Name, "error", err)
	}
}

// keepsItsTools reports whether the last listing stands in for code that has changed, since a client
// must go on being offered each tool, and a bare start has neither the server's arguments nor its variables.
func (s *Server) keepsItsTools() bool {
	return s.host.UnderClient || s.host.Unshown || s.Entry.Given != nil
}

// HasLastListing reports whether one stands in where the server may not be started to list.
func (s *Server) HasLastListing() bool {
	_, isKept := s.keptTools("")
	return isKept
}

func (s *Server) mayNeedLastListing(r *life) bool {
	if s.keepsItsTools() {
		return true
	}
	admission, err := s.registry.Admission(s)
	if err != nil || admission.Vouched() || admission.Source() == "" {
		return false
	}
	return !r.Code.IsOutsidePackage() && s.Exposed()
}

// holdsValue reports whether a definition repeats a variable's value, or a placeholder for one.
func (s *Server) holdsValue(definition []byte) bool {
	return s.vars.Redact(string(definition)) != string(definition)
}

// lastListed stands in for a server that can't start confined, as where it writes as it starts or there
// is no sandbox. It judges the tools that the same recipe last listed, or else those that were enabled.
// No call rests on it: each is checked against the definition that the live server gives.
func (s *Server) lastListed(ctx context.Context, a approvals) (judgements []*judge.Judgement, all bool) {
	b := s.build(ctx, a)
	tools, all := s.keptTools(b.Sum)
	if !all {
		tools = a.contracts
	}
	for _, c := range tools {
		if s.Entry.Offers(c.LocalName()) {
			judgements = append(judgements, s.bind(a.view, s.Subject(s.Entry.Declare(c), b), c))
		}
	}
	return judgements, all
}

func (s *Server) keptTools(recipe judge.RecipeSum) (tools []contract.ToolContract, ok bool) {
	var saved savedListing
	data, err := limit.ReadFile(s.keptFile(), limit.Message)
	if err != nil || jsonv2.Unmarshal(data, &saved) != nil || saved.Version != 1 {
		return nil, false
	}
	if saved.Recipe != recipe && !s.keepsItsTools() {
		return nil, false
	}
	for _, definition := range saved.Tools {
		c, err := mcpingest.DecodeTool(s.Entry.Name, definition)
		if err != nil {
			return nil, false
		}
		tools = append(tools, c)
	}
	return tools, true
}
