// Package clients knows each agent client: where it keeps its MCP servers, and how it switches
// them off. One table, in table.go, holds that for three uses:
//
//   - [Parse] turns a client's config into tables for config.toml, with variables in place of
//     its secrets. What was switched off there stays off.
//   - [Client.Entries] returns the servers that it has in a folder. [Start.Supply] gives a table of
//     config.toml what one of those says, with no value of it copied.
//   - The hook reads Claude Code's names of tools.
package clients

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Client is a program that runs an agent.
type Client struct {
	Name  string // as --client takes it
	Title string
	Skips Skipping

	serversKey string // of the table of servers, at the top of a file
	files      func(folders) files
	settings   reader // of the switches that a file of servers has beside them; nil if it has none
	unread     string // says where else the client keeps switches, if it does
	// signs are those of its use, in a workspace. They are nil for a client that is only imported from.
	signs []string
}

// files are the paths of a client's files for one workspace. They need not exist.
type files struct {
	// project and user have the servers of the workspace, and of all the user's projects.
	// Only a client that setup wires needs them.
	project, user string
	// perProject, unless it is "", is the key under which user also has servers for each project.
	perProject string
	// switches are all the files that may switch off a server or a tool.
	switches []neighbour
	// unreadRules, unless it is "", is a folder of rules that may do so too, and that are not read.
	unreadRules string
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

// Named returns the client with a name, of those that setup wires.
func Named(name string) (*Client, error) {
	var names []string
	for _, c := range All {
		if strings.EqualFold(name, c.Name) || strings.EqualFold(name, strings.ReplaceAll(c.Title, " ", "-")) {
			return c, nil
		}
		names = append(names, c.Name)
	}
	err := fmt.Errorf("%.40q is not a client that toolgrade knows", name)
	return nil, hint.Wrap(err, "name one of %s", strings.Join(names, ", "))
}

// Places returns where the client looks for a workspace's servers. Of two entries with
// one name, it takes the earlier.
func (c *Client) Places(root string) (places []Place) {
	paths := c.files(foldersOf(root))
	if paths.perProject != "" {
		places = append(places, Place{Path: paths.user, Keys: []string{paths.perProject, root, c.serversKey}})
	}
	return append(places,
		Place{Path: paths.project, Keys: []string{c.serversKey}},
		Place{Path: paths.user, Keys: []string{c.serversKey}, Shared: true},
	)
}

// HasSignsIn reports whether a workspace has a file or a folder of the client's, or is among the
// projects that the user's file lists, as Claude Code's and Codex's do.
func (c *Client) HasSignsIn(root string) bool {
	if slices.ContainsFunc(c.signs, func(sign string) bool { return disk.Exists(filepath.Join(root, sign)) }) {
		return true
	}
	if c != Claude && c != codex {
		return false
	}
	f, err := ReadFile(c.files(foldersOf(root)).user)
	return err == nil && f.Object("projects").Has(root)
}
