// Package hook answers Claude Code's hooks. It removes the client's prompt for a fact, and
// for a tool that a recorded allow rule names; it holds the client's own tools to hide and
// to the rules that name them; and about all else it says nothing.
//
// It starts no server and hashes no code. It need not: a name that is enabled is either
// Trusted or withheld when the call reaches serve, which decides every call again.
package hook

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// An Event is what the client says of one call.
type Event struct {
	Name       string // clients.PreToolUse or clients.PermissionRequest
	Session    string
	CallID     string
	Dir        string // the agent's working directory
	Transcript string // the file of the conversation
	Mode       gate.Mode
	Tool       string // by the client's name for it
	Entry      string // for an MCP tool, the client's name for its server, if it says
	// EntrySource says which of the client's configs has that server, if it says.
	EntrySource string
	Args        []byte
}

// Parse reads a hook's input. ok is false for an event that is none of this hook's business.
// Cursor and VS Code run the hooks in Claude Code's settings too, but name tools and keep
// servers in their own ways, so only Claude Code is answered.
func Parse(input []byte) (e Event, ok bool, err error) {
	if err := rawjson.Check(input); err != nil {
		return e, false, err
	}
	o, err := rawjson.Split(input)
	if err != nil {
		return e, false, err
	}
	server := o.Child("mcp_server")
	e = Event{
		Name:        o.TextOf("hook_event_name"),
		Session:     o.TextOf("session_id"),
		CallID:      o.TextOf("tool_use_id"),
		Dir:         o.TextOf("cwd"),
		Transcript:  o.TextOf("transcript_path"),
		Tool:        o.TextOf("tool_name"),
		Entry:       server.TextOf("name"),
		EntrySource: server.TextOf("source"),
		Args:        o.Get("tool_input"),
	}
	if rawjson.Kind(e.Args) != '{' {
		e.Args = []byte("{}")
	}
	if o.TextOf("permission_mode") == "plan" {
		e.Mode = gate.Plan
	}
	fromClaude := o.Get("permission_mode") != nil && o.Get("cursor_version") == nil
	return e, fromClaude && (e.Name == clients.PreToolUse || e.Name == clients.PermissionRequest), nil
}

// An Answer is the hook's word on a call. A nil one leaves the call to the client.
type Answer struct {
	Effect gate.Effect
	Reason string
}

// JSON returns the answer as the client reads it at an event. It never rewrites a call.
func (a Answer) JSON(event string) []byte {
	out := rawjson.Object{}.With("hookEventName", rawjson.Quote(event))
	if event == clients.PermissionRequest {
		out = out.With("decision", rawjson.One("behavior", rawjson.Quote(a.Effect.String())))
	} else {
		out = out.With("permissionDecision", rawjson.Quote(a.Effect.String()))
		out = out.With("permissionDecisionReason", rawjson.Quote("toolgrade: "+a.Reason))
	}
	return rawjson.One("hookSpecificOutput", out.JSON())
}

// A Hook answers for one workspace.
type Hook struct {
	workspace.Places
	Project string             // the folder in which the client was started: the root, or one inside it
	History *clientrun.Session // of this run of the client
	// OpenLedger is called only if the answer depends on the ledger, and that may have changed.
	OpenLedger   func(context.Context) (*ledger.Ledger, error)
	LedgerIsFile bool // the one in the state folder, whose stat tells whether it has changed
}

// A call is one event, with what was read to answer it.
type call struct {
	Hook
	Event
	record   clients.Record
	policies policies
	config   *workspace.Config // nil if it does not load
}

// Answer decides one event. With an error it may still deny or ask, and never allows.
func (h Hook) Answer(ctx context.Context, e Event) (*Answer, error) {
	record, found, err := clients.LoadRecord(h.Places)
	if err != nil || !found {
		return nil, err
	}
	c := &call{Hook: h, Event: e, record: record}
	c.Project = disk.Resolve(filepath.Clean(cmp.Or(h.Project, h.Root)))
	var badConfig, badPolicy error
	c.config, badConfig = workspace.Load(h.Root)
	c.policies, badPolicy = loadPolicies(h.Places, record.Policy)
	broken := errors.Join(badConfig, badPolicy)
	if !clients.IsClaudeMCP(e.Tool) {
		answer, err := c.clientsOwn()
		return answer, errors.Join(broken, err)
	}
	if broken != nil {
		return nil, broken
	}
	return c.served(ctx)
}
