//go:build linux && (amd64 || arm64)

package confine

import (
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// hiddenInCopies returns the copies of what is hidden. Without them, pinning a file would reveal it.
func hiddenInCopies(p Profile, hidings []hiding) (twins []hiding) {
	for _, h := range hidings {
		if !h.state && !h.ruled && slices.Contains(p.Lift, h.name) {
			continue
		}
		for _, c := range p.Copies {
			twin := ""
			switch {
			case disk.Within(c.Of, h.target) && isFile(c.Path):
				twin = c.Path
			case h.target != c.Of && disk.Within(h.target, c.Of):
				twin = filepath.Join(c.Path, disk.Short(c.Of, h.target))
			}
			// A rule such as dist/** must leave a program the modules beside it.
			holdsProgram := slices.ContainsFunc(p.Code, func(code string) bool { return disk.Within(code, twin) })
			if twin == "" || (h.ruled && holdsProgram) {
				continue
			}
			if inodeOf(twin) != 0 { // a copy never gains a file
				twins = append(twins, hiding{name: twin, target: disk.Resolve(twin), ruled: h.ruled})
			}
		}
	}
	return twins
}
