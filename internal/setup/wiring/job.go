package wiring

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A job brings the files of some clients to what is wanted.
type job struct {
	places workspace.Places
	want   Want
	stub   string
	repo   repository
	writer writer
	files  map[string]*file

	record  record
	former  string  // the path of the record from before the folder was renamed, or ""
	claimed partSet // by other repositories

	old       oldRecord
	restoring map[string]bool // the old entries that are to be restored, by their file and keys
	undoing   bool            // all of them are
}

func newJob(places workspace.Places, want Want) (*job, error) {
	stub, err := StubPath()
	if err != nil {
		return nil, err
	}
	j := &job{places: places, want: want, stub: stub, repo: repositoryOf(places.Root), files: map[string]*file{}}
	j.writer = writer{state: recordsFolder(places), git: j.repo.common}

	var recorded bool
	j.record, recorded, err = loadRecord(recordPath(places))
	if err != nil {
		return nil, err
	}
	j.old, err = loadOldRecord(places)
	if err != nil {
		return nil, err
	}
	j.restoring = map[string]bool{}
	for _, e := range want.Restore {
		j.restoring[e.Place.Path+noteKey(append(slices.Clone(e.Place.Keys), e.Name))] = true
	}
	others := otherRecords(places)
	for path, other := range others {
		if !recorded && other.Inode == inodeOf(places.Main) && isGone(other.Folder) {
			j.record = other.movedTo(places.Main)
			j.former = path
		}
	}
	delete(others, j.former)
	j.findFiles()

	j.claimed = partSet{}
	for _, other := range others {
		if !isGone(other.Folder) {
			maps.Copy(j.claimed, setOf(other.Parts))
		}
	}

	// A folder that has parts and no record has been moved, or its record has been deleted. What
	// it had under another path can then be told only by that path's being gone.
	unrecorded := !recorded && j.former == "" && j.hasOwnParts()
	if own := j.files[clients.Claude.Places(places.Root)[0].Path]; own != nil {
		own.sweep = unrecorded
	}
	// A folder that was never wired changes nothing, not even for one that is gone.
	if !recorded && !unrecorded && j.former == "" {
		for _, other := range others {
			maps.Copy(j.claimed, setOf(other.Parts))
		}
	}
	return j, nil
}

// findFiles lists each file that is to have a part, or may have one.
func (j *job) findFiles() {
	note := func(client, path string, keys []string) *file {
		if j.files[path] == nil {
			j.files[path] = &file{path: path, client: client, tables: map[string][]string{}}
		}
		if keys != nil {
			j.files[path].tables[noteKey(keys)] = keys
		}
		return j.files[path]
	}
	for _, c := range j.want.Clients {
		folders := []string{j.places.Root, j.places.Main}
		if c == clients.Claude && j.repo.mainTop != "" {
			folders = append(folders, j.repo.mainTop)
		}
		for _, folder := range folders {
			for _, place := range c.Places(folder) {
				note(c.Name, place.Path, place.Keys)
			}
			if c == clients.Claude {
				note(c.Name, localSettings(folder), nil)
			}
		}
	}
	for _, p := range j.record.Parts {
		if j.isFor(p.Client) {
			note(p.Client, p.Path, p.Keys)
		}
	}
	for path, old := range j.old.Content.Wiring {
		for _, e := range old.Entries {
			if j.isFor(e.Client) || j.restores(path, e) {
				note(e.Client, path, nil)
			}
		}
	}
	seen := partSet{}
	for _, p := range j.want.Parts {
		if f := note(p.Client, p.Path, p.Keys); !seen.has(p) {
			f.want = append(f.want, p)
		}
		seen[p.id()] = true
	}
}

func (j *job) isFor(client string) bool {
	return slices.ContainsFunc(j.want.Clients, func(c *clients.Client) bool { return c.Name == client })
}

func (j *job) isInProject(path string) bool {
	return disk.Within(path, j.places.Root) || disk.Within(path, j.places.Main)
}

// hasOwnParts reports whether a file in the project has a part that neither git nor another workspace brought.
func (j *job) hasOwnParts() bool {
	for path, f := range j.files {
		if !j.isInProject(path) {
			continue
		}
		now, _ := read(path) // whoever edits it reports its faults
		parts := slices.DeleteFunc(f.partsIn(now.text), j.claimed.has)
		if len(parts) > 0 && len(slices.DeleteFunc(parts, j.teammates(f).has)) > 0 {
			return true
		}
	}
	return false
}

// teammates returns the parts of a file that git has committed, and that this user did not put in.
func (j *job) teammates(f *file) partSet {
	if !j.isInProject(f.path) {
		return nil
	}
	text, _ := committed(f.path)
	return setOf(slices.DeleteFunc(f.partsIn(text), setOf(j.record.Parts).has))
}

// edit returns what a file is to hold, given what it holds now. It adds to n what undoing needs.
func (j *job) edit(f *file, now content, n notes) (content, error) {
	if !j.isKnown(f) && !mayHaveParts(now.text) {
		return now, nil
	}
	if err := check(f.path, now.text); err != nil {
		return now, err
	}
	next, err := j.takeOutOld(f, now, n)
	if err != nil {
		return now, err
	}
	if next != now {
		if err := checkEdited(f.path, next.text); err != nil {
			return now, err
		}
	}
	teammates := j.teammates(f)
	next = f.takeOut(next, n, j.stub, func(p Part) bool { return j.claimed.has(p) || teammates.has(p) })
	next, err = f.putIn(next, n, j.stub, j.places.Root)
	if err != nil || next == now {
		return now, err
	}
	return next, checkEdited(f.path, next.text)
}

func checkEdited(path, text string) error {
	if err := check(path, text); err != nil {
		return fmt.Errorf("setup can't edit a file as it is written, since it would then be faulty: %w", err)
	}
	return nil
}

// isKnown reports whether a file is to have a part, or is recorded as having one.
func (j *job) isKnown(f *file) bool {
	isHere := func(p Part) bool { return p.Path == f.path }
	return len(f.want) > 0 || slices.ContainsFunc(j.record.Parts, isHere) || j.old.Content.Wiring[f.path] != nil
}

func (j *job) sortedFiles() []*file {
	var files []*file
	for _, path := range slices.Sorted(maps.Keys(j.files)) {
		files = append(files, j.files[path])
	}
	return files
}

// read is [read], but a file that can't be read has no parts unless one is known of or wanted.
func (j *job) read(f *file) (content, error) {
	now, err := read(f.path)
	if !j.isKnown(f) {
		return now, nil
	}
	return now, err
}

func (j *job) notesOf(f *file) notes {
	n := notes{}
	maps.Copy(n, j.record.Found[f.path])
	return n
}

// preview returns the files that would change, and the paths of those among them that are new.
func (j *job) preview() (changes, made []string, err error) {
	for _, f := range j.sortedFiles() {
		now, err := j.read(f)
		if err != nil {
			return nil, nil, err
		}
		next, err := j.edit(f, now, j.notesOf(f))
		if err != nil {
			return nil, nil, err
		}
		if next != now {
			changes = append(changes, f.path)
		}
		if next.exists && !now.exists {
			made = append(made, f.path)
		}
	}
	return changes, made, nil
}

// run writes the files. The record has each part before its file does, and until its file has
// lost it. excluded are the paths whose lines in git's exclude file stay even if they are not there.
func (j *job) run(excluded []string) (changes []string, failures error) {
	wanted := setOf(j.want.Parts)
	for _, f := range j.sortedFiles() {
		teammates := partSet{}
		if len(f.want) > 0 {
			teammates = j.teammates(f)
		}
		recorded := setOf(j.record.Parts)
		for _, p := range f.want {
			if !recorded.has(p) && !teammates.has(p) {
				j.record.Parts = append(j.record.Parts, p)
			}
		}
		changed, err := j.write(f)
		if changed {
			changes = append(changes, f.path)
		}
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		j.record.Parts = slices.DeleteFunc(j.record.Parts, func(p Part) bool { return p.Path == f.path && !wanted.has(p) })
		if len(f.want) == 0 {
			delete(j.record.Found, f.path)
		}
		j.forgetOld(f)
	}
	return changes, errors.Join(failures, j.dropSpentExclusions(excluded), j.saveRecord(), j.saveOldRecord())
}

// write edits one file, under the lock that its client takes if it has one.
func (j *job) write(f *file) (changed bool, err error) {
	now, err := j.read(f)
	if err != nil {
		return false, err
	}
	next, err := j.edit(f, now, j.notesOf(f))
	if err != nil {
		return false, err
	}
	if next == now {
		j.removeMadeFolder(f, now)
		return false, nil
	}
	foundEmpty := j.foundFolderEmpty(f)
	if isClaudeCodesOwn(f.path) {
		unlock, err := lockAsClaudeCode(f.path)
		if err != nil {
			return false, err
		}
		defer unlock()
	}
	err = j.writer.update(f.path, func(now content) (content, error) {
		n := j.notesOf(f)
		var err error
		if next, err = j.edit(f, now, n); err != nil {
			return now, err
		}
		if foundEmpty {
			n[folderNote] = blank
		}
		j.record.Found[f.path] = n
		return next, j.saveRecord()
	})
	if err != nil {
		return false, err
	}
	j.removeMadeFolder(f, next)
	return true, nil
}

// foundFolderEmpty reports whether a file's folder was there before setup first wrote to it, and may be left empty.
func (j *job) foundFolderEmpty(f *file) bool {
	if _, touched := j.record.Found[f.path]; touched {
		return false // the notes have it already, if so
	}
	if old := j.old.Content.Wiring[f.path]; old != nil {
		return !old.MadeDir
	}
	entries, err := os.ReadDir(filepath.Dir(f.path))
	return err == nil && len(entries) == 0
}

// removeMadeFolder removes the folder of a file that has gone with our parts, if it is empty and was not found so.
func (j *job) removeMadeFolder(f *file, now content) {
	n, touched := j.record.Found[f.path]
	folder := filepath.Dir(f.path)
	isClients := j.isInProject(filepath.Dir(folder)) || filepath.Dir(folder) == j.repo.mainTop
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		return
	}
	if touched && isClients && !now.exists && n[folderNote] == "" {
		_ = os.Remove(folder) // unless something else is in it
	}
}

func (j *job) saveRecord() error {
	next := content{}
	if len(j.record.Parts) > 0 {
		j.record.Version = recordVersion
		j.record.Folder = j.places.Main
		j.record.Inode = inodeOf(j.record.Folder)
		data, err := json.Marshal(j.record, json.Deterministic(true))
		if err != nil {
			return err
		}
		next = content{text: string(data), exists: true}
	}
	if err := j.writer.set(recordPath(j.places), next); err != nil || j.former == "" {
		return err
	}
	return j.writer.set(j.former, content{})
}
