package clients

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Wiring is toolgrade's part in the clients' files, by their paths. It is stored, so that it can be undone.
type Wiring map[string]*FileWiring

// A FileWiring is toolgrade's part in one file.
type FileWiring struct {
	Existed bool    `json:"existed"`
	MadeDir bool    `json:"made_dir,omitzero"` // its folder did not exist either
	Before  []byte  `json:"before"`            // the file without that part
	After   []byte  `json:"after"`             // the SHA-256 of the file with it
	Entries []Entry `json:"entries,omitempty"`
	Hook    string  `json:"hook,omitempty"` // the command
}

// An Entry is a server's entry that setup has rewritten or added.
type Entry struct {
	Client   string   `json:"client"`
	Keys     []string `json:"keys"`
	Original []byte   `json:"original,omitzero"` // nil if it was added
}

// An Edit is changes to clients' files that are not yet saved.
type Edit struct {
	Wiring Wiring // as it will be

	files map[string]*File
	read  map[string][]byte // what each file held
}

// Edit begins changes to a wiring, which stays as it is.
func (w Wiring) Edit() *Edit {
	e := &Edit{Wiring: Wiring{}, files: map[string]*File{}, read: map[string][]byte{}}
	maps.Copy(e.Wiring, w)
	return e
}

// open reads a file once, and notes what undoing would leave of it.
func (e *Edit) open(path string) (*File, *FileWiring, error) {
	if f := e.files[path]; f != nil {
		return f, e.Wiring[path], nil
	}
	f, err := ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	var w FileWiring
	without := *f
	if earlier := e.Wiring[path]; earlier != nil {
		w = *earlier
		w.Entries = slices.Clone(w.Entries)
		if err := w.takeOutOf(&without); err != nil {
			return nil, nil, err
		}
	}
	w.Existed = without.Data != nil
	w.Before = without.Data
	w.After = sum(f.Data)
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		w.MadeDir = true
	}
	e.files[path] = f
	e.read[path] = f.Data
	e.Wiring[path] = &w
	return f, &w, nil
}

func sum(data []byte) []byte {
	s := sha256.Sum256(data)
	return s[:]
}

// Wire makes an entry start toolgrade, and returns the entry as it then is. Its other
// members, such as the client's own switches for it, stay. Each call passes over the whole file.
func (e *Edit) Wire(c *Client, p Place, name string, l Launch) (rawjson.Object, error) {
	f, w, err := e.open(p.Path)
	if err != nil {
		return nil, err
	}
	keys := append(slices.Clone(p.Keys), name)
	members := c.wiring.entry(l)
	now := f.Object(keys...)
	differs := func(key string) bool { return !SameJSON(now.Get(key), members.Get(key)) }
	if !slices.ContainsFunc(transport, differs) {
		return now, nil // by an earlier run, or a teammate's
	}
	i := slices.IndexFunc(w.Entries, func(entry Entry) bool { return slices.Equal(entry.Keys, keys) })
	_, wrapped := c.Wrapped(now)
	entry := Entry{Client: c.Name, Keys: keys}
	err = f.edit(func(text []byte) (_ []byte, err error) {
		if wrapped && i >= 0 { // so that the user's own entry stays the original
			text, err = f.syntax().unwire(text, keys, w.Entries[i].Original)
			if err != nil {
				return nil, err
			}
		}
		text, entry.Original, err = f.syntax().wire(text, keys, members)
		return text, err
	})
	if err != nil {
		return nil, err
	}
	if i >= 0 {
		w.Entries[i] = entry
	} else {
		w.Entries = append(w.Entries, entry)
	}
	w.After = sum(f.Data)
	return f.Object(keys...), nil
}

// SameJSON reports whether two values mean the same. Either may be nil.
func SameJSON(a, b []byte) bool { return bytes.Equal(rawjson.Canonical(a), rawjson.Canonical(b)) }

// Changed returns the paths of the files that Save would write.
func (e *Edit) Changed() (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(e.files)) {
		if !bytes.Equal(e.files[path].Data, e.read[path]) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Save writes the files. Store the Wiring first: then a kill at any moment leaves
// files that are whole, and that can be undone.
func (e *Edit) Save() error {
	for _, path := range e.Changed() {
		now, err := ReadFile(path)
		if err != nil {
			return err
		}
		if !bytes.Equal(now.Data, e.read[path]) {
			err := fmt.Errorf("%s was changed meanwhile, and is left as it is", path)
			return hint.Command(err, "close the client, and try again",
				"close the client, and run `toolgrade setup` again")
		}
		if err := e.files[path].save(); err != nil {
			return err
		}
	}
	return nil
}

// Undo takes toolgrade's part out of each file, and out of w. It goes on past a file that
// it can't edit, and returns the paths of those that it changed.
func (w Wiring) Undo() (paths []string, failures error) {
	for _, path := range slices.Sorted(maps.Keys(w)) {
		changed, err := w[path].undo(path)
		if changed {
			paths = append(paths, path)
		}
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		if w[path].MadeDir {
			_ = os.Remove(filepath.Dir(path)) // unless something else is in it by now
		}
		delete(w, path)
	}
	return paths, failures
}

func (w *FileWiring) undo(path string) (changed bool, err error) {
	f, err := ReadFile(path)
	if err != nil {
		return false, err
	}
	read := f.Data
	if err := w.takeOutOf(f); err != nil {
		return false, err
	}
	if bytes.Equal(f.Data, read) {
		return false, nil
	}
	return true, f.save()
}

// takeOutOf gives a file its earlier bytes if no one has edited it since. Otherwise it
// removes only what is still toolgrade's.
func (w *FileWiring) takeOutOf(f *File) error {
	if bytes.Equal(sum(f.Data), w.After) {
		if !w.Existed {
			return f.set(nil)
		}
		return f.set(append([]byte{}, w.Before...))
	}
	for _, entry := range slices.Backward(w.Entries) {
		c, err := Named(entry.Client)
		if err != nil {
			return err
		}
		if _, ours := c.Wrapped(f.Object(entry.Keys...)); !ours {
			continue
		}
		unwire := func(text []byte) ([]byte, error) { return f.syntax().unwire(text, entry.Keys, entry.Original) }
		if err := f.edit(unwire); err != nil {
			return err
		}
	}
	return removeHook(f, w.Hook)
}
