package hook

import (
	"encoding/json"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// MaxInput is more than the longest text that the client can make.
const MaxInput = 1 << 30

const sessionStart = "SessionStart"

// An event is what the client says of one call, or of one prompt.
type event struct {
	name        string // such as [clients.PreToolUse]
	callID      string // which a PermissionRequest lacks
	agent       string // the subagent that makes the call, or "" for the main one
	dir         string // the agent's working directory
	transcript  string // the file of the conversation
	mode        gate.Mode
	bypasses    bool   // the user has switched the client's prompts off
	prompts     bool   // the client asks a person about a command that no rule covers, and takes a hook's allow
	tool        string // by the client's name for it
	entry       string // for an MCP tool, the client's name for its server, if it says
	scope       string // which of the client's configs has that server, if it says
	args        []byte // an object, or nil if they can't be read
	suggestions []byte // what the client offers at a prompt to end it
	message     string // the text of a prompt
	source      string // who wrote the prompt, if the client says
	foreign     bool   // it is from another client, which names tools and keeps servers in its own way
}

// parse reads as much of a hook's input as it can, in the way that the client would: of two
// members with one key the last counts, and a broken character is replaced.
func parse(input []byte) event {
	o := lastFirst(input)
	server := lastFirst(o.Get("mcp_server"))
	e := event{
		name:        o.TextOf("hook_event_name"),
		callID:      o.TextOf("tool_use_id"),
		agent:       o.TextOf("agent_id"),
		dir:         o.TextOf("cwd"),
		transcript:  o.TextOf("transcript_path"),
		bypasses:    o.TextOf("permission_mode") == "bypassPermissions",
		tool:        o.TextOf("tool_name"),
		entry:       server.TextOf("name"),
		scope:       server.TextOf("source"),
		args:        mended(o.Get("tool_input")),
		suggestions: o.Get("permission_suggestions"),
		message:     o.TextOf("prompt"),
		source:      o.TextOf("source"),
		foreign:     o.Has("cursor_version"),
	}
	switch o.TextOf("permission_mode") {
	case "plan":
		e.mode = gate.Plan
	case "default", "acceptEdits":
		e.prompts = true
	}
	if e.name == "" {
		e.name = clients.PreToolUse // the one at which silence could let a call through
	}
	return e
}

// lastFirst returns the members of an object, in the order in which Get finds the last of a key.
func lastFirst(object []byte) rawjson.Object {
	o := rawjson.Salvage(object)
	slices.Reverse(o)
	return o
}

// mended returns a call's arguments as an object that a policy can read, or nil.
func mended(args []byte) []byte {
	if rawjson.Kind(args) != '{' {
		return nil
	}
	if rawjson.Check(args) == nil {
		return args
	}
	// Each member stands alone, so that one which is nested too deep costs a rule only that member.
	var out rawjson.Object
	for _, m := range rawjson.Salvage(args) {
		out.Set(m.Key, mendedValue(m.Value))
	}
	return out.JSON()
}

func mendedValue(value []byte) []byte {
	decoded, err := rawjson.Decode(value)
	if err != nil {
		return value
	}
	again, err := json.Marshal(decoded)
	if err != nil {
		return value
	}
	return again
}

// output returns an answer as the client reads it, or nil for none. It never rewrites a call.
func (e event) output(a Answer) []byte {
	out := rawjson.Object{}.With("hookEventName", rawjson.Quote(e.name))
	switch {
	case e.name == clients.PreToolUse && a.Effect != Leave:
		out.Set("permissionDecision", rawjson.Quote(string(a.Effect)))
		out.Set("permissionDecisionReason", rawjson.Quote("toolgrade: "+a.Reason))
	case e.name == clients.PermissionRequest && e.skipsPrompt(a):
		out.Set("decision", rawjson.One("behavior", rawjson.Quote(string(Allow))))
	default:
		return nil
	}
	return rawjson.One("hookSpecificOutput", out.JSON())
}

// skipsPrompt reports whether an answer removes a prompt that the client is about to show. In plan
// mode it prompts in spite of an allow at PreToolUse. In any other, such a prompt can only be
// the wish of a rule that we could not see, and an allow here would override that rule.
func (e event) skipsPrompt(a Answer) bool { return a.Effect == Allow && e.mode.IsPlan() }
