package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Server is one [servers.NAME] table, with ${…} unexpanded.
type Server struct {
	Name      string
	Source    string // "file:line", or the name by which messages know a value
	Process   launch.Process
	URL       string
	Headers   map[string]string
	ReadOnly  []string
	Stateless bool
	Timeout   time.Duration
	Witness   []Case
	EnvFile   string // where its ${VAR}s are looked up first
	Tools     ToolFilter

	// Values are those of its ${VAR}s that a service's host has given with it. They live in memory alone.
	Values map[string]string

	// Entry, unless it is "", names the entry of an agent client that says how the server starts.
	// The table then has no command, env, cwd, url or headers until it has been Given them.
	Entry  string
	Client string // whose entry is meant, where no client has started the server
	Given  *Given
}

// Given is what a client gives a server, beside its command. It lives in memory alone.
type Given struct {
	Values map[string]string // of the variables that stand for the entry's own values in the table
	Env    []string          // all of its environment
	Tools  ToolFilter        // those that the user has left on in the client
	// Sum covers what in the entry can choose the server's code, or where its secrets go. It
	// stays the same when a secret is renewed.
	Sum string
}

// File returns the one that has the table: [File] or [LocalFile].
func (s Server) File() string {
	if strings.HasPrefix(s.Source, LocalFile) {
		return LocalFile
	}
	return File
}

// LacksEntry reports whether the table is to be given a client's entry, and has not been.
func (s Server) LacksEntry() bool { return s.Entry != "" && s.Given == nil }

// Offers reports whether a tool may be listed and called, by the server's own name for it.
func (s Server) Offers(tool string) bool {
	return s.Tools.Offers(tool) && (s.Given == nil || s.Given.Tools.Offers(tool))
}

// Vars returns a new expander of the table's variables.
func (s Server) Vars(root string) *launch.Vars {
	vars := &launch.Vars{Workspace: root, File: s.EnvFile, Lent: s.Values}
	if s.Given != nil {
		vars.Lent = s.Given.Values
	}
	return vars
}

// Starts returns the folders at which the server may start a relative path, or nil if they are not known.
func (s Server) Starts(root string) []string {
	return s.Process.ServerStarts(s.Vars(root))
}

// A Case is one call for the witness to make.
type Case struct {
	Tool   string // by the server's own name for it
	Input  json.RawMessage
	Expect string
}

var (
	serverName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`)
	urlStart   = lazy.Regexp(`(?i)^(https?://|\$\{)`)
	headerName = lazy.Regexp("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

// CheckServerName refuses what can't be the start of a tool's name.
func CheckServerName(name string) error {
	if !serverName.MatchString(name) {
		return hint.Wrap(fmt.Errorf("%.80q can't be the name of a server", name), "use up to 32 letters, digits, - and _")
	}
	return nil
}

func readServers(t tomlfile.Table) (all []Server) {
	servers := t.Table("servers")
	for _, name := range servers.Keys() {
		servers.Fail(name, CheckServerName(name))
		all = append(all, readServer(name, servers.Source(name), servers.Table(name)))
	}
	return all
}

// StartKeys are those of a table that a client's entry supplies.
var StartKeys = []string{"command", "env", "cwd", "env_file", "url", "headers"}

func readServer(name, source string, t tomlfile.Table) Server {
	s := Server{
		Name:      name,
		Source:    source,
		URL:       t.String("url"),
		Headers:   t.StringMap("headers"),
		ReadOnly:  t.Strings("read_only"),
		Stateless: t.Bool("stateless"),
		Timeout:   time.Duration(t.Int("timeout_ms")) * time.Millisecond,
		EnvFile:   t.String("env_file"),
		Tools:     ToolFilter{Include: t.Strings("include_tools"), Exclude: t.Strings("exclude_tools")},
		Entry:     t.String("entry"),
		Client:    t.Choice("client"),
	}
	var misplaced []string
	var kind string
	switch {
	case t.Has("entry"):
		s.Process = launch.ReadReach(t)
		misplaced = StartKeys
		kind = "an entry"
		if s.Entry == "" {
			t.Fail("entry", hint.Wrap(errors.New("entry is empty"), "write the client's name for the server"))
		}
	case t.Has("url"):
		misplaced = append(launch.Keys.Names(), "stateless", "witness", "client")
		kind = "a url"
		if !urlStart.MatchString(s.URL) {
			t.Fail("url", hint.Wrap(errors.New("url does not begin with http:// or https://"), "write the whole address"))
		}
	default:
		s.Process = launch.Read(t)
		misplaced = []string{"headers", "client"}
		kind = "a command"
		t.Need("command", `["npx", "-y", "some-server"]`)
	}
	for _, key := range misplaced {
		if t.Has(key) {
			err := fmt.Errorf("%s does not apply to a server with %s", key, kind)
			t.Fail(key, hint.Wrap(err, "remove one of the two"))
		}
	}
	for header := range s.Headers {
		if !headerName.MatchString(header) {
			err := fmt.Errorf("%.80q can't be the name of a header", header)
			t.Table("headers").Fail(header, hint.Wrap(err, "use letters, digits and -"))
		}
	}
	for _, w := range t.Tables("witness") {
		s.Witness = append(s.Witness, Case{w.String("tool"), w.JSON("input"), w.String("expect")})
	}
	return s
}
