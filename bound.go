package toolgrade

import (
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/run"
)

// A Bound is the most that any manifest may reach, for a host whose agents write their own tools. It works for
// any workspace. The zero value leaves a script the system's files and its scratch folder. Paths are absolute,
// or start at the workspace.
//
// A manifest that asks for more is a problem in [foundry.Foundry.Survey], and never runs: not in a witness, and
// not if it was signed. So is one that would run unconfined, or has network or private_network. No installer,
// such as npx or uv, runs for one.
//
// A manifest with no reads asks for the whole workspace, and for the paths that its command and env name. It gets
// git's folders and the toolchains only as far as Reads covers them, so a repository that tenants share stays closed.
//
// Servers and built-ins are the host's own, and are not bound. Paths are checked again just before each start, with
// their links followed, but a writer that runs at that very moment could still swap a link. So let tools that
// write the same folder share a barrier, and adopt none meanwhile.
type Bound struct {
	Reads  []string // all that it may read, its own code included, beside the system's files
	Writes []string // all that it may change, which it may also read
	Hosts  []string // all that its egress may name, each as NAME, NAME:PORT or *.DOMAIN
	Env    []string // all that it may name as ${VAR}, in any key; PATH and the like, which every tool gets, are free
}

// WithBound holds every manifest to b.
func WithBound(b Bound) Option {
	return func(c *engine.Config) {
		c.Bound = func(root string) (*run.Bound, error) { return run.NewBound(root, b.Reads, b.Writes, b.Hosts, b.Env) }
	}
}
