package pin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
)

// Changes says how now differs from the tree with the sum before, if that is still known here.
func (s *Store) Changes(before string, now *Tree) []string {
	old := s.recall(before)
	if old == nil || now == nil {
		return []string{"its code changed"}
	}
	return compare(old, now)
}

// A listing stands in for the copy of code that runs in place, so that a change can be named.
type listing struct {
	Version int             `json:"version"`
	Files   []filetree.File `json:"files"`
}

func (s *Store) listingPath(sum string) string { return s.Path(sum) + ".json" }

func (s *Store) list(t *Tree) error {
	data, err := json.Marshal(listing{Version: 1, Files: t.Files})
	if err != nil {
		return err
	}
	return disk.Replace(s.listingPath(t.Sum), data, 0o600)
}

// recall returns the tree with a sum, from its copy or its listing, or nil.
func (s *Store) recall(sum string) *Tree {
	if sum == "" {
		return &Tree{}
	}
	dir := s.Path(sum)
	if t, err := s.hasher.Folder(dir, nil); err == nil && t.Sum == sum {
		return t
	}
	var l listing
	data, err := limit.ReadFile(s.listingPath(sum), limit.Message)
	if err != nil || json.Unmarshal(data, &l) != nil || filetree.Sum(l.Files) != sum {
		return nil
	}
	return &Tree{Base: dir, Files: l.Files, Sum: sum}
}

func compare(old, now *Tree) []string {
	was := map[string]filetree.File{}
	for _, f := range old.Files {
		was[f.Path] = f
	}
	var changes []string
	for _, f := range now.Files {
		switch before, ok := was[f.Path]; {
		case !ok:
			changes = append(changes, f.Path+" was added")
		case before.Sum == f.Sum && before.Kind != f.Kind:
			changes = append(changes, f.Path+" changed its executable bit")
		case before != f && sameButLineEnds(filepath.Join(old.Base, f.Path), filepath.Join(now.Base, f.Path)):
			changes = append(changes, f.Path+" changed in its line ends (CRLF and LF) only")
		case before != f:
			changes = append(changes, f.Path+" changed")
		}
		delete(was, f.Path)
	}
	for _, f := range old.Files {
		if _, gone := was[f.Path]; gone {
			changes = append(changes, f.Path+" was removed")
		}
	}
	if most := 10; len(changes) > most {
		return append(changes[:most], fmt.Sprintf("%d more files changed", len(changes)-most))
	}
	return changes
}

func sameButLineEnds(a, b string) bool {
	x, errX := limit.ReadFile(a, limit.File)
	y, errY := limit.ReadFile(b, limit.File)
	unix := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) }
	// Where they are the same, one has been edited since it was hashed.
	return errX == nil && errY == nil && !bytes.Equal(x, y) && bytes.Equal(unix(x), unix(y))
}
