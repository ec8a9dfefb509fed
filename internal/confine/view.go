//go:build linux && (amd64 || arm64)

package confine

import (
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// A view is what a profile may read, worked out against the disk at one moment. Landlock
// grants only whole subtrees, so each folder on the way down to a hidden path is split:
// its other entries are granted one by one, and one that is made later is not.
type view struct {
	linux.View
	survey
	found   *finding
	ruled   []*finding // of what a client's rules name
	spare   linux.Spare
	expires time.Time // since a new mount moves no stamp

	hidden  map[string][]hiding // by target
	forks   map[string]*fork    // by folder
	visited map[string]bool     // each path that was granted, or split
	tempDir string

	// outline has the inode of each grant that a running process should not be without,
	// and each folder whose entries those are. Two views with one outline serve alike.
	outline map[string]uint64
}

// A fork is a folder that has hidden paths inside it.
type fork struct {
	toward      []string // its entries that are hidden, or are forks
	besideAFile bool     // one of its own entries is hidden, other than the state folder
	aboveState  bool
}

// build works out a profile's view. Its cost is linear in the hidden paths and their neighbours.
func (c *viewCache) build(p Profile, patterns []unread.Pattern) (*view, error) {
	v := &view{
		expires: time.Now().Add(keepFor),
		tempDir: disk.Resolve(os.TempDir()),
		hidden:  map[string][]hiding{},
		forks:   map[string]*fork{},
		visited: map[string]bool{},
		outline: map[string]uint64{},
	}
	v.HidesNames = p.Reads != nil
	v.StandIns = map[string]string{}
	always := []string{"/"}
	if p.Reads != nil {
		always = slices.Concat(system, linux.Sinks)
	}

	var readable []string
	for _, path := range slices.Concat(always, p.Reads, p.Code, p.Lift) {
		readable = append(readable, v.resolve(path))
	}
	for _, copied := range p.Copies {
		readable = append(readable, copied.Of)
	}
	if len(p.Secrets.Folders) > 0 {
		// A folder such as ~/.ssh is hidden whole, or let through whole by its exact name, so it is not searched.
		own := v.ownSecrets(p.Secrets)
		isOwn := func(folder string) bool { return disk.WithinAny(folder, own) }
		p.Secrets.Folders = slices.DeleteFunc(slices.Clone(p.Secrets.Folders), isOwn)
	}
	var err error
	v.found, err = c.find(p, p.regionsOf(readable))
	if err != nil {
		return nil, err
	}
	v.ruled, err = c.findUnread(p, patterns, readable)
	if err != nil {
		return nil, err
	}
	hidings := slices.Concat(v.ruledHidings(p), v.fixedHidings(p, p.Lift), v.found.hidings)
	for _, h := range slices.Concat(hidings, hiddenInCopies(p, hidings)) {
		v.hide(h)
	}

	nothing := func(hiding) bool { return false }
	for _, path := range always {
		if path = v.resolve(path); v.grant(path, nothing) {
			v.outline[path] = 0 // so that a rule which comes to hide all of it is noticed
		}
	}
	for _, path := range p.Reads {
		v.grantNamed(path, nothing)
	}
	for _, path := range p.Code {
		// A tool must read its own code, so what hides a folder above the code does not bind it.
		v.grantNamed(path, func(h hiding) bool { return disk.Within(path, h.name) || disk.Within(path, h.target) })
	}
	for _, path := range p.Lift {
		// By name alone, so that a link can't lift what it leads to.
		v.grantNamed(path, func(h hiding) bool { return !h.state && !h.ruled && disk.Within(path, h.name) })
	}
	for _, path := range p.Writes {
		// As it is written: nothing is hidden here, so a link that has come since the check must not be followed.
		v.stamp(path)
		v.Grants = append(v.Grants, linux.Grant{Path: path})
		v.outline[path] = inodeOf(path)
	}
	for path := range v.StandIns {
		// The real file is readable here, and a writer that saved the stand-in would lose the credential.
		if v.visited[path] || disk.WithinAny(path, p.Writes) {
			delete(v.StandIns, path)
		}
	}
	v.dropNeedless(&v.found.survey) // since each call takes the stat of the rest
	return v, v.err
}

// ruledHidings returns what a client's rules hide from a profile.
func (v *view) ruledHidings(p Profile) (hidings []hiding) {
	var code []string
	for _, path := range p.Code {
		code = append(code, v.resolve(path))
	}
	for _, found := range v.ruled {
		hidings = append(hidings, found.hidings...)
	}
	return slices.DeleteFunc(hidings, func(h hiding) bool { return isOwnPackage(h.target, code) })
}

// hide notes a hiding, and makes each folder above it a fork.
func (v *view) hide(h hiding) {
	v.hidden[h.target] = append(v.hidden[h.target], h)
	isNew := true
	for path := h.target; path != filepath.Dir(path); path = filepath.Dir(path) {
		f, known := v.forks[filepath.Dir(path)]
		if !known {
			f = &fork{}
			v.forks[filepath.Dir(path)] = f
		}
		if isNew {
			f.toward = append(f.toward, path)
		}
		isNew = !known
		if h.state {
			f.aboveState = true
		} else if path == h.target {
			f.besideAFile = true
		}
	}
}

// over returns the hidings of a path with no links, and of the folders above it.
func (v *view) over(path string) []hiding {
	hidings := slices.Clone(v.hidden[path])
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		hidings = append(hidings, v.hidden[path]...)
	}
	return hidings
}

// hides reports whether a path with no links, which can't be read, is hidden. If no search
// came to its folder, its name decides.
func (v *view) hides(p Profile, path string) bool {
	if len(v.over(path)) > 0 {
		return true
	}
	_, searched := v.found.folders[filepath.Dir(path)]
	return !searched && isFile(path) && p.wouldBeSecret(path)
}

// grantNamed grants a path that the profile names, which may be made or replaced later.
func (v *view) grantNamed(path string, lifted func(hiding) bool) {
	v.stamp(path)
	path = v.resolve(path)
	if v.grant(path, lifted) {
		v.outline[path] = inodeOf(path)
	}
}

// grant grants a path, unless a hiding that is not lifted holds it. It reports whether it granted it whole.
func (v *view) grant(path string, lifted func(hiding) bool) (whole bool) {
	return v.grantUnless(path, slices.DeleteFunc(v.over(path), lifted))
}

func (v *view) grantUnless(path string, binding []hiding) (whole bool) {
	if len(binding) > 0 {
		// What is hidden for another reason too gets no stand-in.
		if !slices.ContainsFunc(binding, func(h hiding) bool { return h.standIn == "" }) {
			v.StandIns[path] = binding[0].standIn
			// A log grows in place, and a running process keeps the stand-in that it started with.
			v.outline[path] = uint64(crc32.ChecksumIEEE([]byte(binding[0].standIn)))
		}
		return false
	}
	f := v.forks[path]
	whole = f == nil || isFile(path)
	switch {
	case v.visited[path]:
	case whole:
		v.Grants = append(v.Grants, linux.Grant{Path: path})
	default:
		v.split(path, f)
	}
	v.visited[path] = true
	return whole
}

// split grants the entries of a fork.
func (v *view) split(dir string, f *fork) {
	if v.HidesNames && !v.namesGranted(dir) {
		v.Grants = append(v.Grants, linux.Grant{Path: dir, NamesOnly: true})
	}
	v.visited[dir] = true
	children := map[string]bool{}
	for _, entry := range v.list(dir) {
		// A link is judged by where it leads.
		children[filepath.Join(dir, entry.Name())] = entry.Type()&fs.ModeSymlink == 0
	}
	for _, child := range f.toward { // a folder that can't be listed may still be passed through
		if !children[child] && inodeOf(child) != 0 {
			children[child] = true
		}
	}
	outlined := v.matters(dir, f)
	if outlined {
		v.outline[dir+"/"] = 0
	}
	for child, counts := range children {
		if counts && v.grantUnless(child, v.hidden[child]) && outlined {
			v.outline[child] = inodeOf(child)
		}
	}
}

// namesGranted reports whether the folder above was split, whose right to list covers this one.
func (v *view) namesGranted(dir string) bool { return dir != "/" && v.visited[filepath.Dir(dir)] }

// matters reports whether a new entry in a split folder is worth a restart. Those that
// merely lead to the state folder, and the temporary folder, change for other reasons.
func (v *view) matters(dir string, f *fork) bool {
	if f.besideAFile {
		return true
	}
	return !f.aboveState && dir != "/tmp" && dir != v.tempDir
}

func inodeOf(path string) uint64 {
	info, err := os.Lstat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

func isFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir()
}

// current reports whether nothing that the view rests on has changed.
func (v *view) current() bool {
	for path, stamp := range v.stamps {
		if !stamp.Holds(path) {
			return false
		}
	}
	hasChanged := func(f *finding) bool { return !f.sightings.Hold() }
	return time.Now().Before(v.expires) && !hasChanged(v.found) && !slices.ContainsFunc(v.ruled, hasChanged)
}
