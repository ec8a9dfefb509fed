package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
)

// hosted is the host's own tools at one moment. It never changes, so a call reads it with no lock.
type hosted struct {
	tools  []contract.Tool
	byName map[string]contract.Tool // and by alias
}

func newHosted(tools []contract.Tool) (*hosted, error) {
	h := &hosted{tools: tools, byName: make(map[string]contract.Tool, len(tools))}
	for _, t := range tools {
		if t.Contract().Name() == "" {
			return nil, errors.New("a tool has no contract")
		}
		for _, name := range slices.Compact([]string{t.Contract().Name(), t.Contract().Alias()}) {
			if _, taken := h.byName[name]; taken {
				return nil, fmt.Errorf("two tools are named %q", name)
			}
			h.byName[name] = t
		}
	}
	return h, nil
}

// hides reports whether one of the host's tools has the name or the alias of c.
func (h *hosted) hides(c contract.ToolContract) bool {
	_, name := h.byName[c.Name()]
	_, alias := h.byName[c.Alias()]
	return name || alias
}

// Add gives the dispatcher, and so all of its views, more of the host's own tools. If a
// name or an alias is taken by another of those, it adds none.
func (d *Dispatcher) Add(tools ...contract.Tool) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	next, err := newHosted(slices.Concat(d.hosted.Load().tools, tools))
	if err != nil {
		return err
	}
	d.hosted.Store(next)
	return nil
}

// Remove takes away tools that [Config.Tools] or [Dispatcher.Add] gave. A call that runs
// goes on, and one that waits is refused. If a name is not one of them, it removes none.
func (d *Dispatcher) Remove(names ...string) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	now := d.hosted.Load()
	gone := map[contract.Tool]bool{}
	for _, name := range names {
		tool, found := now.byName[name]
		if !found {
			return fmt.Errorf("%w %q: it is not one of the host's own", contract.ErrUnknownTool, name)
		}
		gone[tool] = true
	}
	next, err := newHosted(slices.DeleteFunc(slices.Clone(now.tools), func(t contract.Tool) bool { return gone[t] }))
	if err != nil {
		return err
	}
	d.hosted.Store(next)
	return nil
}

// removed reports whether the call's tool was the host's, and no longer is.
func (r *request) removed() bool {
	offered := r.tool
	if r.isUnconfinedShell() {
		offered = r.shell.Writer
	}
	return r.own && r.hosted.Load().byName[offered.Contract().Name()] != offered
}
