package setup

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
)

// Undone has the clients' files that [Undo] has changed.
type Undone struct {
	Restored []string `json:"restored"`
	Removed  []string `json:"removed"` // setup had made them
}

// Undo takes toolgrade out of the clients' files, and says what it has done, even
// with an error. It ends the hook's authority first, so that a kill halfway leaves only more prompts.
func Undo(dir string, progress func(step string)) (Undone, error) {
	undone := Undone{Restored: []string{}, Removed: []string{}}
	places, dir, err := locate(dir)
	if err != nil {
		return undone, err
	}
	w, err := wiring.Open(places, waiting(progress))
	if err != nil {
		return undone, err
	}
	defer w.Close()
	old, _ := w.Old() // the undoing reports that
	unreturned := handBack(context.Background(), places, dir, serversBehind(places, dir, clients.All, old), progress)
	if err := os.Remove(places.State.Setup(places.Main)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return undone, err
	}
	changed, err := w.Undo()
	for _, path := range changed {
		if disk.Exists(path) {
			undone.Restored = append(undone.Restored, shortPath(places, path))
		} else {
			undone.Removed = append(undone.Removed, shortPath(places, path))
		}
	}
	return undone, errors.Join(err, unreturned, os.RemoveAll(places.State.SetupTrial(places.Main)))
}
