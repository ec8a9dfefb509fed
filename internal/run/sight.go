package run

import (
	"os"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// A Sight foretells what a confined process could read, of files that need not exist yet. It grants nothing.
type Sight struct{ profile *confine.Profile }

// SightOf returns that of a placement.
func (h *Host) SightOf(p Placement) (Sight, error) {
	profile, err := h.profile(p, p.Vars.In(os.DevNull), masking{})
	return Sight{profile}, err
}

// Covers reports whether a path with no links lies in what the process is given, hidden or not.
func (s Sight) Covers(path string) bool {
	return disk.WithinAny(path, s.profile.Reads) || confine.OfTheSystem(path)
}

// Hides reports whether a path is hidden from the process, or that is in doubt.
func (s Sight) Hides(path string) bool {
	if slices.Contains(s.profile.Lift, path) {
		return false
	}
	hidden, err := s.profile.Hides(path)
	return hidden || err != nil
}

// HiddenAmong returns those of some files that are surely hidden from the process. Their paths have no links.
func (s Sight) HiddenAmong(files []string) (hidden []string, err error) {
	found, err := s.profile.Look(slices.Concat(files, s.profile.Lift), nil)
	if err != nil {
		return nil, err
	}
	open := slices.Clone(s.profile.Writes)
	for _, name := range s.profile.Lift {
		if found.Why(name) != confine.NotHidden {
			open = append(open, disk.Resolve(name))
		}
	}
	for _, file := range files {
		if found.Why(file) != confine.NotHidden && !disk.WithinAny(file, open) {
			hidden = append(hidden, file)
		}
	}
	return hidden, nil
}
