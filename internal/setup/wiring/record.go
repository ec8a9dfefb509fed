package wiring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A record is what the files themselves can't tell. It has names and paths, and no value of a client's.
type record struct {
	Version int              `json:"version"`
	Folder  string           `json:"folder"`
	Inode   uint64           `json:"inode"` // by which the folder is known after it is renamed
	Parts   []Part           `json:"parts"`
	Found   map[string]notes `json:"found"` // by the file's path
}

// notes say what was there, and empty, before a part went into it. All else that taking a part
// out leaves empty was made for it, and goes with it.
type notes map[string]shape

// The keys of notes are these, and a [noteKey] for each object or array.
const (
	fileNote   = "file"
	folderNote = "folder"
)

func noteKey(keys []string) string { return fmt.Sprintf("%q", keys) }

// A shape is a way of being empty.
type shape string

const (
	tight  shape = "tight"  // a list with nothing between its brackets
	spaced shape = "spaced" // a list with white space or comments between them
	blank  shape = "blank"  // a file with no more than white space, or a folder
	object shape = "object" // a file with no key
)

const (
	recordVersion = 1
	recordSuffix  = ".wiring.json"
)

func recordPath(places workspace.Places) string {
	return strings.TrimSuffix(places.State.Setup(places.Main), ".json") + recordSuffix
}

func recordsFolder(places workspace.Places) string { return filepath.Dir(recordPath(places)) }

func sharedLockPath(places workspace.Places) string {
	return filepath.Join(recordsFolder(places), "wiring.lock")
}

func loadRecord(path string) (r record, found bool, err error) {
	r.Found = map[string]notes{}
	found, err = load(path, &r, &r.Version)
	return r, found, err
}

// load reads a stored file into a value, of which version is a field.
func load[T any](path string, into *T, version *int) (found bool, err error) {
	data, err := limit.ReadFile(path, 4*limit.Message)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err == nil && *version != recordVersion {
		err = errors.New("it is from a newer release")
	}
	if err != nil {
		return false, hint.Wrap(fmt.Errorf("%s: %w", path, err), "upgrade toolgrade, or delete that file")
	}
	return true, nil
}

// otherRecords returns those of other repositories that can be read, by their paths.
func otherRecords(places workspace.Places) map[string]record {
	others := map[string]record{}
	for _, path := range storedFiles(places, recordSuffix) {
		if r, found, _ := loadRecord(path); found && path != recordPath(places) {
			others[path] = r
		}
	}
	return others
}

func storedFiles(places workspace.Places, suffix string) (paths []string) {
	entries, _ := os.ReadDir(recordsFolder(places)) // there may be none
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(recordsFolder(places), entry.Name()))
		}
	}
	return paths
}

// movedTo returns the record with the paths that its files have after its folder is renamed.
func (r record) movedTo(folder string) record {
	moved := record{Found: map[string]notes{}}
	for _, p := range r.Parts {
		p.Path = rebase(p.Path, r.Folder, folder)
		moved.Parts = append(moved.Parts, p)
	}
	for path, n := range r.Found {
		moved.Found[rebase(path, r.Folder, folder)] = n
	}
	return moved
}

func rebase(path, from, to string) string {
	if !disk.Within(path, from) {
		return path
	}
	return filepath.Join(to, path[len(from):])
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
