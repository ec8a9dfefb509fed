package clients

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// An Import is what a file offers.
type Import struct {
	Servers []Server
	Notes   []string // what was left out, renamed or not read, each as a sentence that names the file
}

// A Server is one entry.
type Server struct {
	Name      string // in config.toml
	Original  string // in the client's file
	TOML      string
	Variables []string          // to set, in place of what was not copied
	Values    map[string]string // what each of those stands for, as the client would expand it
}

// Parse reads a config of Claude Code, Claude Desktop, Codex, Cursor, Gemini CLI, opencode,
// VS Code or Zed, which is the data of the file at path. root is the workspace. Parse also
// reads the files in which that client keeps what is switched off, and an entry's envFile.
func Parse(path string, data []byte, root string) (*Import, error) {
	f, err := readSource(path, data, root)
	if err != nil {
		return nil, err
	}
	if len(f.entries) == 0 {
		err := fmt.Errorf(`%s has no server under "mcpServers" or "servers", or under the key of another client`, path)
		return nil, hint.Wrap(err, "name a file such as .mcp.json, .cursor/mcp.json, .vscode/mcp.json, "+
			".gemini/settings.json, .codex/config.toml or opencode.json")
	}
	im := &Import{}
	secrets := &secrets{values: map[string]string{}}
	names := newNames(newSection(f.entries).keys())
	seen := map[string]bool{}
	for _, entry := range f.entries {
		note := func(format string, args ...any) {
			words := fmt.Sprintf(format, args...)
			im.Notes = append(im.Notes, fmt.Sprintf("%s: the server %q %s", path, text.Clip(entry.Key, 80), words))
		}
		if seen[entry.Key] {
			note("is in the file twice; the entry that the client prefers is taken")
			continue
		}
		seen[entry.Key] = true

		s := Server{Name: names.choose(entry.Key), Original: entry.Key}
		secrets.begin(s.Name)
		c := converter{source: f, secrets: secrets, note: note}
		s.TOML, err = c.convert(s, entry.Value)
		if err == nil {
			err = loads(s.TOML)
		}
		if err != nil {
			note("is left out: %v", err)
			continue
		}
		if s.Name != s.Original {
			note("is named %s here", s.Name)
		}
		s.Variables = secrets.needed
		s.Values = secrets.stoodFor(entry.Value, root)
		im.Servers = append(im.Servers, s)
	}
	if f.unread != "" {
		im.Notes = append(im.Notes, path+": "+f.unread)
	}
	return im, nil
}

// loads refuses a table that would make the whole config unreadable.
func loads(table string) error {
	_, err := workspace.Parse([]byte("project = 'p'\n" + table))
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		return at.Err // its line is in no file
	}
	return err
}

// names are the names that a file's servers have taken.
type names map[string]bool

// newNames sets aside each name that is good as it is, so that no renamed server takes it.
func newNames(all []string) names {
	taken := names{}
	for _, name := range all {
		taken[name] = true
	}
	return taken
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// ServerName returns what config.toml calls the server of an entry, beside the entries of its client.
func ServerName(entry string, all []string) string {
	taken := newNames(all)
	for _, name := range all {
		if chosen := taken.choose(name); name == entry {
			return chosen
		}
	}
	return taken.choose(entry)
}

// choose returns a name that no other server of the file has. One that has to be cut
// ends in a hash of the whole, so it stays the same whatever else the file holds.
func (taken names) choose(original string) string {
	if workspace.CheckServerName(original) == nil {
		return original
	}
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(original, "-"), "-_"), "server")
	if workspace.CheckServerName(name) != nil || taken[name] {
		sum := sha256.Sum256([]byte(original))
		name = fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), 25)], "-_"), sum[:3])
	}
	taken[name] = true
	return name
}
