package clients

import (
	"strings"
)

// The events at which Claude Code's hook decides on a call. The first can remove a prompt in default
// mode; in plan mode it takes the second, for a tool that has no readOnlyHint.
const (
	PreToolUse        = "PreToolUse"
	PermissionRequest = "PermissionRequest"
)

// Claude Code calls an MCP tool mcp__ENTRY__TOOL.
const (
	claudePrefix    = "mcp__"
	claudeSeparator = "__"
)

// ClaudeName returns what Claude Code calls a tool of one of its entries.
func ClaudeName(entry, tool string) string {
	return toolNameOf(claudePrefix + entry + claudeSeparator + tool)
}

// ClaudeLocal returns the part of such a name that is the tool's, and false if the name can't be
// that of a tool of the entry. An entry's name may hold the separator, so several entries may fit.
func ClaudeLocal(entry, name string) (tool string, ok bool) {
	return strings.CutPrefix(name, ClaudeName(entry, ""))
}

// ClaudeEntries returns each entry, as the client spells it there, that such a name could be of.
func ClaudeEntries(name string) (entries []string) {
	rest := strings.TrimPrefix(name, claudePrefix)
	for i := range len(rest) {
		if i > 0 && strings.HasPrefix(rest[i:], claudeSeparator) {
			entries = append(entries, rest[:i])
		}
	}
	return entries
}

// IsClaudeMCP reports whether a name is Claude Code's for an MCP tool, and not for a tool of its own.
func IsClaudeMCP(name string) bool { return strings.HasPrefix(name, claudePrefix) }

// claudeSwitch returns what a deny rule switches off, and false if it is about no MCP tool.
func claudeSwitch(rule string) (toolSwitch, bool) {
	pattern, isMCP := strings.CutPrefix(rule, claudePrefix)
	if !strings.Contains(pattern, claudeSeparator) { // a whole server
		pattern += claudeSeparator + "*"
	}
	return toolSwitch{pattern: pattern, separator: claudeSeparator}, isMCP || rule == "*"
}
