package clients

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// readSwitches reads those that the imported file has beside its entries.
func (f *file) readSwitches(path string, top section) {
	const inDatabase = " keeps the servers and tools that you switch off in a database of its own, which is not read, so they count as on"
	switch f.client {
	case unknown, claudeCode:
		f.readClaudeCode(path, top)
		f.readClaudeProject(path, top)
	case cursor:
		f.unread = "Cursor's editor" + inDatabase
	case gemini:
		f.readGemini(path, top)
	case opencode:
		f.readOpencode(top)
	case vscode:
		f.unread = "VS Code" + inDatabase
		f.readVSCode(path, top)
	case zed:
		f.readZed(path, top)
	}
}

func (f *file) readClaudeProject(path string, top section) {
	f.readClaudeCode(path, top.child("projects").child(f.root))
}

func (f *file) readClaudeCode(path string, settings section) {
	f.switchOff(path, slices.Concat(settings.texts("disabledMcpServers"), settings.texts("disabledMcpjsonServers"))...)
	denied := claudeList(settings.children("deniedMcpServers"))
	f.block(path, func(s server) bool { return denied.hasName(s) || denied.hasCommand(s) || denied.hasURL(s) })
	if settings.value("allowedMcpServers") != nil {
		allowed := claudeList(settings.children("allowedMcpServers"))
		f.block(path, func(s server) bool { return !allowed.admits(s) })
	}
	var tools toolSwitches
	for _, rule := range settings.child("permissions").texts("deny") {
		name, ok := strings.CutPrefix(rule, "mcp__")
		if !ok && rule != "*" {
			continue
		}
		if !strings.Contains(name, "__") { // a whole server
			name += "__*"
		}
		tools = append(tools, toolSwitch{pattern: name, separator: "__"})
	}
	f.tools = append(f.tools, tools)
}

// A serverList is Claude Code's allowedMcpServers or deniedMcpServers.
type serverList struct {
	names, urls []string
	commands    [][]string
}

func claudeList(items []section) (l serverList) {
	for _, item := range items {
		if name := item.text("serverName"); name != "" {
			l.names = append(l.names, name)
		}
		if url := item.text("serverUrl"); url != "" {
			l.urls = append(l.urls, url)
		}
		if command := item.texts("serverCommand"); command != nil {
			l.commands = append(l.commands, command)
		}
	}
	return l
}

func (l serverList) hasName(s server) bool { return slices.Contains(l.names, s.name) }

func (l serverList) hasCommand(s server) bool {
	return s.command != nil && slices.ContainsFunc(l.commands, func(command []string) bool {
		return slices.EqualFunc(command, s.command, func(a, b string) bool { return expanded(a) == expanded(b) })
	})
}

// hasURL matches the origin apart from the path, so that a * in the one can't stand for the other.
func (l serverList) hasURL(s server) bool {
	split := func(url string) (origin, path string) {
		scheme, rest, _ := strings.Cut(expanded(url), "://")
		host, path, _ := strings.Cut(rest, "/")
		return strings.ToLower(scheme + "://" + host), path
	}
	origin, path := split(s.url)
	return s.command == nil && slices.ContainsFunc(l.urls, func(pattern string) bool {
		originPattern, pathPattern := split(pattern)
		return pattern == "*" || text.Match(originPattern, origin) && text.Match(cmp.Or(pathPattern, "*"), path)
	})
}

// admits goes by a server's name only where the list has no item for its kind of server.
func (l serverList) admits(s server) bool {
	switch {
	case s.command != nil && l.commands != nil:
		return l.hasCommand(s)
	case s.command == nil && l.urls != nil:
		return l.hasURL(s)
	}
	return l.hasName(s)
}

func (f *file) readCursor(_ string, settings section) {
	var tools toolSwitches
	for _, rule := range settings.child("permissions").texts("deny") {
		name, ok := strings.CutPrefix(strings.TrimSuffix(rule, ")"), "Mcp(")
		if !ok {
			continue
		}
		if !strings.Contains(name, ":") { // a whole server
			name += ":*"
		}
		tools = append(tools, toolSwitch{pattern: name, separator: ":"})
	}
	f.tools = append(f.tools, tools)
}

func (f *file) readCursorsList(path string, list section) {
	f.switchOff(path, list.texts("disabled")...)
}

func (f *file) readGemini(path string, settings section) {
	mcp := settings.child("mcp")
	f.switchOff(path, slices.Concat(mcp.texts("excluded"), settings.texts("excludeMCPServers"))...)
	if allowed := slices.Concat(mcp.texts("allowed"), settings.texts("allowMCPServers")); len(allowed) > 0 {
		f.block(path, func(s server) bool {
			return !slices.ContainsFunc(allowed, func(name string) bool { return strings.EqualFold(name, s.name) })
		})
	}
	var tools toolSwitches
	for _, name := range slices.Concat(settings.child("tools").texts("exclude"), settings.texts("excludeTools")) {
		switch rest, qualified := strings.CutPrefix(name, "mcp_"); {
		case qualified:
			tools = append(tools, toolSwitch{pattern: rest, separator: "_"})
		case strings.Contains(name, "__"): // as earlier releases named a tool
			tools = append(tools, toolSwitch{pattern: name, separator: "__"})
		case !strings.Contains(name, "("): // a bare name is every server's; with arguments, it is the shell's
			tools = append(tools, toolSwitch{pattern: "*:" + name, separator: ":"})
		}
	}
	f.tools = append(f.tools, tools)
}

func (f *file) readGeminiEnablement(path string, servers section) {
	for _, name := range servers.keys() {
		if servers.child(name).is("enabled", false) {
			f.switchOff(path, name)
		}
	}
}

// readLayerAbove reads the project's file of a client that merges entries key by key.
func (f *file) readLayerAbove(path string, settings section) {
	f.readLayerBelow(path, settings)
	servers := settings.child(f.layerKey())
	for _, name := range servers.keys() {
		if rawjson.Kind(servers.value(name)) == '{' && string(servers.child(name).value("enabled")) == "false" {
			f.switchOff(path, name)
		}
	}
}

// readLayerBelow reads such a client's file for all projects.
func (f *file) readLayerBelow(_ string, settings section) {
	f.layers = append(f.layers, settings.child(f.layerKey()).members)
	if f.client == opencode {
		f.readOpencode(settings)
	}
}

func (f *file) layerKey() string {
	if f.client == codex {
		return "mcp_servers"
	}
	return "mcp"
}

func (f *file) readOpencode(settings section) {
	switchOf := func(pattern string, on bool) toolSwitch {
		if !on {
			pattern = strings.ReplaceAll(pattern, "?", "*") // which covers no less
		}
		return toolSwitch{pattern: pattern, separator: "_", on: on}
	}
	// A permission is a word, or patterns with a word each. The calls of an MCP tool match only *.
	denies := func(s section, key string) bool {
		if rawjson.Kind(s.value(key)) == '{' {
			s, key = s.child(key), "*"
		}
		return s.oneOf(key, "allow", "ask", "deny") == "deny"
	}
	var byTools, byPermission toolSwitches
	tools := settings.child("tools")
	for _, pattern := range tools.keys() {
		byTools = append(byTools, switchOf(pattern, !tools.is(pattern, false)))
	}
	if rawjson.Kind(settings.value("permission")) == '"' {
		byPermission = append(byPermission, switchOf("*", !denies(settings, "permission")))
	} else {
		permission := settings.child("permission")
		for _, pattern := range permission.keys() {
			byPermission = append(byPermission, switchOf(pattern, !denies(permission, pattern)))
		}
	}
	f.tools = append(f.tools, byTools, byPermission)
}

func (f *file) readVSCode(path string, settings section) {
	access := settings.oneOf("chat.mcp.access", "all", "registry", "none")
	if access == "none" || access == "registry" || access == "" && settings.is("chat.mcp.enabled", false) {
		f.block(path, func(server) bool { return true })
	}
}

// readZed reads the profile that a new thread has, and the tools that are denied in every profile.
func (f *file) readZed(_ string, settings section) {
	f.timeout = cmp.Or(f.timeout, settings.number("context_server_timeout"))
	agent := settings.child("agent")
	name := cmp.Or(agent.text("default_profile"), "write")
	profile := agent.child("profiles").child(name)
	var byProfile, byPermission toolSwitches
	if profile.is("enable_all_context_servers", false) || name != "write" && !profile.is("enable_all_context_servers", true) {
		byProfile = append(byProfile, toolSwitch{pattern: "*", separator: ":"})
	}
	servers := profile.child("context_servers")
	for _, server := range servers.keys() {
		tools := servers.child(server).child("tools")
		for _, tool := range tools.keys() {
			byProfile = append(byProfile, toolSwitch{pattern: server + ":" + tool, separator: ":", on: tools.is(tool, true)})
		}
	}
	permissions := agent.child("tool_permissions")
	if permissions.oneOf("default", "allow", "confirm", "deny") == "deny" {
		byPermission = append(byPermission, toolSwitch{pattern: "*", separator: ":"})
	}
	tools := permissions.child("tools")
	for _, tool := range tools.keys() {
		if pattern, ok := strings.CutPrefix(tool, "mcp:"); ok {
			if word := tools.child(tool).oneOf("default", "allow", "confirm", "deny"); word != "" {
				byPermission = append(byPermission, toolSwitch{pattern: pattern, separator: ":", on: word != "deny"})
			}
		}
	}
	f.tools = append(f.tools, byProfile, byPermission)
}
