package catalog

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/source"
)

// Front puts a proxy in front of the servers, before any of them is used. With a name,
// the workspace then has that server and nothing else.
func (c *Catalog) Front(relay client.Relay, only string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.relay, c.only = relay, only
	c.sources = &Sources{Scripts: c.sources.Scripts} // to be read again, with new servers
}

// LeaveOutServers is for a proxy that offers the workspace's own tools, beside others that
// each offer one server. Call it before Front.
func (c *Catalog) LeaveOutServers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noServers = true
}

// Upstreams returns the servers, as a proxy sees them.
func (c *Catalog) Upstreams() (list []client.Upstream) {
	for _, s := range c.Current("").Servers {
		list = append(list, s.Upstream())
	}
	return list
}

func (c *Catalog) front() (relay client.Relay, only string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.relay, c.only
}

// Losses implements [client.Upstreams].
func (c *Catalog) Losses() []contract.Problem {
	if losses := c.losses.Load(); losses != nil {
		return *losses
	}
	return nil
}

func (c *Catalog) keepLosses(judgements []*source.Judgement, problems []contract.Problem) {
	losses := slices.Clone(problems)
	for _, j := range judgements {
		if j.Withheld != nil {
			losses = append(losses, contract.Problem{Tool: j.Contract.Name(), Message: hint.Terminal.Line(j.Withheld)})
		}
	}
	c.losses.Store(&losses)
}
