package clients

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// readClaudeConfig reads a file that may have settings both at its top and for the project.
func (f *source) readClaudeConfig(path string, top section) {
	f.readClaudeCode(path, top)
	f.readClaudeProject(path, top)
}

func (f *source) readClaudeProject(path string, top section) {
	f.readClaudeCode(path, top.child(claudeProjects).child(f.root))
}

func (f *source) readClaudeCode(path string, settings section) {
	f.switchOff(path, slices.Concat(settings.texts("disabledMcpServers"), settings.texts("disabledMcpjsonServers"))...)
	denied := claudeList(settings.children("deniedMcpServers"))
	f.block(path, func(s server) bool { return denied.hasName(s) || denied.hasCommand(s) || denied.hasURL(s) })
	if settings.value("allowedMcpServers") != nil {
		allowed := claudeList(settings.children("allowedMcpServers"))
		f.block(path, func(s server) bool { return !allowed.admits(s) })
	}
	var tools toolSwitches
	for _, rule := range settings.child("permissions").texts("deny") {
		if off, ok := claudeSwitch(rule); ok {
			tools = append(tools, off)
		}
	}
	f.tools = append(f.tools, tools)
}

// A serverList is Claude Code's allowedMcpServers or deniedMcpServers.
type serverList struct {
	names    map[string]bool
	commands map[string]bool // by commandKey
	urls     []string        // patterns
}

func claudeList(items []section) serverList {
	l := serverList{names: map[string]bool{}, commands: map[string]bool{}}
	for _, item := range items {
		if name := item.text("serverName"); name != "" {
			l.names[name] = true
		}
		if url := item.text("serverUrl"); url != "" {
			l.urls = append(l.urls, url)
		}
		if command := item.texts("serverCommand"); command != nil {
			l.commands[commandKey(command)] = true
		}
	}
	return l
}

// commandKey is the same for two commands just if their words are, once they are expanded.
func commandKey(command []string) string {
	var key strings.Builder
	for _, word := range command {
		key.WriteString(strconv.Quote(expanded(word)))
	}
	return key.String()
}

func (l serverList) hasName(s server) bool { return l.names[s.name] }

func (l serverList) hasCommand(s server) bool {
	return s.command != nil && l.commands[commandKey(s.command)]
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
		if pattern == "*" {
			return true
		}
		origins, paths := split(pattern)
		return text.Match(origins, origin) && text.Match(cmp.Or(paths, "*"), path)
	})
}

// admits goes by a server's name only where the list has no item for its kind of server.
func (l serverList) admits(s server) bool {
	switch {
	case s.command != nil && len(l.commands) > 0:
		return l.hasCommand(s)
	case s.command == nil && l.urls != nil:
		return l.hasURL(s)
	}
	return l.hasName(s)
}

func (f *source) readCursor(_ string, settings section) {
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

func (f *source) readCursorsList(path string, list section) {
	f.switchOff(path, list.texts("disabled")...)
}

func (f *source) readGemini(path string, settings section) {
	mcp := settings.child("mcp")
	f.switchOff(path, slices.Concat(mcp.texts("excluded"), settings.texts("excludeMCPServers"))...)
	allowed := map[string]bool{}
	for _, name := range slices.Concat(mcp.texts("allowed"), settings.texts("allowMCPServers")) {
		allowed[folded(name)] = true
	}
	if len(allowed) > 0 {
		f.block(path, func(s server) bool { return !allowed[folded(s.name)] })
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

func (f *source) readGeminiEnablement(path string, servers section) {
	var off []string
	for _, name := range servers.keys() {
		if servers.child(name).is("enabled", false) {
			off = append(off, name)
		}
	}
	f.switchOff(path, off...)
}

// readLayerAbove reads the project's file of a client that merges entries key by key.
func (f *source) readLayerAbove(path string, settings section) {
	f.readLayerBelow(path, settings)
	servers := settings.child(f.client.serversKey)
	var off []string
	for _, name := range servers.keys() {
		if rawjson.Kind(servers.value(name)) == '{' && string(servers.child(name).value("enabled")) == "false" {
			off = append(off, name)
		}
	}
	f.switchOff(path, off...)
}

// readLayerBelow reads such a client's file for all projects.
func (f *source) readLayerBelow(path string, settings section) {
	layer := map[string]rawjson.Object{}
	for _, m := range slices.Backward(settings.child(f.client.serversKey).members) { // so that the first of two counts
		layer[m.Key] = m.Object()
	}
	f.layers = append(f.layers, layer)
	f.readSettings(path, settings)
}

func (f *source) readOpencode(_ string, settings section) {
	switchOf := func(pattern string, on bool) toolSwitch {
		if !on {
			pattern = strings.ReplaceAll(pattern, "?", "*") // which covers no less
		}
		return toolSwitch{pattern: pattern, separator: "_", on: on}
	}
	// A permission is a word, or patterns with a word each. The calls of an MCP tool match only *.
	denies := func(s section, key string) bool {
		if rawjson.Kind(s.value(key)) == '{' {
			s = s.child(key)
			key = "*"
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

func (f *source) readVSCode(path string, settings section) {
	access := settings.oneOf("chat.mcp.access", "all", "registry", "none")
	offByOlderKey := access == "" && settings.is("chat.mcp.enabled", false)
	if access == "none" || access == "registry" || offByOlderKey {
		f.block(path, func(server) bool { return true })
	}
}

// readZed reads the profile that a new thread has, and the tools that are denied in every profile.
func (f *source) readZed(_ string, settings section) {
	f.timeout = cmp.Or(f.timeout, settings.number("context_server_timeout"))
	agent := settings.child("agent")
	name := cmp.Or(agent.text("default_profile"), "write")
	profile := agent.child("profiles").child(name)
	var byProfile, byPermission toolSwitches
	const enableAll = "enable_all_context_servers"
	offByDefault := name != "write" && !profile.is(enableAll, true)
	if profile.is(enableAll, false) || offByDefault {
		byProfile = append(byProfile, toolSwitch{pattern: "*", separator: ":"})
	}
	servers := profile.child("context_servers")
	for _, server := range servers.keys() {
		tools := servers.child(server).child("tools")
		for _, tool := range tools.keys() {
			on := tools.is(tool, true)
			byProfile = append(byProfile, toolSwitch{pattern: server + ":" + tool, separator: ":", on: on})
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
