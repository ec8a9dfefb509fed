package hook

import (
	"context"
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// describe returns the tool that the client means, as it will be if serve lets the call
// run at all. known is false for one that is new, withheld, or not the only one of that name.
func (c *call) describe(ctx context.Context, entry, server string) (t gate.Tool, known bool, err error) {
	if server == "" && c.config.Shell != nil && c.Tool == clients.ClaudeName(entry, shell.Name) {
		accepted, err := c.Accepted(c.config)
		return shell.Described(c.config.Shell), accepted.Shells(c.config).Recorded != nil, err
	}
	signed, err := c.index(ctx)
	if err != nil {
		return t, false, err
	}
	name, ok := c.resolve(entry, server, slices.AppendSeq(slices.Collect(maps.Keys(signed)), maps.Keys(c.record.Claims)))
	if !ok {
		return t, false, nil
	}
	if terms, decided := signed[name]; decided {
		clock := state.Clock{Folder: c.State}
		expired := !terms.Expires.IsZero() && !clock.Now(terms.Expires).Before(terms.Expires)
		return terms.tool(name), !terms.Withheld && !expired && terms.Server == server, nil
	}
	claims := c.record.Claims[name]
	declared, err := contract.New(contract.Spec{Name: name, Server: server, Claims: claims})
	return gate.Describe(contract.Bind(declared, nil)), err == nil, nil
}

// resolve returns the one name that the client spells as the event does.
func (c *call) resolve(entry, server string, names []string) (string, bool) {
	names = slices.DeleteFunc(names, func(name string) bool {
		local, ok := toolname.Local(server, name)
		return !ok || clients.ClaudeName(entry, local) != c.Tool
	})
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) != 1 {
		return "", false
	}
	return names[0], true
}
