package hook_test

import (
	"encoding/json"
	"testing"

	"github.com/toolgrade/toolgrade/internal/hook"
)

// A model writes the arguments in a hook's input. A policy must get them as an object.
func FuzzParse(f *testing.F) {
	f.Add(`{"hook_event_name": "PreToolUse", "permission_mode": "plan", "tool_name": "mcp__fs__read", "mcp_server": {"name": "fs"}, "tool_input": {"path": "a"}}`)
	f.Add(`{"hook_event_name": "PermissionRequest", "permission_mode": "default", "tool_name": "Bash", "mcp_server": 1, "tool_input": ["ls"]}`)
	f.Fuzz(func(t *testing.T, input string) {
		e, ok, err := hook.Parse([]byte(input))
		if !ok {
			return
		}
		var args map[string]json.RawMessage
		if err != nil || json.Unmarshal(e.Args, &args) != nil || args == nil {
			t.Errorf("the arguments are %q, with the error %v", e.Args, err)
		}
	})
}
