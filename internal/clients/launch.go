package clients

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Launch is how a client is to start toolgrade for one entry.
type Launch struct {
	Program string
	Args    []string
	Dir     string            // the workspace, if the client can't be relied on to start there
	Values  map[string]string // variables that the entry itself sets, in the client's own spelling
	Passed  []string          // other variables, to be passed on from the client's environment
}

// Launch returns how the client is to start toolgrade for an entry. server is its table in
// config.toml, which is zero for the workspace's own tools.
func (f Found) Launch(root string, server workspace.Server) Launch {
	l := Launch{Program: Program(), Args: f.Client.ServeArgs(f.Server), Values: map[string]string{}}
	if f.Place.Shared {
		l.Dir = root
	}
	// Only what the server's entry refers to is kept, so nothing else that a pull put in env reaches toolgrade.
	for _, name := range Variables(server) {
		if value, set := f.Values[name]; set {
			l.Values[name] = value
		} else {
			l.Passed = append(l.Passed, name)
		}
	}
	return l
}

// Variables returns those that a server's entry takes from the environment.
func Variables(s workspace.Server) []string {
	texts := slices.Concat(s.Process.Command, []string{s.URL, s.Process.Cwd})
	texts = slices.AppendSeq(texts, maps.Values(s.Process.Env))
	texts = slices.AppendSeq(texts, maps.Values(s.Headers))
	var names []string
	for _, r := range launch.References(strings.Join(texts, "\x00")) {
		if !strings.HasPrefix(r.Name, "TOOLGRADE_") {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

const programName = "toolgrade"

// Program returns the name by which a client finds this program. The bare one works in a
// teammate's clone too, and is used if it leads here.
func Program() string {
	self, err := os.Executable()
	if err != nil {
		return programName
	}
	onPath, err := exec.LookPath(programName)
	if err == nil && disk.Resolve(onPath) == disk.Resolve(self) {
		return programName
	}
	return filepath.Clean(self)
}

func claudeEntry(l Launch) rawjson.Object {
	return l.members(nil).With("type", rawjson.Quote("stdio"))
}

// ownVariables are the ones by which toolgrade finds its state and the network.
var ownVariables = []string{
	"TOOLGRADE_HOME", "TOOLGRADE_LEDGER", "XDG_STATE_HOME", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE",
}

// codexEntry lists the variables, since Codex passes on only those that an entry names.
func codexEntry(l Launch) rawjson.Object {
	return l.members(nil).With("env_vars", rawjson.QuoteAll(slices.Concat(l.Passed, ownVariables)))
}

// geminiEntry refers to each variable, since Gemini CLI drops those that look like secrets
// unless an entry names them.
func geminiEntry(l Launch) rawjson.Object {
	return l.members(func(name string) string { return "${" + name + "}" })
}

// editorEntry names the workspace, since an editor may start a server in any folder.
func editorEntry(l Launch) rawjson.Object {
	l.Dir = cmp.Or(l.Dir, "${workspaceFolder}")
	refer := func(name string) string { return "${env:" + name + "}" }
	return l.members(refer).With("type", rawjson.Quote("stdio"))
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
		env = append(env, rawjson.Member{Key: name, Value: rawjson.Quote(l.Values[name])})
	}
	if refer != nil {
		for _, name := range l.Passed {
			env = append(env, rawjson.Member{Key: name, Value: rawjson.Quote(refer(name))})
		}
	}
	var o rawjson.Object
	o.Set("command", rawjson.Quote(l.Program))
	o.Set("args", rawjson.QuoteAll(args))
	if len(env) > 0 {
		o.Set("env", env.JSON())
	}
	return o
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
func IsToolgrade(entry rawjson.Object) bool { return isOurProgram(entry.TextOf("command")) }

func isOurProgram(path string) bool {
	return strings.TrimSuffix(filepath.Base(path), ".exe") == programName
}
