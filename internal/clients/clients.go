// Package clients knows where each agent client keeps its MCP servers, and edits those
// files so that the client reaches each server through toolgrade. Every edit can be undone.
package clients

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Client is a program that runs an agent.
type Client struct {
	Name  string // as --client takes it
	Title string
	Skips Skipping

	signs  []string // of its use, in a workspace
	places func(root, home string) []Place
	entry  func(Launch) rawjson.Object // the members that start toolgrade
}

// Skipping says what makes a client run an MCP tool with no prompt.
type Skipping int

// The ways.
const (
	Never  Skipping = iota // only its user's own settings
	ByHint                 // a readOnlyHint that is true
	ByHook                 // `toolgrade hook`, at each call
)

// A Place is the table of servers in one of a client's files.
type Place struct {
	Path   string
	Keys   []string // from the top of the file to that table
	Shared bool     // by all of the user's projects
}

// A Launch is how a client is to start toolgrade for one entry.
type Launch struct {
	Program string
	Args    []string
	Dir     string            // the workspace, if the client can't be relied on to start there
	Values  map[string]string // variables that the entry itself sets, in the client's own spelling
	Passed  []string          // variables to be passed on from the client's environment
}

// Claude is the client that has a hook.
var Claude = &Client{
	Name: "claude", Title: "Claude Code", Skips: ByHook, signs: []string{".mcp.json", ".claude", "CLAUDE.md"},
	places: func(root, home string) []Place {
		own := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
		return []Place{
			{Path: own, Keys: []string{"projects", root, "mcpServers"}},
			{Path: filepath.Join(root, ".mcp.json"), Keys: []string{"mcpServers"}},
			{Path: own, Keys: []string{"mcpServers"}, Shared: true},
		}
	},
	entry: func(l Launch) rawjson.Object { return l.members(nil).With("type", rawjson.Quote("stdio")) },
}

// All are the clients that setup knows.
var All = []*Client{
	Claude,
	{
		Name: "codex", Title: "Codex", Skips: ByHint, signs: []string{".codex"},
		places: func(root, home string) []Place {
			return usual("mcp_servers", filepath.Join(root, ".codex"), cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
		},
		// Codex passes on only the variables that an entry names.
		entry: func(l Launch) rawjson.Object {
			return l.members(nil).With("env_vars", rawjson.QuoteAll(slices.Concat(l.Passed, ownVariables)))
		},
	},
	{
		Name: "gemini", Title: "Gemini CLI", Skips: Never, signs: []string{".gemini"},
		places: func(root, home string) []Place {
			return usual("mcpServers", filepath.Join(root, ".gemini"), filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini"), "settings.json")
		},
		// Gemini CLI drops variables that look like secrets, unless an entry names them.
		entry: func(l Launch) rawjson.Object { return l.members(func(name string) string { return "${" + name + "}" }) },
	},
	{
		Name: "cursor", Title: "Cursor", Skips: Never, signs: []string{".cursor/mcp.json"},
		places: func(root, home string) []Place {
			return usual("mcpServers", filepath.Join(root, ".cursor"), filepath.Join(home, ".cursor"), "mcp.json")
		},
		entry: editorEntry,
	},
	{
		Name: "vscode", Title: "VS Code", Skips: ByHint, signs: []string{".vscode/mcp.json"},
		places: func(root, home string) []Place {
			settings, _ := os.UserConfigDir() // with none, there is no file there
			return usual("servers", filepath.Join(root, ".vscode"), filepath.Join(settings, "Code", "User"), "mcp.json")
		},
		entry: editorEntry,
	},
}

// ownVariables are the ones by which toolgrade finds its state and the network.
var ownVariables = []string{"TOOLGRADE_HOME", "TOOLGRADE_LEDGER", "XDG_STATE_HOME", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE"}

func usual(key, projectDir, userDir, file string) []Place {
	return []Place{
		{Path: filepath.Join(projectDir, file), Keys: []string{key}},
		{Path: filepath.Join(userDir, file), Keys: []string{key}, Shared: true},
	}
}

// editorEntry names the workspace, since an editor may start a server in any folder.
func editorEntry(l Launch) rawjson.Object {
	l.Dir = cmp.Or(l.Dir, "${workspaceFolder}")
	return l.members(func(name string) string { return "${env:" + name + "}" }).With("type", rawjson.Quote("stdio"))
}

// members returns command, args and env. refer spells a variable that is passed on; it is
// nil for a client that needs no such member of env.
func (l Launch) members(refer func(name string) string) rawjson.Object {
	args := l.Args
	if l.Dir != "" {
		args = append(slices.Clone(args), "-C", l.Dir)
	}
	var env rawjson.Object
	for _, name := range slices.Sorted(maps.Keys(l.Values)) {
		env.Set(name, rawjson.Quote(l.Values[name]))
	}
	for _, name := range l.Passed {
		if refer != nil {
			env.Set(name, rawjson.Quote(refer(name)))
		}
	}
	o := rawjson.Object{}.With("command", rawjson.Quote(l.Program)).With("args", rawjson.QuoteAll(args))
	if len(env) > 0 {
		o = o.With("env", env.JSON())
	}
	return o
}

// Named returns the client with a name.
func Named(name string) (*Client, error) {
	var names []string
	for _, c := range All {
		if strings.EqualFold(name, c.Name) || strings.EqualFold(name, strings.ReplaceAll(c.Title, " ", "-")) {
			return c, nil
		}
		names = append(names, c.Name)
	}
	return nil, hint.Wrap(fmt.Errorf("%.40q is not a client that toolgrade knows", name), "name one of %s", strings.Join(names, ", "))
}

// Places returns where the client looks for a workspace's servers. Of two entries with
// one name, it takes the earlier.
func (c *Client) Places(root string) []Place {
	home, _ := os.UserHomeDir() // with none, there is no file there
	return c.places(root, home)
}

// UsedIn reports whether a workspace shows signs of the client, or has servers of its own in it.
func (c *Client) UsedIn(root string) bool {
	exists := func(sign string) bool {
		_, err := os.Stat(filepath.Join(root, sign))
		return err == nil
	}
	hasServers := func(p Place) bool {
		entries, _ := p.Entries() // whoever goes on to use the file reports its faults
		return !p.Shared && len(entries) > 0
	}
	return slices.ContainsFunc(c.signs, exists) || slices.ContainsFunc(c.Places(root), hasServers)
}

// Entries returns the servers in a place, by the client's names for them.
func (p Place) Entries() (rawjson.Object, error) {
	f, err := ReadFile(p.Path)
	if err != nil {
		return nil, err
	}
	return f.Object(p.Keys...), nil
}

// OwnEntry is the name of the entry that offers the workspace's scripts and read_shell.
const OwnEntry = "toolgrade"

// ServeArgs returns the arguments with which a client starts toolgrade for a server of the
// config or, with "", for the workspace's own tools.
func (c *Client) ServeArgs(server string) []string {
	if server == "" {
		return []string{"serve", "--no-servers", "--client", c.Name}
	}
	return []string{"serve", "--server", server, "--client", c.Name}
}

// Wrapped returns the server that an entry offers through toolgrade, as [Client.ServeArgs]
// names it. ok is false for any other entry.
func (c *Client) Wrapped(entry rawjson.Object) (server string, ok bool) {
	args := rawjson.Strings(entry.Get("args"))
	if len(args) > 2 && args[1] == "--server" {
		server = args[2]
	}
	want := c.ServeArgs(server)
	return server, IsToolgrade(entry) && len(args) >= len(want) && slices.Equal(args[:len(want)], want)
}

// IsToolgrade reports whether an entry starts toolgrade, with any arguments.
func IsToolgrade(entry rawjson.Object) bool {
	return strings.TrimSuffix(filepath.Base(entry.TextOf("command")), ".exe") == "toolgrade"
}
