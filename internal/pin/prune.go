package pin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// Pruned is what pruning did.
type Pruned struct {
	Removed int      // folders
	Bytes   int64    // that they held
	Left    []string // folders that nothing refers to, and that may hold a tool's data
	Busy    bool     // nothing was done, since an adoption is under way
}

// Sums returns the names of what a summary needs of the store.
func (s *Summary) Sums() []string {
	if s.Package == nil {
		return []string{s.Tree}
	}
	return []string{s.Tree, s.Package.Tree}
}

var sumName = lazy.Regexp(`^[0-9a-f]{64}$`)

// Prune removes the copies whose sums keep does not return and, with packages, the
// installations too. It never removes a folder that differs from what was put there.
func (s *Store) Prune(packages bool, keep func() (map[string]bool, error)) (p Pruned, err error) {
	lock := flock.New(s.folder.CodeLock())
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return Pruned{Busy: true}, err
	}
	kept, err := keep()
	if err != nil {
		return p, err
	}
	err = s.pruneIn(s.folder.Code(), nil, kept, &p)
	if packages {
		err = errors.Join(err, s.pruneIn(s.folder.Packages(), notOfAnInstallation, kept, &p))
	}
	return p, err
}

func (s *Store) pruneIn(parent string, skip filetree.Filter, kept map[string]bool, p *Pruned) (err error) {
	for _, name := range new(gather.Set).Names(parent) {
		path := filepath.Join(parent, name)
		sum, isListing := strings.CutSuffix(name, ".json")
		switch {
		case strings.HasPrefix(name, "tmp-"):
			err = errors.Join(err, os.RemoveAll(path))
		case strings.Contains(name, ".altered-"):
			p.Left = append(p.Left, path)
		case !sumName.MatchString(sum) || kept[sum]:
		case isListing:
			err = errors.Join(err, os.Remove(path))
		case !s.isIntact(path, skip):
			p.Left = append(p.Left, path)
		default:
			p.Removed++
			p.Bytes += size(path)
			err = errors.Join(err, remove(path))
		}
	}
	return err
}

// isIntact reports whether a folder still has the sum in its name.
func (s *Store) isIntact(dir string, skip filetree.Filter) bool {
	t, err := s.hasher.Folder(dir, skip)
	return err == nil && t.Sum == filepath.Base(dir)
}

// remove renames a folder first, so that a crash leaves no half of one under its sum.
func remove(dir string) error {
	doomed := filepath.Join(filepath.Dir(dir), "tmp-"+filepath.Base(dir))
	return errors.Join(os.Rename(dir, doomed), os.RemoveAll(doomed))
}

func size(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil // the figure is only shown
		}
		if info, err := d.Info(); err == nil && !d.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
