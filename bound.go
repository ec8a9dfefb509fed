package toolgrade

import (
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/run"
)

// A Bound is the most that any manifest may reach, for a host whose agents write their own
// tools. The zero value leaves a script the system's files and its scratch folder.
//
// Paths are absolute, or start at the workspace. A manifest that asks for more is a problem,
// and never runs, not even in a witness, whatever has been signed. That includes one that
// would be unconfined, or has network = true. One with no reads asks for the whole workspace,
// and gets git's folders and the toolchains only as far as Reads covers them. Servers and built-ins are the
// host's own, and are not bound.
type Bound struct {
	Reads  []string // all that it may read, its own code included
	Writes []string // all that it may change, which it may also read
	Hosts  []string // all that its egress may name, each as NAME, NAME:PORT or *.DOMAIN
	Env    []string // the variables that it may name as ${VAR}
}

// WithBound holds every manifest to b.
func WithBound(b Bound) Option {
	return func(c *engine.Config) {
		c.Bound = func(root string) (*run.Bound, error) { return run.NewBound(root, b.Reads, b.Writes, b.Hosts, b.Env) }
	}
}
