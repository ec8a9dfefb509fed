package clients

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Rule is one of the user's own permission rules in Claude Code, such as Read(./.env).
type Rule struct {
	Deny      bool // and otherwise it asks
	Tool      string
	Specifier string
	Base      string // the folder that a specifier with one leading slash starts from
}

// ClaudeRules returns the ask and deny rules of every settings file that binds a project.
func ClaudeRules(project string) (rules []Rule, err error) {
	paths := claudeFilesAt(foldersOf(project))
	for _, path := range append(paths.dropIns, paths.managed, paths.user, paths.shared, paths.local) {
		f, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		base := project
		if user := filepath.Dir(paths.user); filepath.Dir(path) == user {
			base = user
		}
		for _, kind := range []string{"ask", "deny"} {
			for _, written := range rawjson.Strings(f.Object("permissions").Get(kind)) {
				tool, specifier, _ := strings.Cut(strings.TrimSpace(written), "(")
				specifier = strings.TrimSuffix(specifier, ")")
				rules = append(rules, Rule{Deny: kind == "deny", Tool: tool, Specifier: specifier, Base: base})
			}
		}
	}
	return rules, nil
}

// Covers reports whether the rule may be about an MCP tool, whatever its arguments.
func (r Rule) Covers(tool string) bool {
	if text.Match(r.Tool, tool) {
		return true
	}
	// A rule that names only an entry is about each of its tools.
	return IsClaudeMCP(r.Tool) && text.Match(r.Tool+claudeSeparator+"*", tool)
}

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

// ClaudeEntry returns the entry that Claude Code uses for a name when it is started in
// project, which is root or a folder inside it.
func ClaudeEntry(root, project, name string) (rawjson.Object, error) {
	own, err := ReadFile(claudeFilesAt(foldersOf(root)).own)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for dir := project; !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	projects := own.Object(claudeProjects)
	for _, dir := range dirs {
		if entry := projects.Child(dir).Child(Claude.serversKey).Child(name); entry != nil {
			return entry, nil
		}
	}
	for _, dir := range dirs {
		f, err := ReadFile(filepath.Join(dir, claudeServers))
		if err != nil {
			return nil, err
		}
		if entry := f.Object(Claude.serversKey, name); entry != nil {
			return entry, nil
		}
	}
	return own.Object(Claude.serversKey, name), nil
}
