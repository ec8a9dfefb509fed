package hook

import (
	"context"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// served answers for an MCP tool, and leaves a note for the serve that will get the call.
func (c *call) served(ctx context.Context) (*Answer, error) {
	entry, server, ours := c.entry()
	if !ours {
		return nil, nil
	}
	notes := Notes{c.Places}
	tool, _ := clients.ClaudeLocal(entry, c.Tool) // the entry was found by it
	file := notes.file(server, tool, c.Args)
	answer, fact, err := c.decide(ctx, entry, server)
	note := Note{Session: c.Session, CallID: c.CallID, Plan: c.Mode == gate.Plan, Fact: fact}
	if c.Name == clients.PermissionRequest {
		// The client is about to prompt. Outside plan mode, where it prompts in spite of an
		// allow at PreToolUse, that can only be the wish of a rule that we could not see.
		if answer != nil && (answer.Effect != gate.Allow || c.Mode != gate.Plan) {
			answer = nil
		}
		if earlier := notes.read(file); earlier.Session == c.Session {
			note.CallID = earlier.CallID // which this event lacks
		}
		note.Asked = answer == nil
	}
	if answer != nil && answer.Effect == gate.Deny {
		return answer, err
	}
	if unwritten := notes.write(file, note); unwritten != nil {
		return nil, unwritten
	}
	return answer, err
}

// entry returns the recorded entry that the tool belongs to, and the server behind it.
func (c *call) entry() (name, server string, ok bool) {
	var found []string
	for name := range c.record.Entries {
		if _, fits := clients.ClaudeLocal(name, c.Tool); fits && (c.Entry == "" || c.Entry == name) {
			found = append(found, name)
		}
	}
	if len(found) != 1 || !slices.Contains([]string{"", "project", "local", "user"}, c.EntrySource) {
		return "", "", false
	}
	recorded, _ := rawjson.Split(c.record.Entries[found[0]]) // one that is no object is not ours
	server, ok = clients.Claude.Wrapped(recorded)
	return found[0], server, ok
}

// decide also reports whether it allows the call as a fact's.
func (c *call) decide(ctx context.Context, entry, server string) (answer *Answer, fact bool, err error) {
	tool, known, err := c.describe(ctx, entry, server)
	if err != nil || !known {
		return nil, false, err
	}
	for _, s := range c.config.Servers {
		if s.Name == server {
			tool.Starts = s.Starts(c.Root)
		}
	}
	r := gate.Request{Tool: tool, Mode: c.Mode, Args: c.Args, Session: c.History.Load()}
	fact = IsFact(tool)
	switch d := c.policies.present().Decide(r); {
	case d.Effect == gate.Deny:
		c.audit(tool.Name, d)
		return &Answer{gate.Deny, d.String()}, false, nil
	case d.EveryTime:
		return &Answer{gate.Ask, d.String()}, false, nil // so that the prompt gives the reason
	case !c.policies.allow(r):
		return nil, false, nil
	case fact:
		answer = &Answer{gate.Allow, "it is trusted read-only, and confined"}
	case c.policies.allowByName(r):
		answer = &Answer{gate.Allow, "an allow rule names it"}
	default:
		return nil, false, nil
	}
	if ok, err := c.clientAgrees(entry); err != nil || !ok {
		return nil, false, err
	}
	return answer, fact, nil
}

// IsFact reports whether a tool needs no prompt by its nature: it only reads, and the
// kernel holds it to that over the network too.
func IsFact(t gate.Tool) bool {
	return t.TrustedReadOnly && t.Confined && t.Reach.Network != contract.NetworkOpen
}

// clientAgrees reports whether the call will reach toolgrade as setup arranged, and no rule
// of the user's own asks about it or denies it.
func (c *call) clientAgrees(entry string) (bool, error) {
	now, err := clients.ClaudeEntry(c.Root, c.Project, entry)
	if err != nil || now == nil || !clients.SameJSON(now.JSON(), c.record.Entries[entry]) {
		return false, err
	}
	rules, err := clients.ClaudeRules(c.Project)
	return !slices.ContainsFunc(rules, func(r clients.Rule) bool { return r.Covers(c.Tool) }), err
}
