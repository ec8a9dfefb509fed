package disk

import (
	"slices"
	"sync"
)

// A Sighting is a path with the stamp that it had.
type Sighting struct {
	Path  string
	Stamp Stamp
}

func (s Sighting) isStale() bool { return !s.Stamp.Holds(s.Path) }

// A watch costs as much as several passes over the stats, so it is for a large set that is
// asked about again and again.
const (
	minWatched        = 100
	passesBeforeWatch = 8
)

// Sightings are the stamps of a set of files and folders. They are safe for concurrent use.
//
// For a large set, the kernel is asked to tell of whatever touches one. A watch never says
// that a stamp holds or has moved: it only spares the stat of a file that nothing has touched.
type Sightings struct {
	all []Sighting

	mu          sync.Mutex
	passes      int // over all the stats, since there was last a watch
	watch       *watch
	unwatchable bool
}

// NewSightings takes over a list. A folder in it must have been stamped before its entries were read.
func NewSightings(all []Sighting) *Sightings { return &Sightings{all: all} }

// Hold reports whether every stamp holds.
func (s *Sightings) Hold() bool { return !slices.ContainsFunc(s.inDoubt(), Sighting.isStale) }

// Close ends any watch now, and not when the set is collected. Hold then takes every stat.
func (s *Sightings) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch != nil {
		s.watch.close()
		s.watch = nil
	}
	s.unwatchable = true
}

// inDoubt returns those whose stamps may have moved.
func (s *Sightings) inDoubt() []Sighting {
	if len(s.all) < minWatched {
		return s.all
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch != nil {
		if doubted, ok := s.watch.inDoubt(); ok {
			return doubted
		}
		s.watch.close()
		s.watch = nil
		s.passes = 0
	}
	s.passes++
	if s.passes > passesBeforeWatch && !s.unwatchable {
		s.watch = newWatch(s.all)
		s.unwatchable = s.watch == nil
	}
	return s.all
}
