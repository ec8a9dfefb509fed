package wiring

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// An OldEntry is one that the earlier release rewrote or added, and that still starts toolgrade.
type OldEntry struct {
	Client *clients.Client
	Place  clients.Place
	Name   string
	// Restored is the entry as the user wrote it, with any token that has been added or renewed
	// since, as JSON. It is nil for an entry that the release added, which restoring removes.
	Restored []byte
	// Committed says that git has committed the rewritten entry, so that restoring it makes a change to commit.
	Committed bool
}

// An oldRecord is how the earlier release kept what undoes its setup.
type oldRecord struct {
	Version int `json:"version"`
	Content struct {
		Wiring map[string]*oldFile `json:"wiring"`
	} `json:"content"`

	path string // where it is stored, or "" if there is none
}

type oldFile struct {
	Existed bool       `json:"existed"`
	MadeDir bool       `json:"made_dir,omitzero"`
	Before  []byte     `json:"before,omitzero"` // the file without the release's part
	After   []byte     `json:"after,omitzero"`  // the SHA-256 of the file with it
	Entries []oldEntry `json:"entries,omitempty"`
	Hook    string     `json:"hook,omitempty"`
}

type oldEntry struct {
	Client   string   `json:"client"`
	Keys     []string `json:"keys"`
	Original []byte   `json:"original,omitzero"` // nil if it was added; in TOML, only its header
}

func (f *oldFile) isUnedited(now content) bool {
	sum := sha256.Sum256([]byte(now.text))
	return bytes.Equal(sum[:], f.After)
}

func loadOldRecord(places workspace.Places) (oldRecord, error) {
	r, err := loadOldRecordAt(places.State.SetupProgress(places.Root))
	if r.path != "" || err != nil {
		return r, err
	}
	return oldRecordBeforeRename(places), nil
}

func loadOldRecordAt(path string) (r oldRecord, err error) {
	found, err := load(path, &r, &r.Version)
	if !found {
		return oldRecord{}, err
	}
	r.path = path
	maps.DeleteFunc(r.Content.Wiring, func(_ string, f *oldFile) bool { return f == nil })
	return r, nil
}

// oldRecordBeforeRename looks for the record of a folder that is gone, and that had a file with
// the very bytes that this one has. It takes none if there are several.
func oldRecordBeforeRename(places workspace.Places) oldRecord {
	var found []oldRecord
	for _, path := range storedFiles(places, ".undo.json") {
		r, _ := loadOldRecordAt(path) // one that can't be read is another's concern
		folder := r.folder(places)
		if folder == "" || !isGone(folder) {
			continue
		}
		moved := map[string]*oldFile{}
		matches := false
		for was, f := range r.Content.Wiring {
			path := rebase(was, folder, places.Root)
			moved[path] = f
			if path != was {
				now, _ := read(path)
				matches = matches || f.isUnedited(now)
			}
		}
		r.Content.Wiring = moved
		if matches {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		return oldRecord{}
	}
	return found[0]
}

// folder returns the one that the record is named for, if one of its files lies in it.
func (r oldRecord) folder(places workspace.Places) string {
	for path := range r.Content.Wiring {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if places.State.SetupProgress(path) == r.path {
				return path
			}
		}
	}
	return ""
}

// Old returns the entries that the earlier release wired. It writes nothing.
func (w *Wiring) Old() (list []OldEntry, err error) {
	r, err := loadOldRecord(w.places)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(r.Content.Wiring)) {
		entries, err := r.Content.Wiring[path].list(path, w.places.Root)
		if err != nil {
			return nil, err
		}
		list = append(list, entries...)
	}
	return list, nil
}

func (f *oldFile) list(path, root string) (list []OldEntry, err error) {
	now, err := read(path)
	if err != nil || len(f.Entries) == 0 {
		return nil, err
	}
	if err := check(path, now.text); err != nil {
		return nil, err
	}
	restored, err := f.restore(path, root, now, func(oldEntry) bool { return true })
	if err != nil {
		return nil, err
	}
	parsed, err := clients.ParseFile(path, []byte(restored.text))
	if err != nil {
		return nil, err
	}
	inGit := map[string]bool{}
	if text, found := committed(path); found && check(path, text) == nil {
		for _, e := range f.wiredIn(parse(path, text, nil)) {
			inGit[noteKey(e.Keys)] = true
		}
	}
	tables := map[string]rawjson.Object{}
	for _, e := range f.wiredIn(parse(path, now.text, nil)) {
		c, err := clients.Named(e.Client)
		if err != nil {
			return nil, err
		}
		keys, name := e.Keys[:len(e.Keys)-1], e.Keys[len(e.Keys)-1]
		if tables[noteKey(keys)] == nil {
			tables[noteKey(keys)] = parsed.Object(keys...)
		}
		isShared := func(p clients.Place) bool { return p.Shared && p.Path == path && slices.Equal(p.Keys, keys) }
		list = append(list, OldEntry{
			Client:    c,
			Place:     clients.Place{Path: path, Keys: keys, Shared: slices.ContainsFunc(c.Places(root), isShared)},
			Name:      name,
			Restored:  tables[noteKey(keys)].Get(name),
			Committed: inGit[noteKey(e.Keys)],
		})
	}
	return list, nil
}

// wiredIn returns the recorded entries that still run `serve`, whatever the program is called.
func (f *oldFile) wiredIn(d *document) []oldEntry {
	return slices.DeleteFunc(slices.Clone(f.Entries), func(e oldEntry) bool {
		words := d.words(d.get(d.top, e.Keys...))
		return len(words) < 2 || words[1] != "serve" || !slices.Contains(words, "--client")
	})
}

// restores reports whether the job is to restore an entry of a file.
func (j *job) restores(path string, e oldEntry) bool {
	return j.undoing || j.restoring[path+noteKey(e.Keys)]
}

// isOldHook reports whether a command is the earlier release's hook, which is to go. It stays
// until a new hook takes its place, since that release's entries need one.
func (j *job) isOldHook(f *file, command string) bool {
	old := j.old.Content.Wiring[f.path]
	program, isHook := strings.CutSuffix(command, " hook")
	isRecorded := old != nil && old.Hook == command
	isOurs := isRecorded || filepath.Base(strings.Trim(program, "'")) == "toolgrade"
	if !isHook || !isOurs {
		return false
	}
	isNewHook := func(p Part) bool { return p.Kind == KindHook }
	return j.undoing || slices.ContainsFunc(j.want.Parts, isNewHook)
}

// takeOutOld returns a file without those of the earlier release's parts that are to go.
func (j *job) takeOutOld(f *file, now content, n notes) (content, error) {
	old := j.old.Content.Wiring[f.path]
	if filepath.Base(f.path) == localSettingsName {
		if old != nil && old.isUnedited(now) && j.isOldHook(f, old.Hook) {
			return content{text: string(old.Before), exists: old.Existed}, nil
		}
		d := parse(f.path, now.text, n)
		d.takeOutHooks(func(command string) bool { return j.isOldHook(f, command) })
		return without(d, now), nil
	}
	if old == nil {
		return now, nil
	}
	return old.restore(f.path, j.places.Root, now, func(e oldEntry) bool { return j.restores(f.path, e) })
}

// forgetOld drops from the old record what a file no longer has, and a copy of the file that is out of date.
func (j *job) forgetOld(f *file) {
	old := j.old.Content.Wiring[f.path]
	if old == nil {
		return
	}
	now, err := read(f.path)
	if err != nil || check(f.path, now.text) != nil {
		return
	}
	if !old.isUnedited(now) {
		old.Before = nil
		old.After = nil
	}
	old.Entries = old.wiredIn(parse(f.path, now.text, nil))
	if j.isOldHook(f, old.Hook) {
		old.Hook = ""
	}
	if len(old.Entries) == 0 && old.Hook == "" {
		delete(j.old.Content.Wiring, f.path)
	}
}

func (j *job) saveOldRecord() error {
	if j.old.path == "" {
		return nil
	}
	if len(j.old.Content.Wiring) == 0 {
		return j.writer.set(j.old.path, content{})
	}
	data, err := json.Marshal(j.old, json.Deterministic(true))
	if err != nil {
		return err
	}
	path := j.places.State.SetupProgress(j.places.Root)
	if err := j.writer.set(path, content{text: string(data), exists: true}); err != nil || path == j.old.path {
		return err
	}
	return j.writer.set(j.old.path, content{})
}
