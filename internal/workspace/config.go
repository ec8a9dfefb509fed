// Package workspace reads a workspace's config.toml, and keeps the
// record of what init has accepted.
package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// The files of a workspace, from its root.
const (
	Dir        = ".toolgrade"
	File       = Dir + "/config.toml"
	PolicyFile = Dir + "/policy.toml"
	ToolsDir   = Dir + "/tools"
)

// A Config is a config.toml.
type Config struct {
	Project     string
	ToolDirs    []string
	InputPrefix string
	Hide        []string // from every confined process
	Shell       *Shell   // nil for none
	Servers     []Server
	Profiles    map[string][]string
}

// A Server is one [servers.NAME] table, with ${…} unexpanded.
type Server struct {
	Name      string
	Source    string // "file:line"
	Process   launch.Process
	URL       string
	Headers   map[string]string
	ReadOnly  []string
	Stateless bool
	Timeout   time.Duration
	Witness   []Case
	EnvFile   string // where its ${VAR}s are looked up first
	Tools     ToolFilter
}

// Starts returns the folders at which the server may start a relative path, or nil if they are not known.
func (s Server) Starts(root string) []string {
	return s.Process.ServerStarts(&launch.Vars{Workspace: root, File: s.EnvFile})
}

// A Case is one call for the witness to make.
type Case struct {
	Tool   string // by the server's own name for it
	Input  json.RawMessage
	Expect string
}

var (
	serverName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`)
	projectName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	envPrefix   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	urlStart    = regexp.MustCompile(`(?i)^(https?://|\$\{)`)
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

// CheckServerName refuses what can't be the start of a tool's name.
func CheckServerName(name string) error {
	if !serverName.MatchString(name) {
		return hint.Wrap(fmt.Errorf("%.80q can't be the name of a server", name), "use up to 32 letters, digits, - and _")
	}
	return nil
}

func checkProject(name string) error {
	if !projectName.MatchString(name) {
		return hint.Wrap(fmt.Errorf("project can't be %.80q", name), "use up to 128 letters, digits, dots, - and _")
	}
	return nil
}

// Load reads the config of the workspace at root.
func Load(root string) (*Config, error) {
	data, err := limit.ReadFile(filepath.Join(root, File), limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.Mark(fmt.Errorf("%s has no %s", root, File), fs.ErrNotExist)
		return nil, hint.Command(err, "have a person set up a workspace there",
			"run `toolgrade init` there, or name the workspace with -C DIR")
	} else if err != nil {
		return nil, err
	}
	return Parse(data)
}

// Parse reads the text of a config.toml.
func Parse(data []byte) (*Config, error) { return parse(data, true) }

func parse(data []byte, needProject bool) (*Config, error) {
	t, err := tomlfile.Parse(File, data)
	if err != nil {
		return nil, err
	}
	t.Only("project", "tool_dirs", "input_env_prefix", "hide", "shell", "servers", "profiles")
	if needProject && !t.Has("project") {
		err := errors.New("project is missing")
		t.Fail("project", hint.Command(err, "restore that line", "run `toolgrade init`, which adds it"))
	}
	c := &Config{
		Project:     t.String("project"),
		ToolDirs:    t.Strings("tool_dirs"),
		InputPrefix: launch.InputPrefix,
		Profiles:    map[string][]string{},
	}
	if t.Has("project") {
		t.Fail("project", checkProject(c.Project))
	}
	c.Hide = launch.ReadHide(t)
	if t.Has("shell") {
		c.Shell = readShell(t.Table("shell"))
	}
	if c.ToolDirs == nil {
		c.ToolDirs = []string{ToolsDir}
	}
	if t.Has("input_env_prefix") {
		c.InputPrefix = t.String("input_env_prefix")
		t.Fail("input_env_prefix", checkPrefix(c.InputPrefix))
	}
	servers := t.Table("servers")
	for _, name := range servers.Keys() {
		servers.Fail(name, CheckServerName(name))
		c.Servers = append(c.Servers, readServer(name, servers.Source(name), servers.Table(name)))
	}
	profiles := t.Table("profiles")
	for _, name := range profiles.Keys() {
		p := profiles.Table(name)
		p.Only("tools")
		p.Need("tools", `["fs__read_*"]`)
		c.Profiles[name] = p.Strings("tools")
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// checkPrefix keeps an argument from becoming a variable such as LD_PRELOAD or PATH.
func checkPrefix(prefix string) error {
	reserved := slices.Contains([]string{"LD_", "DYLD_", "NODE_", "BASH_", "GIT_"}, prefix)
	if !envPrefix.MatchString(prefix) || !strings.HasSuffix(prefix, "_") || reserved {
		err := fmt.Errorf("input_env_prefix can't be %.80q", prefix)
		return hint.Wrap(err, `use a prefix of your own that ends in _, such as "TOOLGRADE_INPUT_"`)
	}
	return nil
}

func readServer(name, source string, t tomlfile.Table) Server {
	t.Only(slices.Concat(launch.Keys, []string{
		"url", "headers", "read_only", "stateless", "timeout_ms", "witness", "env_file",
		"include_tools", "exclude_tools",
	})...)
	s := Server{
		Name: name, Source: source, Process: launch.Read(t), URL: t.String("url"), Headers: t.StringMap("headers"),
		ReadOnly: t.Strings("read_only"), Stateless: t.Bool("stateless"), EnvFile: t.String("env_file"),
		Tools: ToolFilter{Include: t.Strings("include_tools"), Exclude: t.Strings("exclude_tools")},
	}
	s.Timeout = readTimeout(t)
	misplaced, kind := []string{"headers"}, "command"
	if t.Has("url") {
		misplaced, kind = append(slices.Clone(launch.Keys), "stateless", "witness"), "url"
		if !urlStart.MatchString(s.URL) {
			t.Fail("url", hint.Wrap(errors.New("url does not begin with http:// or https://"), "write the whole address"))
		}
	} else {
		t.Need("command", `["npx", "-y", "some-server"]`)
	}
	for _, key := range misplaced {
		if t.Has(key) {
			err := fmt.Errorf("%s does not apply to a server with a %s", key, kind)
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
		w.Only("tool", "input", "expect")
		w.Need("tool", `"read_file"`)
		s.Witness = append(s.Witness, Case{w.String("tool"), w.JSON("input"), w.String("expect")})
	}
	return s
}

func readTimeout(t tomlfile.Table) time.Duration {
	ms := t.Int("timeout_ms")
	if ms < 0 || ms > limit.MaxTimeout.Milliseconds() {
		err := fmt.Errorf("timeout_ms is outside the limit of %v", limit.MaxTimeout)
		t.Fail("timeout_ms", hint.Wrap(err, "write 1 to %d", limit.MaxTimeout.Milliseconds()))
	}
	return time.Duration(ms) * time.Millisecond
}

// Server returns the entry that has a name, or the zero one.
func (c *Config) Server(name string) Server {
	for _, s := range c.Servers {
		if s.Name == name {
			return s
		}
	}
	return Server{}
}

// Profile returns the patterns of a profile.
func (c *Config) Profile(name string) ([]string, error) {
	patterns, ok := c.Profiles[name]
	if !ok {
		err := fmt.Errorf("%s has no profile %.80q", File, name)
		return nil, hint.Wrap(err, "add a [profiles.NAME] table with tools = […]")
	}
	return patterns, nil
}

// Manifests returns the paths of the manifests in a folder.
func Manifests(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if isManifest(e.Name()) {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files, err
}
