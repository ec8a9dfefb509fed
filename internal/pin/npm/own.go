package npm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// This file reads the registries that a launcher has in settings which the installer does not read.

// A Registry is where a launcher's own settings send some packages.
type Registry struct {
	Scope  string // such as @corp, or "" for all that no scope covers
	URL    string
	Source string // the file or the variable that says so
}

// Getenv returns the first of some variables that is set for the launcher, or "".
type Getenv func(names ...string) string

// OwnRegistries returns the registry of each scope that the launcher's own settings name, when it runs in dir.
func (c *Command) OwnRegistries(dir string, getenv Getenv) ([]Registry, error) {
	const options = "the command"
	o := &ownSettings{getenv: getenv}
	for _, setting := range c.Settings { // they come before any file
		o.addLines(options, strings.TrimPrefix(setting, "--"))
	}
	home, _ := os.UserHomeDir() // with none, there are no such files
	project := Project(&o.set, dir)
	switch c.launcher {
	case "yarn":
		o.addVariable("YARN_NPM_REGISTRY_SERVER")
		name := cmp.Or(getenv("YARN_RC_FILENAME"), ".yarnrc.yml")
		for _, folder := range append(upward(dir), home) {
			o.read(filepath.Join(folder, name), o.addYarn)
		}
	case "bun", "bunx":
		o.addVariable("BUN_CONFIG_REGISTRY")
		for _, folder := range upward(dir) {
			o.read(filepath.Join(folder, "bunfig.toml"), o.addBun)
		}
		if config := getenv("XDG_CONFIG_HOME"); config != "" {
			o.read(filepath.Join(config, ".bunfig.toml"), o.addBun)
			o.read(filepath.Join(config, ".npmrc"), o.addINI)
		}
		o.read(filepath.Join(home, ".bunfig.toml"), o.addBun)
	case "pnpm", "pnpx":
		o.addVariable("pnpm_config_registry")
		o.addVariable("PNPM_CONFIG_REGISTRY")
		if file := o.set.Upward(dir, "pnpm-workspace.yaml"); file != "" {
			o.read(file, o.addPnpm)
			o.read(filepath.Join(filepath.Dir(file), ".npmrc"), o.addINI)
		}
		o.read(filepath.Join(project, ".npmrc"), o.addINI) // it comes before the user's
		for _, folder := range pnpmFolders(home, getenv) {
			o.read(filepath.Join(folder, "config.yaml"), o.addPnpm)
			o.read(filepath.Join(folder, "auth.ini"), o.addINI)
			o.read(filepath.Join(folder, "rc"), o.addINI)
		}
	}
	// In a member of npm's workspaces, the settings are those at their root.
	for _, folder := range upward(project)[1:] {
		if c.launcher != "yarn" && strings.Contains(o.set.Read(filepath.Join(folder, "package.json")), `"workspaces"`) {
			o.read(filepath.Join(folder, ".npmrc"), o.addINI)
		}
	}
	o.found = slices.DeleteFunc(o.found, func(r Registry) bool { // npm is given these as they are
		return r.Source == options || r.Source == filepath.Join(project, ".npmrc")
	})
	slices.SortFunc(o.found, func(a, b Registry) int { return cmp.Compare(a.Scope, b.Scope) })
	return o.found, o.err
}

// upward returns a folder and each one above it.
func upward(dir string) []string {
	if dir == filepath.Dir(dir) {
		return []string{dir}
	}
	return append([]string{dir}, upward(filepath.Dir(dir))...)
}

func pnpmFolders(home string, getenv Getenv) []string {
	if folder := getenv("PNPM_CONFIG_HOME"); folder != "" {
		return []string{folder}
	}
	if config := getenv("XDG_CONFIG_HOME"); config != "" {
		return []string{filepath.Join(config, "pnpm")}
	}
	var folders []string
	for _, folder := range []string{".config/pnpm", "Library/Preferences/pnpm", "AppData/Local/pnpm/config"} {
		folders = append(folders, disk.From(home, folder))
	}
	return folders
}

// ownSettings gathers registries. Of two for one scope, the one that is added first counts.
type ownSettings struct {
	getenv Getenv
	set    gather.Set
	found  []Registry
	err    error
}

func (o *ownSettings) read(file string, add func(source, text string) error) {
	if err := add(file, o.set.Read(file)); err != nil && o.err == nil {
		// The parser's words are left out, since they may quote a token.
		err := fmt.Errorf("%s can't be read, so the registry of its package is not known", file)
		o.err = hint.Wrap(err, "correct that file")
	}
}

func (o *ownSettings) add(source, scope, url string) {
	if scope != "" {
		scope = "@" + strings.TrimPrefix(scope, "@")
	}
	if url == "" || slices.ContainsFunc(o.found, func(r Registry) bool { return r.Scope == scope }) {
		return
	}
	url = os.Expand(url, func(reference string) string {
		name, fallback, _ := strings.Cut(reference, "-")
		return cmp.Or(o.getenv(strings.TrimSuffix(name, ":")), fallback)
	})
	o.found = append(o.found, Registry{Scope: scope, URL: url, Source: source})
}

func (o *ownSettings) addVariable(name string) { o.add(name, "", o.getenv(name)) }

var registrySetting = lazy.Regexp(`(?m)^[ \t]*"?(?:(@[^\s=:]+):)?registry"?[ \t]*=[ \t]*["']?([^\s"']+)`)

func (o *ownSettings) addLines(source, text string) {
	for _, m := range slices.Backward(registrySetting.FindAllStringSubmatch(text, -1)) {
		o.add(source, m[1], m[2])
	}
}

func (o *ownSettings) addINI(source, text string) error {
	o.addLines(source, strings.ReplaceAll(text, "\r", "\n"))
	return nil
}

func (o *ownSettings) addYarn(source, text string) error {
	var settings struct {
		Server string `yaml:"npmRegistryServer"`
		Scopes map[string]struct {
			Server string `yaml:"npmRegistryServer"`
		} `yaml:"npmScopes"`
	}
	err := yaml.Unmarshal([]byte(text), &settings)
	o.add(source, "", settings.Server)
	for scope, s := range settings.Scopes {
		o.add(source, scope, s.Server)
	}
	return err
}

// A bunRegistry is written as a URL, or as a table that has one.
type bunRegistry string

func (r *bunRegistry) UnmarshalTOML(value any) error {
	if table, ok := value.(map[string]any); ok {
		value = table["url"]
	}
	url, _ := value.(string) // a table may hold a token alone
	*r = bunRegistry(url)
	return nil
}

func (o *ownSettings) addBun(source, text string) error {
	var settings struct {
		Install struct {
			Registry bunRegistry
			Scopes   map[string]bunRegistry
		}
	}
	if err := tomlfile.CheckLimits(text); err != nil {
		return err
	}
	err := toml.Unmarshal([]byte(text), &settings)
	o.add(source, "", string(settings.Install.Registry))
	for scope, url := range settings.Install.Scopes {
		o.add(source, scope, string(url))
	}
	return err
}

// addPnpm reads registries, which maps a scope to its URL, or a URL to a table that lists its scopes.
func (o *ownSettings) addPnpm(source, text string) error {
	var settings struct {
		Registry   string
		Registries map[string]yaml.Node
		Others     map[string]yaml.Node `yaml:",inline"`
	}
	if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
		return err
	}
	add := func(scope, url string) {
		if scope == "default" || scope == "@" {
			scope = ""
		}
		o.add(source, scope, url)
	}
	add("", settings.Registry)
	for key, value := range settings.Registries {
		if value.Kind == yaml.ScalarNode {
			add(key, value.Value)
			continue
		}
		var declared struct{ Scopes []string }
		if err := value.Decode(&declared); err != nil {
			return err
		}
		for _, scope := range declared.Scopes {
			add(scope, key)
		}
	}
	for key, value := range settings.Others {
		if scope, ok := strings.CutSuffix(key, ":registry"); ok {
			add(scope, value.Value)
		}
	}
	return nil
}
