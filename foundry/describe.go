package foundry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func describe(name string, b *judge.Build) Review {
	r := Review{Name: name, Process: b.Process.Clone(), Reads: b.ReadsInWords(), Notes: notes(b)}
	r.Pinned, r.Files = pinned(b.Code)
	return r
}

// pinned returns some code for a person to read, and file by file.
func pinned(code *pin.Code) (lines []string, files []PinnedFile) {
	const most = 20
	var own []string
	packages := map[string]bool{}
	if p := code.Package; p != nil {
		_, count := code.Installation()
		if code.Rules == 0 {
			count = len(code.Tree.Files)
		}
		release := strings.TrimSuffix(p.Name+"@"+p.Version, "@")
		lines = []string{fmt.Sprintf("%s with its dependencies, %d files", release, count)}
	}
	if code.Tree != nil && (code.Package == nil || code.Rules != 0) {
		for _, file := range code.Tree.Files {
			if file.Kind != "link" {
				files = append(files, PinnedFile{Path: file.Path, Digest: "sha256:" + file.Sum})
			}
			if dir := node.PackageOf("/"+file.Path) + python.PackageOf("/"+file.Path); dir != "" {
				packages[dir] = true
			} else {
				own = append(own, file.Path)
			}
		}
	}
	lines = append(lines, own[:min(len(own), most)]...)
	if len(own) > most {
		lines = append(lines, fmt.Sprintf("%d more files", len(own)-most))
	}
	if len(packages) > 0 {
		lines = append(lines, fmt.Sprintf("the packages in the workspace that it loads, %d in all", len(packages)))
	}
	for _, word := range slices.Sorted(maps.Keys(code.Summary.Outside)) {
		lines = append(lines, word+" (hashed where it is installed, not copied)")
	}
	return lines, files
}

// notes says what an approver could not tell from the command.
func notes(b *judge.Build) (notes []string) {
	code := b.Code
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if len(code.Data) > 0 {
		add("data, which is not pinned: %s", strings.Join(code.Data, ", "))
	}
	if len(code.Hidden) > 0 {
		add("hidden from it, and so not pinned: %s", strings.Join(code.Hidden, ", "))
	}
	if code.InPlace && code.Tree != nil {
		add("it may need the files around it, so its code is checked at each start and runs in place, not from a copy")
	}
	if b.Logs != nil {
		add("its reader's %s is in a scratch folder, so what reads log is not kept", strings.Join(b.Logs, " and "))
	}
	if b.Home {
		add("its reader gets a private home folder, empty at each start: " +
			"reads would miss any data or settings that it keeps in yours")
	}
	if reads := (Standing{Suspenders: b.Suspenders()}); reads.Suspenders != nil {
		add("%s", reads.SuspensionInWords())
	}
	if b.Tolerated != nil {
		add("it works without %s, which it is still refused", strings.Join(b.Tolerated, ", "))
	}
	if scripted := code.Scripted(); len(scripted) > 0 {
		add("it passed without the install scripts of %s, which were not run", strings.Join(scripted, ", "))
	}
	if code.Package != nil && code.Package.Scripts {
		add("it needed its install scripts, which were run confined")
	}
	facts := code.Known
	if facts == nil {
		return notes
	}
	const known = "known of this package: "
	if facts.Stateless {
		add(known + "it keeps nothing in memory, so its reader is not restarted after a write")
	}
	if _, moved := b.Process.Env[facts.DataVariable]; facts.Data != nil && !moved {
		dir, _ := code.Installation()
		add(known+"it keeps its data inside itself, under %s; set %s to keep that elsewhere", dir, facts.DataVariable)
	}
	for _, fact := range []string{facts.Session, facts.Caveat} {
		if fact != "" {
			add(known+"%s", fact)
		}
	}
	return notes
}

// unreadNotes names what the witnesses were refused reading. A tool may take that for a missing
// file, and answer wrongly.
func unreadNotes(reports []Report) []string {
	var unread []witness.Unread
	for _, r := range reports {
		unread = append(unread, r.Unread...)
	}
	if len(unread) == 0 {
		return nil
	}
	const note = "it passed, though it was refused reading %s; if its answers depend on that, add it to its reads"
	return []string{fmt.Sprintf(note, witness.DescribeUnread(unread))}
}

// claimNotes names the tools whose claim of read-only is their entry's, and so the approver's own.
func claimNotes(entry workspace.Server, reports []Report) []string {
	var names []string
	for _, r := range reports {
		if entry.Claims(r.Contract) {
			names = append(names, r.Contract.LocalName())
		}
	}
	if names == nil {
		return nil
	}
	return []string{"that these only read is your claim, in its entry's read_only: " + strings.Join(names, ", ")}
}

// compare adds to a review what is enabled now, and how it differs from that. one is any of its subjects.
func (f *Foundry) compare(view *ledger.View, r *Review, one judge.Subject) {
	var added []string
	signed := false
	for _, t := range r.Tools {
		name := t.Contract.Name()
		h, _ := f.host().History(view, name)
		for _, v := range h.Versions() {
			if d := v.Decision; f.host().Counts(v) && d.Tool.Digest != t.Digest {
				r.Enabled = append(r.Enabled, Enablement{
					Tool: name, Digest: d.Tool.Digest, Approver: d.Approver, Enabled: d.Time, Expires: d.Expires,
				})
			}
		}
		if h.Witness == nil {
			added = append(added, name+" was not enabled before")
			continue
		}
		was, ok := judge.ReadRecord(h.Witness.Tool)
		signed = true
		if !ok {
			continue
		}
		changes := f.host().RecipeChanges(was.Run, one.Build)
		one.Contract = t.Contract
		for _, change := range one.DefinitionChanges(was.Spec) {
			changes = append(changes, name+": "+change)
		}
		if was.Confined != t.Confined {
			changes = append(changes, fmt.Sprintf("%s: confined changed from %t to %t", name, was.Confined, t.Confined))
		}
		for _, change := range changes {
			if !slices.Contains(r.Changes, change) {
				r.Changes = append(r.Changes, change)
			}
		}
	}
	if signed {
		r.Changes = append(r.Changes, added...)
	}
}
