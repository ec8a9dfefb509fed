package hook

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A model writes the arguments in a hook's input. A policy must get them as an object, or not at all.
func FuzzParse(f *testing.F) {
	f.Add(`{"hook_event_name": "PreToolUse", "permission_mode": "plan", "tool_name": "mcp__fs__read", "mcp_server": {"name": "fs"}, "tool_input": {"path": "a"}}`)
	f.Add(`{"hook_event_name": "PermissionRequest", "permission_mode": "default", "tool_name": "Bash", "mcp_server": 1, "tool_input": ["ls"]}`)
	f.Add(`{"tool_name": "Bash", "tool_input": {"a": "\ud83d", "a": [[`)
	f.Fuzz(func(t *testing.T, input string) {
		if e := parse([]byte(input)); e.args != nil && rawjson.Kind(e.args) != '{' {
			t.Errorf("the arguments are %q", e.args)
		}
	})
}
