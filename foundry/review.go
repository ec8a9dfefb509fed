package foundry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Review is what an approver must see before signing. It encodes as JSON. Its texts come from tools and
// files: escape them for a terminal.
type Review struct {
	Name    string
	Digest  string // to give to Enable; for a server it covers all its tools that passed. Empty if none can be enabled
	Process manifest.Process
	Pinned  []string // the code that the digest covers
	Reads   []string // in plain words, all that it reads where it is confined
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

// Reviews are signed for together.
type Reviews []Review

// Digest is the one that stands for them all, in whatever order: "" for none, and for one its own.
func (reviews Reviews) Digest() string {
	switch len(reviews) {
	case 0:
		return ""
	case 1:
		return reviews[0].Digest
	}
	var lines []string
	for _, r := range reviews {
		lines = append(lines, digestLine(r.Name, r.Digest))
	}
	slices.Sort(lines)
	return digestOfLines("toolgrade reviews v1", lines)
}

func digestLine(name, digest string) string {
	return fmt.Sprintf("%s %s\n", rawjson.Quote(name), digest)
}

func digestOfLines(label string, lines []string) string {
	return rawjson.Digest(label, rawjson.Quote(strings.Join(lines, "")))
}

// Review returns what [Foundry.Enable] would sign for a tool or a server: each tool
// whose last witness passed on this host, for the code as it now is. It runs nothing.
// For what only another host has adopted, it returns [ErrNotWitnessedHere].
func (f *Foundry) Review(ctx context.Context, name string) (Review, error) {
	view, err := f.Ledger().View()
	if err != nil {
		return Review{}, err
	}
	return f.review(ctx, view, name)
}

// ReviewAll returns the review of each script and server that can be enabled, and what stood
// in the way of any other that may have been. It runs nothing.
func (f *Foundry) ReviewAll(ctx context.Context) (reviews Reviews, problems []contract.Problem, err error) {
	src := f.engine().Sources()
	if src.Err != nil {
		return nil, nil, src.Err
	}
	add := func(name, source string) {
		r, err := f.Review(ctx, name)
		if r.Digest != "" {
			reviews = append(reviews, r)
		} else if err != nil && !errors.Is(err, ErrRefused) { // which only says that it has no adoption to enable
			problems = append(problems, f.host().Problem(source, err))
		}
	}
	for _, s := range src.Scripts {
		add(s.Contract.Name(), s.Source)
	}
	for _, s := range src.Servers {
		add(s.Entry.Name, s.Entry.Source)
	}
	return reviews, problems, nil
}

// A candidate is a tool as it now is, with the adoption that an approver could enable.
type candidate struct {
	judge.Subject
	adopted ledger.Item
}

func (f *Foundry) review(ctx context.Context, view *ledger.View, name string) (Review, error) {
	target, err := f.engine().Target(name)
	if err != nil {
		return Review{}, err
	}
	candidates := f.candidates(ctx, view, target)
	// Beside tools that can be enabled, one that an earlier release witnessed is left out.
	outdated := func(c candidate) bool { return judge.Outdated(c.adopted) }
	current := slices.DeleteFunc(slices.Clone(candidates), outdated)
	if len(current) > 0 {
		candidates = current
	}

	var reports []Report
	var ready []candidate
	cause := errors.New("it has no passed witness to enable")
	for _, c := range candidates {
		seen, here := adopt.Seen(f.host().State, c.adopted)
		switch {
		case c.Build.Code != nil && c.Build.Code.Unpinned != nil:
			cause = c.Build.Code.Unpinned
		case !c.Matches(c.adopted):
			cause = errChanged
		case !here:
			cause = ErrNotWitnessedHere
		default:
			reports = append(reports, f.report(c.Subject, c.adopted, seen))
			ready = append(ready, c)
		}
	}
	if len(reports) > 0 {
		_, cause = f.host().Store.Copy(candidates[0].Build.Code)
	}
	if cause != nil {
		return Review{}, cannotEnable(name, cause)
	}

	r := describe(name, candidates[0].Build)
	r.Tools = reports
	r.Notes = append(r.Notes, unreadNotes(reports)...)
	if target.Server != nil {
		r.Notes = append(r.Notes, claimNotes(target.Server.Entry, reports)...)
	}
	f.compare(view, &r, candidates[0].Subject)
	if len(current) == 0 {
		r.Notes = append(r.Notes, judge.ErrOutdated.Error()+", so it has to be adopted again before it is enabled")
		return r, nil
	}
	r.Digest = digestOf(target, ready)
	return r, nil
}

// digestOf returns the digest of a review that has some of a target's tools.
func digestOf(t engine.Target, tools []candidate) string {
	if t.Server == nil || t.Tool != "" {
		return tools[0].adopted.Digest
	}
	var lines []string
	for _, c := range tools {
		lines = append(lines, digestLine(c.Contract.Name(), c.adopted.Digest))
	}
	return digestOfLines("toolgrade server v1", lines)
}

var errChanged = errors.New("it changed after it was witnessed")

func cannotEnable(name string, cause error) error {
	err := refused("%s can't be enabled: %w", text.Line(name), cause)
	return hint.Command(err, "adopt it", "run `toolgrade adopt %s`", text.Word(name))
}

// candidates returns a target's tools that have a passed adoption, all with today's code.
// A server's are as that adoption recorded them, so that it need not be started.
func (f *Foundry) candidates(ctx context.Context, view *ledger.View, t engine.Target) (all []candidate) {
	var bases judge.Bases
	if t.Script != nil {
		pending := f.pending(view, t.Script.Contract.Name())
		if pending == nil {
			return nil
		}
		bases.Add(pending, judge.Pending)
		return []candidate{{t.Script.Subject(bases), pending.Tool}}
	}
	server := t.Server.Entry.Name
	for _, name := range view.Names(f.host().Project) {
		if !toolname.Under(server, name) {
			continue
		}
		pending := f.pending(view, name)
		if pending == nil {
			continue
		}
		record, ok := judge.ReadRecord(pending.Tool)
		c, err := record.Contract()
		if !ok || err != nil || c.Name() != name || c.Server() != server {
			continue
		}
		if t.Tool == "" || slices.Contains(judge.Names(c), t.Tool) {
			all = append(all, candidate{t.Server.Subject(c, nil), pending.Tool})
			bases.Add(pending, judge.Pending)
		}
	}
	if len(all) == 0 {
		return nil
	}
	build := t.Server.Scan(ctx, bases)
	for i := range all {
		all[i].Build = build
	}
	return all
}

func (f *Foundry) pending(view *ledger.View, name string) *ledger.Event {
	history, now := f.host().History(view, name)
	return history.Pending(now)
}
