//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
)

const (
	keepFor = time.Minute
	maxKept = 64
)

// A viewCache keeps the view of each profile while it is current. It keeps the searches
// apart, since many profiles share one, and a large workspace's takes far longer than the rest.
type viewCache struct {
	mu       sync.Mutex
	views    map[string]*view
	findings map[string]*finding
}

// A finding is a search that has ended.
type finding struct {
	*search
	sightings *disk.Sightings
}

func (c *viewCache) get(p Profile) (*view, error) {
	// The key has all that build reads, so that no profile is given another's view.
	lists := [][]string{{strconv.FormatBool(p.Reads == nil)}, p.Reads, p.Code, p.Hide, p.Lift, p.Writes}
	for _, copied := range p.Copies {
		lists = append(lists, []string{copied.Path, copied.Of})
	}
	var patterns []unread.Pattern
	if p.Unread != nil {
		patterns = p.Unread()
	}
	key := keyOf(p, append(lists, listsOf(patterns)...)...)

	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.views[key]; v != nil {
		if v.current() {
			return v, nil
		}
		v.spare.Close()
		delete(c.views, key)
	}
	v, err := c.build(p, patterns)
	if err != nil {
		return nil, err
	}
	if c.views == nil || len(c.views) >= maxKept {
		c.dropViews()
	}
	c.views[key] = v
	return v, nil
}

// keyOf names all that a search reads of a profile, and some more lists. Each call makes a key, so it
// does not quote: no path has a zero byte, and each list begins with its length.
func keyOf(p Profile, more ...[]string) string {
	s := p.Secrets
	path := os.Getenv("PATH")
	var key strings.Builder
	for _, list := range append(more, s.Workspaces, s.Folders, s.Toolchains, []string{s.Home, p.State, path}) {
		key.WriteString(strconv.Itoa(len(list)) + "\x00")
		for _, item := range list {
			key.WriteString(item)
			key.WriteByte(0)
		}
	}
	return key.String()
}

// listsOf returns patterns as parts of a key. Each begins with an empty item, as no list of paths does.
func listsOf(patterns []unread.Pattern) (lists [][]string) {
	for _, p := range patterns {
		lists = append(lists, append([]string{"", p.Dir, p.Glob}, p.Except...))
	}
	return lists
}

func (c *viewCache) dropViews() {
	for _, v := range c.views {
		v.spare.Close()
	}
	c.views = map[string]*view{}
}

func (c *viewCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropViews()
	for _, f := range c.findings {
		f.sightings.Close()
	}
	c.findings = nil
}

// find returns the secrets in some regions of a profile's roots, as they are now.
func (c *viewCache) find(p Profile, regions []string) (*finding, error) {
	return c.kept(keyOf(p, regions), func(earlier *search) *search { return newSearch(p, leadingTo(regions), earlier) })
}

// findUnread returns what some patterns name, as it is now. Those of each Dir have a search of their
// own, so that a change in the home folder does not repeat the search of a large workspace.
func (c *viewCache) findUnread(p Profile, patterns []unread.Pattern, readable []string) (all []*finding, err error) {
	byDir := map[string][]unread.Pattern{}
	for _, pattern := range patterns {
		byDir[pattern.Dir] = append(byDir[pattern.Dir], pattern)
	}
	for _, group := range byDir {
		key := keyOf(p, append(listsOf(group), readable)...)
		found, err := c.kept(key, func(earlier *search) *search {
			return searchUnread(group, p.State, readable, earlier)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	return all, nil
}

// kept returns the finding with a key, and searches again if anything that it rests on has changed.
func (c *viewCache) kept(key string, searchAgain func(earlier *search) *search) (*finding, error) {
	earlier := &search{}
	if kept := c.findings[key]; kept != nil {
		if kept.sightings.Hold() {
			return kept, nil
		}
		kept.sightings.Close()
		earlier = kept.search
	}
	s := searchAgain(earlier)
	if s.err != nil {
		return nil, s.err
	}
	seen := make([]disk.Sighting, 0, len(s.stamps))
	for path, stamp := range s.stamps {
		seen = append(seen, disk.Sighting{Path: path, Stamp: stamp})
	}
	if c.findings == nil || len(c.findings) >= maxKept {
		c.findings = map[string]*finding{}
	}
	c.findings[key] = &finding{search: s, sightings: disk.NewSightings(seen)}
	return c.findings[key], nil
}
