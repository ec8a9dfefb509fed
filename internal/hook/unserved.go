package hook

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// unserved answers for a tool that toolgrade does not run: one of the client's own, a plugin's, a
// connector's, or that of a server which setup left alone. It allows only a command that the
// kernel has held to reading. badDesk is why a serve that may have the tool gave no answer.
func (c *call) unserved(ctx context.Context, badDesk error) (Answer, error) {
	tool := ownTool(c.tool)
	servers, local, other := c.names()
	name := toolname.Join(servers[0], local)

	a := Answer{Reason: "it is left to the client", Remedy: audit.ByClientRule}
	for _, server := range servers {
		a = stricter(a, c.byRules(server, local, other))
	}
	if a.Effect != Deny {
		a = stricter(a, c.guard(tool))
	}
	if fault := cmp.Or(badDesk, c.faultFor(tool)); fault != nil {
		a = stricter(a, doubt(fault))
	}
	if tool.touches == byCommand {
		a = c.bash(ctx, a)
	}
	if a.Effect == Allow {
		tool.labels = gate.Labels{} // the call of read_shell has added those that it has
	}
	c.audit(name, a)
	if c.name != clients.PreToolUse || a.Effect == Deny {
		return a, badDesk
	}
	_, err := c.session.Add(nil, name, tool.labels)
	return a, errors.Join(badDesk, err)
}

// names returns each name that a rule may have for the tool's server, the client's own for it
// first, and the tool's name there. A rule that also matches other does not name the tool.
func (c *call) names() (servers []string, local, other string) {
	if !clients.IsClaudeMCP(c.tool) {
		return []string{toolname.Client}, c.tool, toolname.Join("any", c.tool)
	}
	other = toolname.Join("any", "tool")
	spellings := clients.ClaudeEntries(c.tool)
	for _, spelt := range spellings {
		if c.entry == "" || deskName(spelt) == deskName(c.entry) {
			local, _ = clients.ClaudeLocal(spelt, c.tool)
			return slices.Compact([]string{cmp.Or(c.entry, spelt), spelt}), local, other
		}
	}
	if len(spellings) == 0 {
		return []string{c.entry}, c.tool, other
	}
	local, _ = clients.ClaudeLocal(spellings[0], c.tool) // the client has shortened or tidied the server's name
	return []string{c.entry, spellings[0]}, local, other
}

// byRules returns the answer of the deny and ask rules that name a tool.
func (c *call) byRules(server, local, other string) (a Answer) {
	tool := gate.Tool{Name: toolname.Join(server, local), Server: server, Risk: contract.High}
	if server == toolname.Client {
		tool.Starts = []string{cmp.Or(c.dir, c.project)}
	}
	r := gate.Request{Tool: tool, Mode: c.mode, Args: c.args}
	for _, p := range c.policies {
		if len(naming(p, gate.Request{Tool: tool, AnyArgs: true}, other)) == 0 {
			continue // and the session need not be read
		}
		r.Session = c.session.Load()
		a = stricter(a, restrict(p, r, other))
		if err := c.badArgs(); err != nil {
			a = stricter(a, doubt(err))
		}
	}
	return a
}

// faultFor returns a fault that may have hidden a denial of the tool. A policy can be about any
// tool that acts, and the config only about one that is given paths.
func (c *call) faultFor(tool clientTool) error {
	switch {
	case tool.keepsBooks:
		return nil
	case tool.touches == nothing:
		return cmp.Or(c.badRecord, c.badPolicy)
	}
	return cmp.Or(c.badRecord, c.badPolicy, c.badConfig, c.badArgs())
}
