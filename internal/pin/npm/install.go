package npm

import (
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
)

// Of a project's .npmrc, only these lines are taken. Others, such as git=, name programs
// to run, and a pull can edit that file.
var (
	registryLine = lazy.Regexp(`(?m)^[ \t]*(@[^\s=]+:)?registry[ \t]*=.*$`)
	accessLine   = lazy.Regexp(`(?m)^[ \t]*(` + strings.Join(accessKeys, "|") + `)[ \t]*=.*$`)
	accessKeys   = []string{
		`//[^\s=]+`, "_auth", "ca", `ca\[\]`, "cafile", "strict-ssl", "proxy", "https-proxy", "noproxy",
		"offline", "prefer-offline", "legacy-peer-deps", "before", "min-release-age",
	}
)

// Registries returns the lines of the project's .npmrc that say where packages come from.
func Registries(set *gather.Set, dir string) []string {
	return registryLine.FindAllString(npmrc(set, dir), -1)
}

// Settings returns all the lines of that file that an installation follows.
func Settings(set *gather.Set, dir string) []string {
	return append(Registries(set, dir), accessLine.FindAllString(npmrc(set, dir), -1)...)
}

// ReadsFiles reports whether the command sends npm to a file of settings, or to a cache, that may be the workspace's.
func (c *Command) ReadsFiles() bool {
	return slices.ContainsFunc(c.Settings, namesFile)
}

func namesFile(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	return slices.Contains([]string{"--cache", "--userconfig", "--cafile"}, name)
}

func npmrc(set *gather.Set, dir string) string {
	return strings.ReplaceAll(set.Read(filepath.Join(Project(set, dir), ".npmrc")), "\r", "\n") // as npm reads it
}

// withoutGit refuses a dependency from git, which npm prepares whatever --ignore-scripts says.
var withoutGit = []string{"npm_config_git=false", "npm_config_allow_git=none"}

// Install puts the command's packages into the empty folder into, from where the command
// would take them if it ran in dir. It runs no package's scripts.
func (c *Command) Install(
	ctx context.Context, npm gather.Installer, dir, into string, like *gather.Like,
) (gather.Installed, error) {
	set := &gather.Set{}
	if err := makeProject(into, "{}", Settings(set, dir)); err != nil {
		return gather.Installed{}, err
	}
	if err := c.agree(ctx, npm, dir, into, c.askedScopes()); err != nil {
		return gather.Installed{}, err
	}
	if npm.RunsNoCode {
		npm.Env = append(slices.Clip(npm.Env), withoutGit...)
	}
	if err := npm.Run(ctx, into, c.arguments(dir, into, like)...); err != nil {
		err := fmt.Errorf("npm could not install %q: %w", strings.Join(c.Packages, " "), err)
		return gather.Installed{}, hint.Wrap(err, "check the package's name, and that npm can reach its registry")
	}
	// Only now are the dependencies known. None of them has run.
	scopes, err := c.otherScopes(into)
	if err != nil {
		return gather.Installed{}, err
	}
	if err := c.agree(ctx, npm, dir, into, scopes); err != nil {
		return gather.Installed{}, err
	}
	installed, err := c.describe(set, into)
	if err != nil {
		return installed, hint.Wrap(err, "write the command as npx -y --package PACKAGE PROGRAM")
	}
	// These name the registry, its tokens, and the way in which the package was asked for.
	for _, name := range []string{"package.json", ".npmrc", "node_modules/.package-lock.json"} {
		if err := os.Remove(filepath.Join(into, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return installed, err
		}
	}
	return installed, nil
}

// makeProject gives an empty folder a package.json, and the lines of a .npmrc.
func makeProject(dir, manifest string, settings []string) error {
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "package.json"), []byte(manifest), 0o600),
		os.WriteFile(filepath.Join(dir, ".npmrc"), []byte(strings.Join(settings, "\n")), 0o600),
	)
}

// settingsFrom returns the command's settings, with the paths in them made absolute.
func (c *Command) settingsFrom(dir string) (args []string) {
	for _, setting := range c.Settings {
		name, value, _ := strings.Cut(setting, "=")
		if namesFile(setting) && !strings.HasPrefix(value, "~") {
			setting = name + "=" + disk.From(dir, value)
		}
		args = append(args, setting)
	}
	return args
}

func (c *Command) arguments(dir, into string, like *gather.Like) []string {
	// Ours come last, so that no setting of the command turns scripts back on.
	args := slices.Concat([]string{"install"}, c.settingsFrom(dir), []string{
		"--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--install-links", "--loglevel=error",
	})
	switch {
	case like == nil:
	case like.Before.IsZero(): // the cache may not know of the version yet
		args = append(args, freshly...)
	default:
		args = append(args, "--before="+like.Before.Add(time.Second).UTC().Format(time.RFC3339))
	}
	args = append(args, "--prefix", into, "--")
	for _, spec := range c.Packages {
		if path := localPath(dir, spec); path != "" {
			spec = path
		} else if like != nil && fromRegistry(spec, like.Name) {
			spec = like.Name + "@" + like.Version
		}
		args = append(args, spec)
	}
	return args
}

// AsksByName reports whether each of the command's packages is asked of the usual registry, by its name.
func (c *Command) AsksByName() bool {
	isOther := func(spec string) bool {
		name, _ := split(spec)
		return !packageName.MatchString(name) || !fromRegistry(spec, name)
	}
	hasValue := func(setting string) bool { return strings.ContainsAny(setting, ":/") }
	return !slices.ContainsFunc(c.Packages, isOther) && !slices.ContainsFunc(c.Settings, hasValue)
}

var packageName = lazy.Regexp(`^(@[\w.-]+/)?\w[\w.-]*$`)

// fromRegistry reports whether spec asks the registry for that name. A package from git, a
// URL or a file may share its name with a stranger's there.
func fromRegistry(spec, name string) bool {
	asked, version := split(spec)
	return asked == name && !strings.ContainsAny(version, ":/")
}

func (c *Command) describe(set *gather.Set, into string) (gather.Installed, error) {
	names := slices.Sorted(maps.Keys(node.ReadManifest(&gather.Set{}, into).Dependencies))
	if len(names) == 0 {
		return gather.Installed{}, errors.New("npm did not record what it installed")
	}
	first, _ := split(c.Packages[0])
	if i := slices.Index(names, first); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	var folders []string
	for _, name := range names {
		folders = append(folders, filepath.Join(into, "node_modules", name))
	}
	program, err := anyProgram(set, folders, c.Program)
	if err != nil {
		return gather.Installed{}, err
	}
	if !disk.Within(program, into) {
		return gather.Installed{}, fmt.Errorf("no package of the command has a program named %s", c.Program)
	}
	m := node.ReadManifest(set, folders[0])
	return gather.Installed{
		Name:     names[0],
		Version:  m.Version,
		Bin:      disk.Short(into, program),
		Registry: fromRegistry(c.Packages[0], names[0]),
	}, nil
}

// Scripted returns the packages of an installation that have an install script.
func Scripted(into string) (names []string) {
	set := &gather.Set{}
	_ = filepath.WalkDir(into, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() || node.PackageOf(path) != path {
			return nil // a folder that can't be read has no script that could run
		}
		m := node.ReadManifest(set, path)
		hasScript := m.Scripts["preinstall"] != "" || m.Scripts["install"] != "" || m.Scripts["postinstall"] != ""
		if hasScript || set.IsFile(filepath.Join(path, "binding.gyp")) { // npm builds such a package unasked
			names = append(names, m.Name)
		}
		return nil
	})
	return names
}

// Rebuild are the arguments with which npm runs the install scripts of the installation that it is started in.
var Rebuild = strings.Fields(`
	rebuild --ignore-scripts=false --no-audit --no-fund --no-update-notifier --logs-max=0
	--loglevel=error --prefix .
`)

// Cached returns the folder in which npx itself keeps the command's packages. It is "" for another launcher.
func (c *Command) Cached(cache string) string {
	if c.launcher != "npx" && c.launcher != "npm" {
		return ""
	}
	sum := sha512.Sum512([]byte(strings.Join(slices.Sorted(slices.Values(c.Packages)), "\n")))
	return filepath.Join(cache, "_npx", fmt.Sprintf("%x", sum[:8]))
}

// FillCache has npx install the command's packages in its own cache.
// It runs none of them, and reads no project's settings.
func (c *Command) FillCache(ctx context.Context, npm gather.Installer) error {
	empty, err := os.MkdirTemp("", "toolgrade-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	if err := os.WriteFile(filepath.Join(empty, "package.json"), []byte("{}"), 0o600); err != nil {
		return err
	}
	args := slices.Concat([]string{"exec"}, c.Settings, []string{"--yes", "--ignore-scripts", "--call=exit 0"})
	for _, spec := range c.Packages {
		args = append(args, "--package="+spec)
	}
	npm.Env = append(slices.Clip(npm.Env), withoutGit...)
	return npm.Run(ctx, empty, args...)
}
