package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// The files of a workspace, from its root.
const (
	Dir        = ".toolgrade"
	File       = Dir + "/config.toml"
	LocalFile  = Dir + "/local.toml" // one user's own servers, beside a config that is committed
	PolicyFile = Dir + "/policy.toml"
	ToolsDir   = Dir + "/tools"
	SchemasDir = Dir + "/schemas" // for editors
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

var (
	projectName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	envPrefix   = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func checkProject(name string) error {
	if !projectName.MatchString(name) {
		return hint.Wrap(fmt.Errorf("project can't be %.80q", name), "use up to 128 letters, digits, dots, - and _")
	}
	return nil
}

// Load reads the config of the workspace at root. It needs no state folder.
func Load(root string) (*Config, error) {
	real, err := ResolveRoot(root)
	if err != nil {
		real = root // it has no config either
	}
	return placesAt(real).Load()
}

// Load returns the config: a service's, or the one on disk with what [LocalFile] adds.
func (p Places) Load() (*Config, error) {
	if p.Supplied != nil {
		return p.Supplied.Config, nil
	}
	data, err := limit.ReadFile(p.Path(File), limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.Mark(fmt.Errorf("%s has no %s", p.Root, File), fs.ErrNotExist)
		return nil, hint.Command(err, "have a person set up a workspace there",
			"run `toolgrade init` there, or name the workspace with -C DIR")
	} else if err != nil {
		return nil, err
	}
	config, err := Parse(data)
	if err != nil {
		return nil, err
	}
	local, err := limit.ReadFile(p.Path(LocalFile), limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	} else if err != nil {
		return nil, err
	}
	return config, config.addLocal(local)
}

// addLocal adds the tables of a [LocalFile]. Each takes the place of the config's own of that name.
func (c *Config) addLocal(data []byte) error {
	t, err := tomlfile.Parse(LocalFile, data)
	if err != nil {
		return err
	}
	t.Check(localKeys)
	if t.Has("shell") {
		c.Shell = readShell(t.Table("shell"))
	}
	for _, own := range readServers(t) {
		c.Servers = slices.DeleteFunc(c.Servers, func(s Server) bool { return s.Name == own.Name })
		c.Servers = append(c.Servers, own)
	}
	return t.Err()
}

// Parse reads the text of a config.toml.
func Parse(data []byte) (*Config, error) { return parse(data, true) }

// CheckFile returns the first fault in the text of a config that has any name. One that is
// named as [LocalFile] is takes only those keys.
func CheckFile(name string, data []byte) error {
	own := File
	if filepath.Base(name) == filepath.Base(LocalFile) {
		own = LocalFile
	}
	_, err := parseFile(own, data)
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		at.File = name
	}
	return err
}

// parseFile reads the text of [File] or of [LocalFile], alone.
func parseFile(name string, data []byte) (*Config, error) {
	if name == File {
		return Parse(data)
	}
	c := new(Config)
	return c, c.addLocal(data)
}

func parse(data []byte, needProject bool) (*Config, error) {
	t, err := tomlfile.Parse(File, data)
	if err != nil {
		return nil, err
	}
	t.Check(configKeys)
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
	c.Servers = readServers(t)
	profiles := t.Table("profiles")
	for _, name := range profiles.Keys() {
		c.Profiles[name] = profiles.Table(name).Strings("tools")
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
