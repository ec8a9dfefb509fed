package clients

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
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

// ClaudeWrapped returns the name and the scope of the entry that starts serve for a server, when Claude
// Code is started in project. ok is false unless there is just one, since a serve can't tell which it is.
func ClaudeWrapped(project, server string) (name, scope string, ok bool) {
	own, err := ReadFile(claudeFilesAt(foldersOf(project)).own)
	if err != nil {
		return "", "", false
	}
	seen := map[string]bool{} // the first entry of a name takes the place of the others
	found := 0
	look := func(in string, entries rawjson.Object) {
		for _, entry := range entries {
			wrapped, isOurs := Claude.Wrapped(entry.Object())
			if isOurs && wrapped == server && !seen[entry.Key] {
				name, scope = entry.Key, in
				found++
			}
			seen[entry.Key] = true
		}
	}
	var dirs []string
	for dir := project; !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	projects := own.Object(claudeProjects)
	for _, dir := range dirs {
		look("local", projects.Child(dir).Child(Claude.serversKey))
	}
	for _, dir := range dirs {
		if f, err := ReadFile(filepath.Join(dir, claudeServers)); err == nil {
			look("project", f.Object(Claude.serversKey))
		}
	}
	look("user", own.Object(Claude.serversKey))
	return name, scope, found == 1
}
