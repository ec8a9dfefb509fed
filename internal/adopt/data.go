package adopt

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// checkDataIsReadable fails the reads of a server whose writers keep files where its reader can't look.
// Such a reader takes them for missing, and answers wrongly as a success.
func (w *serverWitness) checkDataIsReadable(seen writersTrial, writers []contract.ToolContract) error {
	recipe := w.code.build.Recipe
	if !recipe.Home && slices.ContainsFunc(slices.Concat(w.refused, seen.data), w.makesAFolderAtHome) {
		// A refused folder does not show what it is for. In a private home the server can make it, and go on.
		recipe.Home = true
		if further := w.tryWriters(recipe, writers); len(further.effects) > 0 {
			seen.data = append(slices.DeleteFunc(seen.data, w.makesAFolderAtHome), further.data...)
		}
	}
	verb := "keeps"
	unread, err := w.unreadable(seen.data)
	showedNothing := func(c contract.ToolContract) bool { return seen.effects[c.LocalName()].ShowsNothing() }
	if err == nil && slices.ContainsFunc(writers, showedNothing) { // it may write wherever the reads look
		seenToKeep := len(unread)
		unread, err = w.unreadable(slices.Concat(seen.data, w.sought))
		if len(unread) > seenToKeep {
			verb = "may keep"
		}
	}
	if err != nil || unread == nil {
		return err
	}
	w.lacksData = true
	reason := "its server " + verb + " data in " + witness.DescribeUnread(unread) + ", which its reader would not see"
	advice := "leave it Declared, and allow it with a rule"
	if w.code.build.Home { // no entry of reads would help
		reason += ", since it starts confined only in a private home folder"
		advice = "if that is missing, have the server make it, and adopt it again; or " + advice
		unread = nil
	}
	for i := range w.sightings {
		if w.sightings[i].isForTheReader() {
			report := &w.sightings[i].seen
			report.Verdict = witness.Failed
			report.Reason = reason
			report.Advice = advice
			report.Unread = unread
		}
	}
	return nil
}

// noteSought keeps those of a trial's attempts that look for what may be the server's data.
func (w *serverWitness) noteSought(t *trial, attempts []confine.Attempt, inCall bool) {
	home, err := os.UserHomeDir()
	if err != nil {
		return
	}
	attempts = slices.Clone(attempts)
	private := t.PrivateHome()
	for i, a := range attempts {
		if private != "" && disk.Within(a.Target, private) {
			attempts[i].Target = disk.Resolve(filepath.Join(home, disk.Short(private, a.Target)))
		}
	}
	for _, a := range witness.SoughtData(attempts, inCall) {
		if !slices.Contains(w.sought, a) && !witness.Tolerates(t.stage.Process.Tolerate, t.stage.Vars, a) {
			w.sought = append(w.sought, a)
		}
	}
}

// makesAFolderAtHome reports whether a private home folder could let an attempt succeed. That
// does not move a workspace which lies in the home folder, as most do.
func (w *serverWitness) makesAFolderAtHome(a confine.Attempt) bool {
	home, err := os.UserHomeDir()
	if err != nil || a.Op != "mkdir" {
		return false
	}
	home = disk.Resolve(home)
	staysInPlace := disk.Within(a.Target, w.host.Root) && !disk.Within(home, w.host.Root)
	return disk.Within(a.Target, home) && !staysInPlace
}

// unreadable returns the places of those attempts whose files the reader would not see.
func (w *serverWitness) unreadable(data []confine.Attempt) (unread []witness.Unread, err error) {
	reader, err := w.stage(w.code, plan{power: run.Confined}, true)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	sight, err := w.host.SightOf(reader.Placement)
	if err != nil {
		return nil, err
	}
	for _, a := range data {
		file := witness.DataFile(a.Target)
		isMovedAway := w.code.build.Home && witness.OwnPlace(file) != ""
		place := witness.DataPlace(file, a.Op == "mkdir")
		isHidden := sight.Hides(file)
		switch {
		case isHidden && a.IsRead(): // a look for a secret is no reason to offer it
			continue
		case isHidden:
			place = file
		case sight.Covers(file) && !isMovedAway:
			continue
		}
		// This leaves out the state folder, where a package's own data is: its reader has that.
		refused := confine.Attempt{Op: "read", Target: place, Hidden: isHidden}
		named, _ := witness.Reads([]confine.Attempt{refused}, reader.Vars, w.host.State.Dir())
		if named != nil && !slices.Contains(unread, named[0]) {
			unread = append(unread, named[0])
		}
	}
	return unread, nil
}

// A privateHome is a trial's, with the files that it had once the server had started.
type privateHome struct {
	dir     string // "" if the trial has none
	atStart map[string]string
}

func watchHome(dir string) privateHome { return privateHome{dir: dir, atStart: contentsOf(dir)} }

func contentsOf(dir string) map[string]string {
	contents := map[string]string{}
	for _, path := range dataFilesIn(dir) {
		data, _ := limit.ReadFile(path, limit.File) // one that is too large counts by its name alone
		contents[path] = string(data)
	}
	return contents
}

// dataWritten returns a write in the real home folder for each file that has changed in the private one. With
// inDoubt it has those that the server made as it started too, which a writer that did not get far might change.
func (h privateHome) dataWritten(inDoubt bool) (writes []confine.Attempt) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	now := contentsOf(h.dir)
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if before, existed := h.atStart[path]; inDoubt || !existed || before != now[path] {
			real := disk.Resolve(filepath.Join(home, strings.TrimPrefix(path, h.dir)))
			writes = append(writes, confine.Attempt{Op: "write", Target: real})
		}
	}
	return writes
}

// dataFilesIn returns the first files at or below a path that are neither logs nor locks. It follows no link.
func dataFilesIn(root string) (files []string) {
	const most = 100
	// A part that is missing or can't be listed shows no data.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !witness.NamesALogOrLock(path) {
			files = append(files, path)
		}
		if len(files) == most {
			return fs.SkipAll
		}
		return nil
	})
	return files
}

// holdsData reports whether a server was refused something in a place of its own that has more than logs and locks.
func holdsData(refused confine.Attempt) bool {
	own := witness.OwnPlace(refused.Target)
	return own != "" && dataFilesIn(own) != nil
}
