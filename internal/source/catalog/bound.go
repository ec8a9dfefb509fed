package catalog

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/source"
)

// SetBound holds every manifest to a bound. Call it before any tool is used.
func (c *Catalog) SetBound(b *source.Bound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Bound = b
	c.sources = &Sources{Servers: c.sources.Servers} // to be read again, with new scripts
}

// mayRead reports whether a manifest, or a folder of them, may be read, and notes a problem
// if not. Under a bound, a link that a tool has made must not show it what lies elsewhere.
func (c *Catalog) mayRead(src *Sources, path string) bool {
	if c.Bound == nil || !disk.Within(path, c.Root) || disk.Within(disk.Resolve(path), c.Root) {
		return true
	}
	src.problems = append(src.problems, contract.Problem{
		Source: disk.Short(c.Root, path), Message: "it is a link that leads out of the workspace, which this host does not allow", Hint: "put the file itself there",
	})
	return false
}
