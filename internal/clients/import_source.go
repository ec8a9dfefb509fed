package clients

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A source is a client's config that is being imported, with what that client has switched off.
type source struct {
	root     string
	rootPath *regexp.Regexp // finds root in a value
	client   *Client        // which decides what the keys and variables mean
	entries  rawjson.Object // of two with one name, the client uses the first
	timeout  float64        // for an entry that has none, in the client's unit
	switches
}

// A reader notes in a source the switches that the settings in one file have.
type reader func(f *source, path string, settings section)

const correctThatFile = "correct that file; nothing has been changed"

func readSource(path string, data []byte, root string) (*source, error) {
	top, err := decode(path, data)
	if err == nil {
		err = rawjson.Check(top.JSON())
	}
	if err != nil {
		return nil, hint.Wrap(inFile(path, err), correctThatFile)
	}
	f := &source{root: root, rootPath: pathPattern(root), client: clientOf(path, top)}
	f.unread = f.client.unread
	settings := newSection(top)
	f.entries = f.findEntries(settings)
	f.readSettings(path, settings)
	if settings.err != nil {
		return nil, hint.Wrap(fmt.Errorf("%s: %w", path, settings.err), correctThatFile)
	}
	return f, f.readNeighbours(path)
}

// readSettings reads the switches that a file of servers has beside them.
func (f *source) readSettings(path string, settings section) {
	if read := f.client.settings; read != nil {
		read(f, path, settings)
	}
}

// vscodeGroup is the key under which VS Code's settings.json has what its mcp.json has at the top.
const vscodeGroup = "mcp"

// clientOf goes by the keys that only one client has, and then by the file's name.
func clientOf(path string, top rawjson.Object) *Client {
	folder := filepath.Base(filepath.Dir(path))
	name := filepath.Base(path)
	switch {
	case isTOML(path):
		return codex
	case top.Has(zed.serversKey):
		return zed
	case !top.Has(usualKey) && hasServer(top.Child(opencode.serversKey)):
		return opencode
	case name == claudeServers || name == claudeOwn:
		return Claude
	case folder == cursorFolder:
		return cursor
	case folder == vscodeFolder || top.Has(vscode.serversKey) || top.Child(vscodeGroup).Has(vscode.serversKey):
		return vscode
	case folder == geminiFolder || name == settingsFile || hasGeminiKey(top):
		return gemini
	}
	return claudeDesktop
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

func hasGeminiKey(top rawjson.Object) bool {
	inEntry := []string{"httpUrl", "includeTools", "excludeTools", "trust"}
	atTop := []string{"mcp", "excludeMCPServers", "allowMCPServers", "excludeTools"}
	servers := top.Child(gemini.serversKey)
	for _, m := range servers {
		if slices.ContainsFunc(inEntry, m.Object().Has) {
			return true
		}
	}
	return servers != nil && slices.ContainsFunc(atTop, top.Has)
}

// hasServer reports whether a member of o looks like a server's entry.
func hasServer(o rawjson.Object) bool {
	return slices.ContainsFunc(o, func(m rawjson.Member) bool {
		entry := m.Object()
		hasText := func(key string) bool { return entry.TextOf(key) != "" }
		return rawjson.Kind(entry.Get("command")) == '[' || hasText("command") || slices.ContainsFunc(urlKeys, hasText)
	})
}

func (f *source) findEntries(top section) rawjson.Object {
	if f.client == codex || f.client == opencode {
		return top.child(f.client.serversKey).members
	}
	// People copy entries among the other clients' files, keys and all.
	entries := slices.Concat(
		top.child(claudeProjects).child(f.root).child(Claude.serversKey).members,
		top.child(zed.serversKey).members,
		top.child(usualKey).members,
		top.child(vscode.serversKey).members,
		top.child(vscodeGroup).child(vscode.serversKey).members,
	)
	if len(entries) == 0 && hasServer(top.members) { // a plugin's .mcp.json has no wrapper
		isNoObject := func(m rawjson.Member) bool { return rawjson.Kind(m.Value) != '{' }
		return slices.DeleteFunc(slices.Clone(top.members), isNoObject)
	}
	return entries
}
