package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// CheckWrites returns why a process can't be given p.Writes, or nil. It changes nothing,
// and every start checks it again.
func (p Profile) CheckWrites() error {
	for _, path := range p.Writes {
		// A link would let a pull, or another writer, point a signed path anywhere.
		if target := disk.Resolve(path); target != path || isLink(path) {
			err := fmt.Errorf("writes names %s, and there is a symbolic link in that path", path)
			return hint.Wrap(err, "name the place that the link leads to")
		}
		// Nothing inside a writable folder can be protected: it could be moved away.
		if p.State != "" && touchesState(path, p.State) {
			err := fmt.Errorf("writes names %s, which would let it change the state folder %s", path, p.State)
			return hint.Wrap(err, "name narrower folders")
		}
		_, err := os.Lstat(path)
		looksLikeAFile := filepath.Ext(strings.TrimPrefix(filepath.Base(path), ".")) != ""
		if errors.Is(err, fs.ErrNotExist) && looksLikeAFile {
			return hint.Wrap(fmt.Errorf("writes names %s, which does not exist", path), "create it, or name its folder")
		}
	}
	return nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// touchesState reports whether whoever may write path can change the state folder, or a
// name on the way to it.
func touchesState(path, state string) bool {
	if disk.Within(path, disk.Resolve(state)) {
		return true
	}
	writable := func(name string) bool { return disk.Within(name, path) }
	return slices.ContainsFunc(namesOnTheWay(state, maxLinks), writable)
}

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// namesOnTheWay returns where each element of path really is, and each element of the links among them.
func namesOnTheWay(path string, links int) []string {
	var names []string
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		dir := disk.Resolve(filepath.Dir(path))
		name := filepath.Join(dir, filepath.Base(path))
		names = append(names, name)
		if target, err := os.Readlink(name); err == nil && links > 0 && disk.Resolve(name) != name {
			names = append(names, namesOnTheWay(disk.From(dir, target), links-1)...)
		}
	}
	return names
}

// makeWrites checks p.Writes, and makes the folders that are missing, since only what
// exists can be granted.
func (p Profile) makeWrites() error {
	err := p.CheckWrites()
	if err != nil {
		return err
	}
	for _, path := range p.Writes {
		_, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.MkdirAll(path, 0o777)
		}
		if err != nil {
			return fmt.Errorf("writes names %s, which can't be used: %s", path, err.Error())
		}
	}
	return nil
}

// Exposed returns the hidden files and folders that exist, and that p.Writes covers or
// reaches into. The process can read and change those, so a review must name them.
func (p Profile) Exposed() ([]string, error) {
	found := newSearch(p, leadingTo(p.regionsOf(p.Writes)), &search{})
	var s survey
	var exposed []string
	for _, h := range slices.Concat(found.hidings, s.fixedHidings(p, nil)) {
		reached := slices.ContainsFunc(p.Writes, func(path string) bool {
			return disk.Within(h.target, path) || disk.Within(path, h.target) || disk.Within(h.name, path)
		})
		if reached && !h.state && disk.Exists(h.target) {
			exposed = append(exposed, h.name)
		}
	}
	slices.Sort(exposed)
	return slices.Compact(exposed), cmp.Or(found.err, s.err)
}
