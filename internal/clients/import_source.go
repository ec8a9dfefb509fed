package clients

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A client is the program whose file is read. It decides what the keys and variables mean.
type client int

const (
	unknown client = iota // Claude Desktop, and the many that follow it
	claudeCode
	codex
	cursor
	gemini
	opencode
	vscode
	zed
)

// A file is a client's config, with what that client has switched off.
type file struct {
	root    string
	client  client
	entries rawjson.Object // of two with one name, the client uses the first
	timeout float64        // for an entry that has none, in the client's unit
	switches
}

func readFile(path string, data []byte, root string) (*file, error) {
	top, err := decode(path, data)
	if err == nil {
		err = rawjson.Check(top.JSON())
	}
	if err != nil {
		return nil, hint.Wrap(inFile(path, err), "correct that file; nothing has been changed")
	}
	f := &file{root: root, client: clientOf(path, top)}
	settings := newSection(top)
	f.entries = f.findEntries(settings)
	f.readSwitches(path, settings)
	if settings.err != nil {
		return nil, hint.Wrap(fmt.Errorf("%s: %w", path, settings.err), "correct that file; nothing has been changed")
	}
	return f, f.readNeighbours(path)
}

// clientOf goes by the keys that only one client has, and then by the file's name.
func clientOf(path string, top rawjson.Object) client {
	folder, name := filepath.Base(filepath.Dir(path)), filepath.Base(path)
	mcp := top.Child("mcp")
	switch {
	case isTOML(path):
		return codex
	case top.Has("context_servers"):
		return zed
	case !top.Has("mcpServers") && hasServer(mcp):
		return opencode
	case name == ".mcp.json" || name == ".claude.json":
		return claudeCode
	case folder == ".cursor":
		return cursor
	case folder == ".vscode" || top.Has("servers") || mcp.Has("servers"):
		return vscode
	case folder == ".gemini" || name == "settings.json" || hasGeminiKey(top):
		return gemini
	}
	return unknown
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

func hasGeminiKey(top rawjson.Object) bool {
	servers := top.Child("mcpServers")
	inEntry := slices.ContainsFunc(servers, func(m rawjson.Member) bool {
		return slices.ContainsFunc([]string{"httpUrl", "includeTools", "excludeTools", "trust"}, servers.Child(m.Key).Has)
	})
	return inEntry || servers != nil && slices.ContainsFunc([]string{"mcp", "excludeMCPServers", "allowMCPServers", "excludeTools"}, top.Has)
}

// hasServer reports whether a member of o looks like a server's entry.
func hasServer(o rawjson.Object) bool {
	return slices.ContainsFunc(o, func(m rawjson.Member) bool {
		entry, _ := rawjson.Split(m.Value) // one that is no object has no keys
		return rawjson.Kind(entry.Get("command")) == '[' || slices.ContainsFunc([]string{"command", "url", "httpUrl", "serverUrl"}, func(key string) bool {
			return entry.TextOf(key) != ""
		})
	})
}

func (f *file) findEntries(top section) rawjson.Object {
	switch f.client {
	case codex:
		return top.child("mcp_servers").members
	case opencode:
		return top.child("mcp").members
	}
	entries := slices.Concat(
		top.child("projects").child(f.root).child("mcpServers").members, top.child("context_servers").members,
		top.child("mcpServers").members, top.child("servers").members, top.child("mcp").child("servers").members,
	)
	if len(entries) == 0 && hasServer(top.members) { // a plugin's .mcp.json has no wrapper
		return slices.DeleteFunc(slices.Clone(top.members), func(m rawjson.Member) bool { return rawjson.Kind(m.Value) != '{' })
	}
	return entries
}
