package foundry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/atomicfile"
	"github.com/toolgrade/toolgrade/internal/config"
	"github.com/toolgrade/toolgrade/internal/launch"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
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
}

// A Report is one tool's witness.
type Report struct {
	Contract contract.ToolContract
	Digest   string
	Confined bool
	Risk     contract.Risk // what Enable signs unless it is told otherwise

	Verdict string // "passed", "caught writing", "needs a case" or "failed"
	Reason  string
	Next    string // what to do about a witness that did not pass

	Trials      []Trial
	Tolerated   []string // attempts that were refused, and that tolerate lets pass
	Unexercised []string // parameters that no successful call had
	Skipped     int      // probes that were left out, for their number or their time

	witness string
}

// Passed reports whether the tool can be enabled.
func (r Report) Passed() bool { return r.Verdict == witness.Passed }

// A Trial is one call of a witness.
type Trial struct {
	Input  json.RawMessage `json:"input"` // with ${…} unexpanded
	Probe  bool            `json:"probe,omitzero"`
	Output string          `json:"output,omitzero"` // its beginning
	Error  string          `json:"error,omitzero"`
	Writes []string        `json:"writes,omitempty"`
}

func newReport(s subject, t ledger.Tool, seen witness.Report) Report {
	r := Report{
		Contract: s.contract, Digest: t.Digest, Confined: t.Confined, Risk: s.contract.Risk(), witness: t.Witness,
		Verdict: seen.Verdict, Reason: seen.Reason, Tolerated: seen.Tolerated, Unexercised: seen.Unexercised, Skipped: seen.Skipped,
	}
	for _, trial := range seen.Trials {
		r.Trials = append(r.Trials, Trial(trial))
	}
	if claims := s.contract.Claims(); t.Confined && !s.build.Process.Network && r.Risk != contract.Destructive {
		if r.Risk = claims.Risk; r.Risk == 0 {
			r.Risk = contract.Medium
		}
	}
	file, table := s.source, "[[witness]]\n"
	if server := s.contract.Server(); server != "" {
		file, table = config.File, fmt.Sprintf("[[servers.%s.witness]]\ntool = %s\n", server, rawjson.Quote(s.contract.LocalName()))
	}
	switch seen.Verdict {
	case witness.NeedsCase:
		r.Next = fmt.Sprintf("pass --input JSON, or add a case with real values to %s:\n%sinput = %s", file, table, inlineTOML(witness.Example(s.contract.Spec().Input)))
	case witness.Caught:
		r.Next = "leave it Declared; or, if it works on when that write is refused, list the path in tolerate in " + file
	case witness.Failed:
		r.Next = "mend the tool or its case; it ran from a copy of its code, so list in files whatever it loads from beside itself"
	}
	return r
}

// inlineTOML rewrites JSON that has no null.
func inlineTOML(data []byte) string {
	var parts []string
	if members, err := rawjson.Split(data); err == nil {
		for _, m := range members {
			key := m.Key
			if text.Word(key) != key || strings.ContainsAny(key, "./:=@,+") {
				key = string(rawjson.Quote(key))
			}
			parts = append(parts, " "+key+" = "+inlineTOML(m.Value))
		}
		return "{" + strings.Join(parts, ",") + " }"
	}
	if items, err := rawjson.Elements(data); err == nil {
		for _, item := range items {
			parts = append(parts, inlineTOML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(data)
}

// A savedReport stays on the host that made it, since a tool's output may be private.
// The ledger has its hash.
type savedReport struct {
	Version int            `json:"version"`
	Digest  string         `json:"digest"`
	Report  witness.Report `json:"report"`
}

func reportHash(data []byte) string { return rawjson.Digest("toolgrade witness v1", data) }

func (f *Foundry) reportFile(hash string) string {
	return filepath.Join(f.places.Home, "witness", filepath.Base(strings.TrimPrefix(hash, "sha256:"))+".json")
}

func (f *Foundry) saveReport(r savedReport) (string, error) {
	data := encode(r)
	return reportHash(data), atomicfile.Write(f.reportFile(reportHash(data)), data, 0o600)
}

// loadReport is why an adoption that was only written into the ledger can't be enabled.
func (f *Foundry) loadReport(t ledger.Tool) (witness.Report, bool) {
	var saved savedReport
	data, err := limit.ReadFile(f.reportFile(t.Witness), limit.Message)
	ok := err == nil && reportHash(data) == t.Witness && jsonv2.Unmarshal(data, &saved) == nil
	return saved.Report, ok && saved.Version == 1 && saved.Digest == t.Digest && saved.Report.Verdict == witness.Passed
}

func describe(name string, b *build) Review {
	p := b.Process
	r := Review{Name: name, Process: manifest.Process(launch.Spec{
		Command: slices.Clone(p.Command), Env: maps.Clone(p.Env), Network: p.Network,
		Files: slices.Clone(p.Files), Reads: slices.Clone(p.Reads), Tolerate: slices.Clone(p.Tolerate),
	})}
	const most = 20
	switch tree := b.code.Tree; {
	case b.Code.Package != nil:
		r.Pinned = []string{fmt.Sprintf("%s@%s with its dependencies, %d files", b.Code.Package.Name, b.Code.Package.Version, len(tree.Files))}
	case tree != nil:
		for _, file := range tree.Files[:min(len(tree.Files), most)] {
			r.Pinned = append(r.Pinned, file.Path)
		}
		if len(tree.Files) > most {
			r.Pinned = append(r.Pinned, fmt.Sprintf("%d more files", len(tree.Files)-most))
		}
	}
	for _, word := range slices.Sorted(maps.Keys(b.Code.Outside)) {
		r.Pinned = append(r.Pinned, word+" (hashed where it is installed, not copied)")
	}
	return r
}

// Review returns what [Foundry.Enable] would sign for a tool or a server: each tool
// whose last witness passed on this host, for the code as it now is. It runs nothing.
func (f *Foundry) Review(ctx context.Context, name string) (Review, error) {
	view, err := f.ledger.View()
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
	var subjects []subject
	if t.script != nil {
		subjects = []subject{t.script.subject()}
	} else {
		subjects = t.server.adopted(ctx, view, t.tool)
	}
	var reports []Report
	var digests []byte
	cause := errors.New("it has no passed witness to enable")
	for _, s := range subjects {
		pending := f.history(view, s.contract.Name()).pending
		if pending == nil {
			continue
		}
		seen, here := f.loadReport(pending.Tool)
		switch {
		case s.build.code == nil || s.digest(pending.Tool.Confined) != pending.Tool.Digest:
			cause = errors.New("it changed after it was witnessed")
		case !here:
			cause = errors.New("it was not witnessed on this host")
		default:
			reports = append(reports, newReport(s, pending.Tool, seen))
			digests = fmt.Appendf(digests, "%s %s\n", rawjson.Quote(s.contract.Name()), pending.Tool.Digest)
		}
	}
	if len(reports) > 0 {
		_, cause = f.store.Copy(subjects[0].build.code)
	}
	if cause != nil {
		return Review{}, refuse(fmt.Errorf("%s can't be enabled: %w", text.Line(name), cause), "run `toolgrade adopt %s`", text.Word(name))
	}
	r := describe(name, subjects[0].build)
	if r.Tools, r.Digest = reports, reports[0].Digest; t.server != nil && t.tool == "" {
		r.Digest = rawjson.Digest("toolgrade server v1", rawjson.Quote(string(digests)))
	}
	return r, nil
}

// adopted returns the server's tools as their last adoptions recorded them, with today's code.
func (s *server) adopted(ctx context.Context, view *ledger.View, only string) (subjects []subject) {
	b := s.build(ctx, approvals{}, false)
	for _, name := range view.Names(s.f.project) {
		if !strings.HasPrefix(name, s.prefix) {
			continue
		}
		if pending := s.f.history(view, name).pending; pending != nil {
			r, ok := readRecord(pending.Tool)
			if c, err := r.contract(); ok && err == nil && c.Name() == name && c.Server() == s.entry.Name && (only == "" || slices.Contains(names(c), only)) {
				subjects = append(subjects, subject{c, s.entry.Source, b})
			}
		}
	}
	return subjects
}
