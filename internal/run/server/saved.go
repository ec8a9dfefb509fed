package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// A savedListing is what enabled code last told a proxy of itself. While that very code makes
// its first start behind the next proxy, this answers a client that only looks. No call rests
// on it: [Server.Find] asks the live server. A client is told if the live tools differ, and gets changed
// instructions at its next start. The file only saves time, and may be deleted. Nothing saved answers for a server
// that is remote, whose code or entry has changed, or that has no enabled tool.
type savedListing struct {
	Version      int               `json:"version"`
	Recipe       judge.RecipeSum   `json:"recipe"`
	Capabilities json.RawMessage   `json:"capabilities,omitzero"`
	Instructions json.RawMessage   `json:"instructions,omitzero"`
	Tools        []json.RawMessage `json:"tools"`
}

// A firstStart is how far a server behind a proxy has come with its first listing.
type firstStart struct {
	mu       sync.Mutex
	greeting *client.Greeting // as it was saved; set once a start goes on that no one waits for
	over     bool             // the server has answered or failed, so what was saved is of no more use
	saved    *client.Listing  // the last that was offered for saving
}

func (f *firstStart) isOver() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.over
}

func (f *firstStart) savedGreeting() *client.Greeting {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over {
		return nil
	}
	return f.greeting
}

// listingFile is apart for each audience, since a server may list by its confinement and by what its client can do.
func (s *Server) listingFile(fenced bool) string {
	return s.host.State.Listing(s.host.Root, s.Entry.Name, fmt.Sprintf("%t %s", fenced, s.prompt.relay.Capabilities()))
}

func (s *Server) savesListings() bool { return s.prompt.relay != nil && s.Entry.URL == "" }

// standIn returns the saved listing with the code that it is of, or nil if the live server
// must be asked. It begins the start that a listing would have waited for.
func (s *Server) standIn(ctx context.Context, view *ledger.View, fenced bool) (*savedListing, *judge.Build) {
	if !s.savesListings() || s.first.isOver() {
		return nil, nil
	}
	var saved savedListing
	data, err := limit.ReadFile(s.listingFile(fenced), limit.Message)
	if err != nil || jsonv2.Unmarshal(data, &saved) != nil || saved.Version != 1 {
		return nil, nil
	}
	a, in := s.approvals(view), s.ordinary
	if fenced {
		in = s.reader
	}
	switch {
	case !a.countsAnyhow(saved.Recipe):
		return nil, nil
	case fenced && !a.reads(run.Confined):
		return nil, nil
	case in.client.Running() != nil && in.client.Known() != nil: // the server itself can answer at once
		return nil, nil
	}
	// It stands in only for a start that the guard allows at this moment, of the code that gave it.
	r, err := in.guard(ctx, need{purpose: toList, enabledOnly: fenced})
	if err != nil || !r.checked || r.Sum != saved.Recipe {
		return nil, nil
	}
	s.startUnawaited(view, fenced, saved)
	return &saved, r.Build
}

// startUnawaited lists the server, once. The proxy watches the tools, and tells its clients of any difference.
func (s *Server) startUnawaited(view *ledger.View, fenced bool, saved savedListing) {
	s.first.mu.Lock()
	begun := s.first.greeting != nil
	s.first.greeting = &client.Greeting{Capabilities: saved.Capabilities, Instructions: saved.Instructions}
	s.first.mu.Unlock()
	if !begun {
		s.prompt.spawn(func(ctx context.Context) { s.surveyLive(ctx, view, fenced) })
	}
}

// surveySaved judges the saved tools by the ledger as it now is. It reports false if nothing stands in.
func (s *Server) surveySaved(
	ctx context.Context, view *ledger.View, fenced bool,
) ([]*judge.Judgement, []contract.Problem, bool) {
	saved, b := s.standIn(ctx, view, fenced)
	if saved == nil {
		return nil, nil, false
	}
	var tools []contract.ToolContract
	var judgements []*judge.Judgement
	for _, definition := range saved.Tools {
		listed, err := mcpingest.DecodeTool(s.Entry.Name, definition)
		if err != nil {
			return nil, nil, false
		}
		tools = append(tools, listed)
		if s.Entry.Offers(listed.LocalName()) {
			judgements = append(judgements, s.bind(view, s.Subject(s.Entry.Declare(listed), b), listed))
		}
	}
	return judgements, s.problemsIn(&client.Listing{Tools: tools}), true
}

// noteListing takes the outcome of a live listing. One that can't be saved removes the last,
// so that the next proxy waits for the server, and learns what is wrong.
func (s *Server) noteListing(l listing, a approvals, fenced bool) {
	if !s.savesListings() {
		return
	}
	f := &s.first
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over && f.saved == l.Listing {
		return
	}
	f.over = true
	f.saved = l.Listing
	file, data := s.listingFile(fenced), s.encodeListing(l, a)
	var err error
	if data == nil {
		err = os.Remove(file)
	} else if was, _ := limit.ReadFile(file, limit.Message); !bytes.Equal(was, data) {
		err = disk.Replace(file, data, 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.host.Logger.Debug("a listing was not saved", "server", s.Entry.Name, "error", err)
	}
}

// encodeListing returns nil for a listing that failed, has a fault, holds a secret, or is not from enabled code.
func (s *Server) encodeListing(l listing, a approvals) []byte {
	if l.Listing == nil || len(l.Problems) > 0 || !l.life.pinned() || !a.countsAnyhow(l.life.Sum) {
		return nil
	}
	saved := savedListing{
		Version: 1, Recipe: l.life.Sum, Capabilities: l.session.Capabilities, Instructions: l.session.Instructions,
	}
	for _, c := range l.Tools {
		saved.Tools = append(saved.Tools, mcpingest.EncodeTool(c))
	}
	data, err := jsonv2.Marshal(saved)
	if err != nil || s.vars.Redact(string(data)) != string(data) {
		return nil
	}
	return data
}
