//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// A view is what a profile may read, worked out against the disk at one moment. Landlock
// grants only whole subtrees, so each folder on the way down to a hidden path is split:
// its other entries are granted one by one, and one that is made later is not.
type view struct {
	linux.View
	survey
	hidings []hiding
	expires time.Time // since a new mount moves no stamp

	// outline has the inode of each grant that a running process should not be without,
	// and each folder whose entries those are. Two views with one outline serve alike.
	outline map[string]uint64
}

// A hiding is one hidden path.
type hiding struct {
	name   string // as the profile has it
	target string // with links followed
	state  bool   // it is the state folder
}

func newView(p Profile) (*view, error) {
	v := &view{expires: time.Now().Add(keepFor), outline: map[string]uint64{}}
	var hidings []hiding
	for _, name := range v.hidden(p) {
		v.stamp(filepath.Dir(name)) // it may become a link
		hidings = append(hidings, hiding{name: name, target: disk.Resolve(name)})
		for _, link := range v.linksToFiles(name) {
			if !withinAny(link, p.Lift) {
				hidings = append(hidings, hiding{name: link, target: disk.Resolve(link)})
			}
		}
	}
	if p.State != "" {
		hidings = append(hidings, hiding{name: p.State, target: disk.Resolve(p.State), state: true})
	}
	hidings = append(hidings, hiddenInCopies(p, hidings)...)

	v.hidings = hidings

	v.HidesNames = p.Reads != nil
	if p.Reads == nil {
		v.grantAround("/", hidings)
	} else {
		for _, path := range slices.Concat(system, linux.Sinks) {
			v.grantAround(disk.Resolve(path), hidings)
		}
	}
	for _, path := range p.Reads {
		v.grantNamed(path, hidings)
	}
	for _, path := range p.Code {
		// A tool must read its own code, so what hides a folder above the code does not bind it.
		holdsCode := func(h hiding) bool { return disk.Within(path, h.name) || disk.Within(path, h.target) }
		v.grantNamed(path, without(hidings, holdsCode))
	}
	for _, path := range p.Lift {
		// By name alone, so that a link can't lift what it leads to.
		v.grantNamed(path, without(hidings, func(h hiding) bool { return !h.state && disk.Within(path, h.name) }))
	}
	for _, path := range p.Writes {
		// As it is written: nothing is hidden here, so a link that has come since the check must not be followed.
		v.stamp(path)
		v.Grants = append(v.Grants, linux.Grant{Path: path})
		v.outline[path] = inodeOf(path)
	}
	if v.err != nil {
		return nil, fmt.Errorf("looking for what to hide: %s: %w", v.failed, v.err)
	}
	return v, nil
}

func (v *view) hides(path string) bool {
	return slices.ContainsFunc(v.hidings, func(h hiding) bool { return disk.Within(path, h.target) })
}

func without(hidings []hiding, lifted func(hiding) bool) []hiding {
	return slices.DeleteFunc(slices.Clone(hidings), lifted)
}

// grantNamed grants a path that the profile names, which may be made or replaced later.
func (v *view) grantNamed(path string, hidings []hiding) {
	v.stamp(path)
	path = disk.Resolve(path)
	if v.grantAround(path, hidings) {
		v.outline[path] = inodeOf(path)
	}
}

func inodeOf(path string) uint64 {
	info, err := os.Lstat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// grantAround grants path, less what is hidden, and reports whether it granted it whole.
func (v *view) grantAround(path string, hidings []hiding) (whole bool) {
	var inside []hiding
	for _, h := range hidings {
		if disk.Within(path, h.target) {
			return false
		}
		if disk.Within(h.target, path) {
			inside = append(inside, h)
		}
	}
	if len(inside) == 0 || isFile(path) {
		v.Grants = append(v.Grants, linux.Grant{Path: path})
		return true
	}
	v.split(path, inside)
	return false
}

func isFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir()
}

// split grants the entries of a folder that has hidden paths inside it.
func (v *view) split(dir string, inside []hiding) {
	if v.HidesNames {
		v.Grants = append(v.Grants, linux.Grant{Path: dir, NamesOnly: true})
	}
	children := map[string]bool{}
	for _, entry := range v.list(dir) {
		if entry.Type()&fs.ModeSymlink == 0 { // a link is judged by where it leads
			children[filepath.Join(dir, entry.Name())] = true
		}
	}
	for _, h := range inside { // a folder that can't be listed may still be passed through
		if child := childToward(dir, h.target); !children[child] && inodeOf(child) != 0 {
			children[child] = true
		}
	}
	outlined := matters(dir, inside)
	if outlined {
		v.outline[dir+"/"] = 0
	}
	for child := range children {
		if v.grantAround(child, inside) && outlined {
			v.outline[child] = inodeOf(child)
		}
	}
}

func childToward(dir, path string) string {
	for filepath.Dir(path) != dir {
		path = filepath.Dir(path)
	}
	return path
}

// matters reports whether a new entry in a split folder is worth a restart. Those that
// merely lead to the state folder, and the temporary folder, change for other reasons.
func matters(dir string, inside []hiding) bool {
	if slices.ContainsFunc(inside, func(h hiding) bool { return !h.state && filepath.Dir(h.target) == dir }) {
		return true
	}
	temporary := dir == "/tmp" || dir == disk.Resolve(os.TempDir())
	return !temporary && !slices.ContainsFunc(inside, func(h hiding) bool { return h.state })
}

// current reports whether nothing that the view rests on has changed.
func (v *view) current() bool {
	for path, stamp := range v.stamps {
		if !stamp.Holds(path) {
			return false
		}
	}
	return time.Now().Before(v.expires)
}

// withScratch returns the view for one process, which can also read its scratch folder.
func (v *view) withScratch(scratch string) linux.View {
	covers := func(g linux.Grant) bool { return !g.NamesOnly && disk.Within(scratch, g.Path) }
	if scratch == "" || slices.ContainsFunc(v.Grants, covers) {
		return v.View
	}
	grants := append(slices.Clip(v.Grants), linux.Grant{Path: scratch})
	return linux.View{Grants: grants, HidesNames: v.HidesNames}
}

const (
	keepFor = time.Minute
	maxKept = 64
)

// A viewCache keeps the view of each profile while it is current, since the search for
// what to hide takes milliseconds. It holds only memory.
type viewCache struct {
	mu   sync.Mutex
	kept map[string]*view
}

func (c *viewCache) get(p Profile) (*view, error) {
	// The key has all that newView reads, so that no profile is given another's view.
	paths := [][]string{p.Reads, p.Code, p.Hide, p.Lift, p.Writes, p.Secrets.Workspaces, {p.Secrets.Home, p.State}}
	key := fmt.Sprintf("%t %q %q", p.Reads == nil, p.Copies, paths)

	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.kept[key]; v != nil && v.current() {
		return v, nil
	}
	delete(c.kept, key)
	v, err := newView(p)
	if err != nil {
		return nil, err
	}
	if c.kept == nil || len(c.kept) >= maxKept {
		c.kept = map[string]*view{}
	}
	c.kept[key] = v
	return v, nil
}
