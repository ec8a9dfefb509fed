// Package npm resolves the commands that run a package from npm: npx, npm exec, pnpm dlx,
// yarn dlx and bunx. It finds the program that they would run, or installs it.
package npm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
)

// A Command is what a launcher was asked for.
type Command struct {
	Packages []string // as they are written, such as shop@1.2
	Program  string   // "" for the first package's own
	Settings []string // options that say where packages come from, each as --name=value
	Words    int      // how many words say all this; the rest are the program's

	// Own is from [Command.OwnRegistries]. An installation that would not agree with it is refused.
	Own []Registry

	launcher string
	search   search
	install  bool
}

// A search is where a launcher looks before it installs.
type search int

const (
	nowhere search = iota
	inProject
	inProjectThenGlobal
)

var launchers = []struct {
	words   []string
	search  search
	install bool
}{
	{words: []string{"npx"}, search: inProjectThenGlobal, install: true},
	{words: []string{"npm", "exec"}, search: inProjectThenGlobal, install: true},
	{words: []string{"npm", "x"}, search: inProjectThenGlobal, install: true},
	{words: []string{"bunx"}, search: inProject, install: true},
	{words: []string{"bun", "x"}, search: inProject, install: true},
	{words: []string{"pnpx"}, search: nowhere, install: true},
	{words: []string{"pnpm", "dlx"}, search: nowhere, install: true},
	{words: []string{"yarn", "dlx"}, search: nowhere, install: true},
	{words: []string{"pnpm", "exec"}, search: inProject, install: false},
}

// The options of these launchers, by what they do to the code that runs.
var (
	idleSwitches = strings.Fields(`
		y yes q quiet s silent d dd ddd verbose no-audit no-fund no-progress no-update-notifier no-color
		ignore-scripts
	`)
	idleValues    = strings.Fields("loglevel reporter color progress audit fund update-notifier")
	noInstall     = strings.Fields("n no no-install no-yes")
	settingSwitch = strings.Fields(`
		prefer-offline prefer-online offline legacy-peer-deps strict-ssl no-strict-ssl force
	`)
	settingValues = strings.Fields(`
		registry cache userconfig cafile proxy https-proxy noproxy before tag omit include min-release-age
	`)
)

// Parse reads a command. It returns nil for one that is not of these launchers, and an
// error for one whose options leave in doubt what would run.
func Parse(words []string) (*Command, error) {
	named := append([]string{gather.ProgramName(words[0])}, words[1:]...)
	for _, l := range launchers {
		if len(named) >= len(l.words) && slices.Equal(named[:len(l.words)], l.words) {
			c := &Command{launcher: l.words[0], search: l.search, install: l.install}
			return c, c.parse(words, len(l.words))
		}
	}
	return nil, nil
}

// parse reads the words from an index on. Each launcher's options end at the first other word, but for
// those of npm exec: it takes every option for its own up to a "--", wherever that stands.
func (c *Command) parse(words []string, from int) error {
	first, err := c.readOptions(words, from)
	if err != nil {
		return err
	}
	hasEnded := first < len(words) && words[first] == "--"
	if hasEnded {
		first++
	}
	if first == len(words) {
		return errors.New("the command names no package")
	}
	c.Words = first + 1
	if c.launcher == "npm" && !hasEnded {
		c.Words, err = c.readOptions(words, c.Words)
		if err != nil {
			return err
		}
		switch rest := words[c.Words:]; {
		case len(rest) > 0 && rest[0] == "--":
			c.Words++
		case slices.ContainsFunc(rest, isOption):
			return errors.New("npm exec takes words from among the program's arguments, unless -- comes before them all")
		}
	}
	if c.Packages == nil {
		c.Packages = []string{words[first]}
	} else {
		c.Program = words[first]
	}
	return nil
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

// readOptions returns the index of the first word that is "--", or is neither an option nor its value.
func (c *Command) readOptions(words []string, i int) (int, error) {
	for ; i < len(words) && isOption(words[i]) && words[i] != "--"; i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		isSetting := slices.Contains(settingValues, name) || strings.HasSuffix(name, ":registry")
		isPackage := name == "p" || name == "package"
		takesValue := isSetting || isPackage || name == "loglevel" || name == "reporter"
		if takesValue && !joined && i+1 < len(words) {
			i++
			value = words[i]
		}
		switch {
		case slices.Contains(noInstall, name), name == "yes" && value == "false":
			c.install = false
		case slices.Contains(idleSwitches, name) || slices.Contains(idleValues, name):
		case isPackage:
			c.Packages = append(c.Packages, value)
		case isSetting, joined && slices.Contains(settingSwitch, name):
			c.Settings = append(c.Settings, "--"+name+"="+value)
		case slices.Contains(settingSwitch, name):
			c.Settings = append(c.Settings, "--"+name)
		default:
			return i, fmt.Errorf("the option --%s of %s leaves in doubt what would run", name, c.launcher)
		}
	}
	return i, nil
}

// localPath returns the file or folder that a package's spec names, or "".
func localPath(dir, spec string) string {
	rest, isFile := strings.CutPrefix(spec, "file:")
	isArchive := !strings.Contains(spec, ":") && (strings.HasSuffix(spec, ".tgz") || strings.HasSuffix(spec, ".tar.gz"))
	if isFile || isArchive || strings.HasPrefix(spec, ".") || filepath.IsAbs(spec) {
		return disk.From(dir, rest)
	}
	return ""
}

// Archives returns the files on this machine that the command installs from.
func (c *Command) Archives(dir string) (files []string) {
	for _, spec := range c.Packages {
		if path := localPath(dir, spec); path != "" {
			files = append(files, path)
		}
	}
	return files
}

// split returns the name in a spec, and the version or tag after it.
func split(spec string) (name, version string) {
	if i := strings.IndexByte(spec[min(1, len(spec)):], '@'); i >= 0 {
		return spec[:i+1], spec[i+2:]
	}
	return spec, ""
}

// Local returns the program that the launcher would run in dir with no installation, or ""
// if it would install. prefix is where npm keeps global packages.
func (c *Command) Local(set *gather.Set, dir, prefix string) (string, error) {
	spec := c.Packages[0]
	if path := localPath(dir, spec); path != "" && set.IsDir(path) {
		return programOf(set, path, c.Program)
	}
	if c.search == nowhere {
		return "", nil
	}
	project := Project(set, dir)
	if c.Program == "" && localPath(dir, spec) == "" && filepath.IsLocal(spec) { // the word may be a program's name
		if _, own := programs(node.ReadManifest(set, project))[spec]; own {
			return programOf(set, project, spec)
		}
		if bin := set.Upward(project, filepath.Join("node_modules", ".bin", spec)); bin != "" {
			return bin, nil
		}
		if bin := filepath.Join(prefix, "bin", spec); c.search == inProjectThenGlobal && prefix != "" && set.IsFile(bin) {
			return bin, nil
		}
	}
	var folders []string
	for _, spec := range c.Packages {
		name, version := split(spec)
		folder := filepath.Join(project, "node_modules", name)
		switch have := node.ReadManifest(set, folder).Version; {
		case have == "" || !filepath.IsLocal(name):
		case version == "" || version == have:
			folders = append(folders, folder)
		case !isExact(version) && version != "latest":
			// Only npm can tell whether a range or a tag means this one.
			return "", fmt.Errorf("%s may mean the project's own %s@%s, or another version", spec, name, have)
		}
	}
	switch {
	case len(folders) < len(c.Packages) && !c.install:
		return "", fmt.Errorf("%s is not installed in the project, and the command may not install it", spec)
	case len(folders) < len(c.Packages):
		return "", nil
	}
	return anyProgram(set, folders, c.Program)
}

func isExact(version string) bool {
	if strings.Count(version, ".") < 2 || strings.ContainsAny(version, "x* |") {
		return false
	}
	return version[0] >= '0' && version[0] <= '9'
}

// Project returns the folder that npm takes for the project when it is run in dir.
func Project(set *gather.Set, dir string) string {
	project := ""
	for _, name := range []string{"package.json", "node_modules"} {
		if path := set.Upward(dir, name); path != "" && len(filepath.Dir(path)) > len(project) {
			project = filepath.Dir(path)
		}
	}
	if project == "" {
		return dir
	}
	return project
}

// programs returns a package's scripts, by the names of its programs.
func programs(m node.Manifest) map[string]string {
	var script string
	if json.Unmarshal(m.Bin, &script) == nil {
		return map[string]string{path.Base(m.Name): script}
	}
	var scripts map[string]string
	_ = json.Unmarshal(m.Bin, &scripts) // it may have none
	return scripts
}

// programOf returns a package's program of that name. With no name it chooses as npx does:
// the only one, or the one named like the package.
func programOf(set *gather.Set, dir, name string) (string, error) {
	m := node.ReadManifest(set, dir)
	scripts := programs(m)
	script := scripts[name]
	if name == "" {
		script = scripts[path.Base(m.Name)]
		if distinct := slices.Compact(slices.Sorted(maps.Values(scripts))); len(distinct) == 1 {
			script = distinct[0]
		}
	}
	if !filepath.IsLocal(script) {
		return "", fmt.Errorf("the package %s does not say which of its programs to run", filepath.Base(dir))
	}
	return filepath.Join(dir, script), nil
}

// anyProgram is programOf for several packages, whose dependencies' programs count too.
func anyProgram(set *gather.Set, folders []string, name string) (string, error) {
	for _, dir := range folders {
		if program, err := programOf(set, dir, name); err == nil || name == "" {
			return program, err
		}
	}
	if bin := set.Upward(folders[0], filepath.Join("node_modules", ".bin", name)); bin != "" && filepath.IsLocal(name) {
		return disk.Resolve(bin), nil
	}
	return "", fmt.Errorf("no package of the command has a program named %s", name)
}
