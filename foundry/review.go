package foundry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Review is what an approver must see before signing. Its texts come from tools and
// files: escape them for a terminal.
type Review struct {
	Name    string
	Digest  string // to give to Enable; for a server it covers all the tools that passed. Empty if none did
	Process manifest.Process
	Pinned  []string // the code that the digest covers
	Tools   []Report

	Files   []PinnedFile // each file of that code in the workspace
	Notes   []string     // how it will differ from the same command run directly, and what is not pinned
	Changes []string     // what differs from the version that was last signed
	Enabled []Enablement // the versions that are enabled now, which Terms.Keep leaves so
}

// A PinnedFile is one file that a digest covers.
type PinnedFile struct {
	Path   string `json:"path"`   // from the workspace, with forward slashes
	Digest string `json:"digest"` // "sha256:" and the hex SHA-256 of its bytes
}

// An Enablement is one signed version of a tool that still counts.
type Enablement struct {
	Tool     string    `json:"tool"`
	Digest   string    `json:"digest"`
	Approver string    `json:"approver"`
	Enabled  time.Time `json:"enabled"`
	Expires  time.Time `json:"expires,omitzero"`
}

func describe(name string, b *source.Build) Review {
	r := Review{Name: name, Process: b.Process.Clone()}
	r.Pinned, r.Files = pinned(b.Code)
	r.Notes = notes(b)
	return r
}

// Review returns what [Foundry.Enable] would sign for a tool or a server: each tool
// whose last witness passed on this host, for the code as it now is. It runs nothing.
func (f *Foundry) Review(ctx context.Context, name string) (Review, error) {
	view, err := f.catalog.Ledger.View()
	if err != nil {
		return Review{}, err
	}
	return f.review(ctx, view, name)
}

func (f *Foundry) review(ctx context.Context, view *ledger.View, name string) (Review, error) {
	t, err := f.target(name)
	if err != nil {
		return Review{}, err
	}
	var subjects []source.Subject
	if t.script != nil {
		subjects = []source.Subject{t.script.Subject(f.pendingBases(view, t.script.Contract.Name()))}
	} else {
		subjects = f.adopted(ctx, view, t)
	}
	var reports []Report
	var digests []byte
	cause := errors.New("it has no passed witness to enable")
	for _, s := range subjects {
		h, now := f.catalog.History(view, s.Contract.Name())
		pending := h.Pending(now)
		if pending == nil {
			continue
		}
		seen, here := f.loadReport(pending.Tool)
		switch {
		case s.Build.Code != nil && s.Build.Code.Unpinned != nil:
			cause = s.Build.Code.Unpinned
		case !s.Matches(pending.Tool):
			cause = errors.New("it changed after it was witnessed")
		case !here:
			cause = errors.New("it was not witnessed on this host")
		default:
			reports = append(reports, f.newReport(s, pending.Tool, seen, nil))
			digests = fmt.Appendf(digests, "%s %s\n", rawjson.Quote(s.Contract.Name()), pending.Tool.Digest)
		}
	}
	if len(reports) > 0 {
		_, cause = f.catalog.Store.Copy(subjects[0].Build.Code)
	}
	if cause != nil {
		return Review{}, refuse(fmt.Errorf("%s can't be enabled: %w", text.Line(name), cause), "run `toolgrade adopt %s`", text.Word(name))
	}
	r := describe(name, subjects[0].Build)
	r.Tools, r.Digest = reports, reports[0].Digest
	f.compare(view, &r, subjects[0])
	if t.server != nil && t.tool == "" {
		r.Digest = rawjson.Digest("toolgrade server v1", rawjson.Quote(string(digests)))
	}
	return r, nil
}

// adopted returns the server's tools as their last adoptions recorded them, with today's code.
func (f *Foundry) adopted(ctx context.Context, view *ledger.View, t target) (subjects []source.Subject) {
	var bases source.Bases
	for _, name := range view.Names(f.catalog.Project) {
		if !strings.HasPrefix(name, t.server.Prefix) {
			continue
		}
		h, now := f.catalog.History(view, name)
		pending := h.Pending(now)
		if pending == nil {
			continue
		}
		r, ok := source.ReadRecord(pending.Tool)
		c, err := r.Contract()
		if ok && err == nil && c.Name() == name && c.Server() == t.server.Entry.Name && (t.tool == "" || slices.Contains(source.Names(c), t.tool)) {
			subjects = append(subjects, t.server.Subject(c, nil))
			bases.Add(pending, source.Pending)
		}
	}
	b := t.server.Scan(ctx, bases)
	for i := range subjects {
		subjects[i].Build = b
	}
	return subjects
}

// pendingBases returns the basis of the adoption that could be enabled, if there is one.
func (f *Foundry) pendingBases(view *ledger.View, name string) (bases source.Bases) {
	h, now := f.catalog.History(view, name)
	bases.Add(h.Pending(now), source.Pending)
	return bases
}
