package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A launcher is a program that fetches, builds or chooses the code that then runs. Hashing
// the launcher would pin none of that code.

var containerEngines = strings.Fields("docker podman nerdctl docker-compose")

// unresolved are the launchers that have no resolver, with the subcommands that make them one.
var unresolved = map[string][]string{
	"bundle": {"exec"},
	"cargo":  {"run"},
	"cmd":    {"/c", "/C"},
	"conda":  {"run"},
	"deno":   {"task"},
	"dotnet": {"run"},
	"go":     {"run", "tool"},
	"gradle": {"run"},
	"hatch":  {"run"},
	"mise":   {"x", "exec", "run"},
	"mvn":    {"exec:java", "spring-boot:run"},
	"nix":    {"run"},
	"npm":    {"run", "run-script", "start", "exec", "x"}, // npm.Parse reads the last two, unless an option comes first
	"pdm":    {"run"},
	"pipenv": {"run"},
	"pipx":   {"run"},
	"pixi":   {"run"},
	"pnpm":   {"run", "start", "dlx", "exec"},
	"poetry": {"run"},
	"yarn":   {"run", "start", "node", "dlx", "exec"},
}

func isContainer(words []string) bool {
	runs := func(word string) bool { return word == "run" || word == "exec" || word == "gateway" }
	return slices.Contains(containerEngines, gather.ProgramName(words[0])) && slices.ContainsFunc(words[1:], runs)
}

func isUnresolved(words []string) bool {
	subcommands := unresolved[gather.ProgramName(words[0])]
	return slices.ContainsFunc(words[1:], func(word string) bool { return slices.Contains(subcommands, word) })
}

func isLauncher(words []string) bool {
	n, _ := npm.Parse(words)
	u, _ := uv.Parse(words)
	return n != nil || u != nil || isContainer(words) || isUnresolved(words)
}

func (sc *scan) refuseLauncher(words []string, how string) error {
	if isContainer(words) {
		return ErrContainer
	}
	return unpinnable(errors.New(how+", which chooses the code as it starts"), listInFiles)
}

// resolveLauncher puts the program that a launcher would run in the place of its words.
func (sc *scan) resolveLauncher() error {
	const plainly = "leave that out of the command, or leave it Declared"
	npx, err := npm.Parse(sc.words)
	if err != nil {
		return unpinnable(err, plainly)
	}
	if npx != nil {
		return sc.resolveNpm(npx)
	}
	uvx, err := uv.Parse(sc.words)
	if err != nil {
		return unpinnable(err, plainly)
	}
	if uvx != nil {
		return sc.resolveUv(uvx)
	}
	// Where files lists the code, the approver signs for that list. No list can hold a container's.
	unlisted := isUnresolved(sc.words) && sc.request.Spec.Files == nil
	if isContainer(sc.words) || unlisted {
		return sc.refuseLauncher(sc.words, "it is started by "+sc.name)
	}
	sc.found.Rooted = isUnresolved(sc.words) // it finds the listed files by itself
	return nil
}

// replace has head run in place of the first words of the command.
func (sc *scan) replace(words int, name string, head ...string) {
	sc.head = head
	sc.replaced = words
	sc.name = name
	sc.words = slices.Concat(head, sc.words[words:])
}

func (sc *scan) resolveNpm(c *npm.Command) error {
	program, err := c.Local(&sc.found, sc.dir, sc.npmPrefix())
	if err != nil {
		return unpinnable(err, "name the exact version in the command, or the program's own path")
	}
	bins := sc.found.Upward(sc.dir, filepath.Join("node_modules", ".bin"))
	if program == "" {
		launcher := sc.words[0]
		err := sc.obtain(order{
			manager:  "npm",
			registry: "npm",
			label:    strings.Join(c.Packages, " "),
			words:    c.Words,
			inputs:   npm.Registries(&sc.found, sc.dir),
			settings: npm.Settings(&sc.found, sc.dir),
			attended: c.ReadsFiles(),
			plain:    c.AsksByName() && sc.installerIsUsers(),
			sources:  c.Archives(sc.dir),
			cached:   c.Cached(sc.npmCache()),
			readOrigin: func() (origin string, err error) {
				c.Own, err = c.OwnRegistries(sc.dir, sc.setting)
				for _, r := range c.Own {
					origin += r.Scope + "=" + r.URL + "\n"
				}
				return origin, err
			},
			install: func(ctx context.Context, into string, like *gather.Like) (gather.Installed, error) {
				installer, err := sc.installer("npm", launcher)
				if err != nil {
					return gather.Installed{}, err
				}
				return c.Install(ctx, installer, sc.dir, into, like)
			},
			latest: func(ctx context.Context, npm gather.Installer, empty string) string {
				return c.Latest(ctx, npm, sc.dir, empty)
			},
			launcher: launcher,
			fillCache: func(ctx context.Context) error {
				installer, err := sc.installer("npm", launcher)
				if err != nil {
					return err
				}
				return c.FillCache(ctx, installer)
			},
		})
		if err != nil {
			return err
		}
		program = filepath.Join(sc.installation.dir, sc.Package.Bin)
		bins = filepath.Join(sc.installation.dir, "node_modules", ".bin")
	}
	if bins != "" { // a package may run a dependency's program by its name
		sc.path = []string{bins}
	}
	name := cmp.Or(c.Program, strings.Split(c.Packages[0], "@")[0])
	_, err = exec.LookPath(program)
	needsInterpreter := gather.Shebang(program) == "" && gather.NamedLikeCode(program)
	if err == nil && !needsInterpreter {
		sc.replace(c.Words, runnerName(name), program)
	} else { // npm would have made it executable
		interpreter := cmp.Or(gather.Shebang(program), "node")
		sc.replace(c.Words, gather.ProgramName(interpreter), interpreter, program)
	}
	return nil
}

// runnerName keeps the name of a package's program only where that says how it reads its arguments.
func runnerName(name string) string {
	if isNode(name) {
		return name
	}
	return "the package"
}

// setting returns a variable that steers a launcher: the entry's, or else the host's.
func (c *Code) setting(names ...string) string {
	for _, name := range names {
		if value := cmp.Or(c.getenv(name), os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// launchersVariable returns a variable as the launcher would have it, if the command ran as it is written.
// Only a client passes on all of its own.
func (c *Code) launchersVariable(name string) string {
	if c.request.Shared {
		return c.setting(name)
	}
	return c.getenv(name)
}

// npmSetting returns one of npm's paths, from the environment or the user's .npmrc.
func (c *Code) npmSetting(key string) string {
	home, _ := os.UserHomeDir() // with none, there is no such file
	value := c.setting("npm_config_"+key, "NPM_CONFIG_"+strings.ToUpper(key))
	line := regexp.MustCompile(`(?m)^\s*` + key + `\s*=\s*(\S+)`)
	if m := line.FindStringSubmatch(c.found.Read(filepath.Join(home, ".npmrc"))); m != nil && value == "" {
		value = m[1]
	}
	return strings.NewReplacer("~/", home+"/", "${HOME}", home).Replace(value)
}

// npmPrefix returns where npm keeps global packages.
func (c *Code) npmPrefix() string {
	if prefix := c.npmSetting("prefix"); prefix != "" {
		return prefix
	}
	if node, err := c.find("node", "node"); err == nil {
		return filepath.Dir(filepath.Dir(disk.Resolve(node)))
	}
	return ""
}

func (c *Code) npmCache() string {
	home, _ := os.UserHomeDir() // with none, npx has kept nothing
	return cmp.Or(c.npmSetting("cache"), filepath.Join(home, ".npm"))
}

func (sc *scan) resolveUv(c *uv.Command) error {
	home, _ := os.UserHomeDir() // with none, no tool is installed
	data := cmp.Or(sc.setting("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	caches := cmp.Or(sc.setting("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	tools := cmp.Or(sc.setting("UV_TOOL_DIR"), filepath.Join(data, "uv", "tools"))
	sc.dir = c.Dir(sc.dir)
	plan := c.Plan(&sc.found, sc.words[c.Words:], sc.dir, tools)
	if err := plan.Follow(sc.launchersVariable); err != nil {
		return unpinnable(err, hint.Of(err).Host)
	}
	launcher := sc.words[0]
	if plan.Project != "" {
		if own := sc.setting("UV_PROJECT_ENVIRONMENT"); own != "" {
			plan.Environment = disk.From(filepath.Dir(plan.Environment), own)
		}
		err := sc.supplier.sync(func(ctx context.Context) error {
			installer, err := sc.installer("uv", launcher)
			if err != nil {
				return err
			}
			return plan.Sync(ctx, installer)
		})
		if err != nil {
			return err
		}
		// Run directly, uv would follow an edit of these with other packages.
		sc.found.AddFile(filepath.Join(plan.Project, "pyproject.toml"))
		if lock := sc.found.Upward(plan.Project, "uv.lock"); lock != "" {
			sc.found.AddFile(lock)
		}
	}
	var environments []string
	if plan.Installs() {
		err := sc.obtain(order{
			manager:    "uv",
			registry:   "pypi",
			label:      "the environment of " + strings.Join(sc.request.Spec.Command, " "),
			words:      c.Words,
			inputs:     []string{plan.Metadata, plan.Environment},
			sources:    plan.Sources,
			attended:   plan.ReadsFiles(),
			plain:      sc.installerIsUsers(),
			cached:     cmp.Or(sc.setting("UV_CACHE_DIR"), filepath.Join(caches, "uv")),
			latest:     plan.Latest,
			launcher:   launcher,
			readOrigin: func() (string, error) { return plan.Origin(sc.setting) },
			install: func(ctx context.Context, into string, like *gather.Like) (gather.Installed, error) {
				installer, err := sc.installer("uv", launcher)
				if err != nil {
					return gather.Installed{}, err
				}
				return plan.Install(ctx, installer, into, like)
			},
		})
		if err != nil {
			return err
		}
		environments = append(environments, sc.installation.dir)
	}
	if plan.Environment != "" {
		environments = append(environments, plan.Environment)
	}
	return sc.runIn(environments, c)
}

// runIn starts uv's program as uv would, with the environments' programs first on the path.
func (sc *scan) runIn(environments []string, c *uv.Command) error {
	for _, environment := range environments {
		sc.path = append(sc.path, uv.Bin(environment))
	}
	has := func(program string) bool {
		path := filepath.Join(sc.path[0], program)
		return sc.found.IsFile(path) || sc.found.IsFile(path+".exe")
	}
	python := filepath.Join(sc.path[0], "python")
	if !has("python") {
		err := fmt.Errorf("%s has no Python", disk.Short(sc.root, environments[0]))
		if sc.request.Unshown { // to make it builds the project
			err = hint.Mark(err, ErrNeedsConsent)
		}
		return unpinnable(err, "run `uv sync`, or adopt it again")
	}
	sc.interpreters = append(sc.interpreters, python, disk.Resolve(python))
	sc.needed = append(sc.needed, disk.Resolve(python))
	if !c.Tool {
		sc.env = []string{"VIRTUAL_ENV=" + environments[0]}
	}
	switch {
	case c.Module:
		sc.replace(c.Words, "python", python, "-m")
	case c.Program == "":
		sc.replace(c.Words, "python", python)
	default:
		if c.Tool && !has(c.Program) {
			err := fmt.Errorf("its package has no program named %s", c.Program)
			return unpinnable(err, "write the command as uvx --from PACKAGE PROGRAM")
		}
		sc.replace(c.Words, gather.ProgramName(c.Program), c.Program)
	}
	return nil
}

// launcherSettings returns the host's variables that tell a launcher where packages come
// from. Without them it would run the public registry's package of a private one's name.
func launcherSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(assignment string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(assignment), "=")
		isScope := strings.HasPrefix(name, "NPM_CONFIG_@")
		return !isScope && !slices.Contains(slices.Concat(npmPlaces, uvPlaces, otherPlaces), name)
	})
}

var (
	npmPlaces = strings.Fields(`
		NPM_CONFIG_REGISTRY NPM_CONFIG_CACHE NPM_CONFIG_PREFIX NPM_CONFIG_USERCONFIG NPM_CONFIG_OFFLINE
		NPM_CONFIG_PREFER_OFFLINE
	`)
	uvPlaces = strings.Fields(`
		UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_NO_INDEX UV_OFFLINE
		UV_CACHE_DIR UV_TOOL_DIR UV_PYTHON UV_PYTHON_DOWNLOADS UV_PYTHON_INSTALL_DIR UV_CONFIG_FILE
		UV_PROJECT_ENVIRONMENT UV_INDEX_STRATEGY UV_NO_CONFIG
	`)
	otherPlaces = strings.Fields(`
		XDG_CONFIG_HOME YARN_NPM_REGISTRY_SERVER YARN_RC_FILENAME BUN_CONFIG_REGISTRY PNPM_CONFIG_REGISTRY
		PNPM_CONFIG_HOME PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX PIP_CONFIG_FILE
	`)
)

// installer returns a package manager, with the environment that the launcher would have had.
// It is the one beside the launcher if the command gives that one's path.
func (c *Code) installer(name, launcher string) (gather.Installer, error) {
	program, err := c.find(name, filepath.Join(filepath.Dir(launcher), name))
	if err != nil {
		program, err = c.find(name, name)
	}
	env := slices.Concat(proc.Env(os.TempDir(), false), launch.HostNetwork())
	for _, assignment := range os.Environ() {
		upper := strings.ToUpper(assignment)
		if strings.HasPrefix(upper, "NPM_") || strings.HasPrefix(upper, "UV_") || strings.HasPrefix(upper, "XDG_") {
			env = append(env, assignment)
		}
	}
	for name := range c.request.Spec.Env {
		if name == "PATH" || !c.request.Unshown { // such as NODE_OPTIONS
			env = append(env, name+"="+c.getenv(name))
		}
	}
	return gather.Installer{Program: program, Env: env, RunsNoCode: c.request.Unshown}, err
}

// installerIsUsers reports whether the entry leaves it to the user which installer runs, and where it looks.
func (c *Code) installerIsUsers() bool {
	for name := range c.request.Spec.Env {
		if steersInstaller.MatchString(name) {
			return false
		}
	}
	return !c.installerIsOwn()
}

var steersInstaller = lazy.Regexp(`(?i)^(npm|uv|pip|yarn|bun|pnpm|xdg)_|^home$`)

// LauncherWords returns how many of a command's words say which package it runs. It is 0 for one that is no launcher's.
func LauncherWords(words []string) int {
	if c, _ := npm.Parse(words); c != nil {
		return c.Words
	}
	if c, _ := uv.Parse(words); c != nil {
		return c.Words
	}
	return 0
}

// installerIsOwn reports whether the entry could have its package manager taken from the
// workspace, where it is not pinned.
func (c *Code) installerIsOwn() bool {
	inWorkspace := func(dir string) bool { return disk.Within(disk.From(c.dir, dir), c.root) }
	launcher, _ := c.request.Vars.Expand(c.request.Spec.Command[0]) // the scan has expanded it before
	if launcher != filepath.Base(launcher) && inWorkspace(launcher) {
		return true
	}
	return slices.ContainsFunc(filepath.SplitList(c.getenv("PATH")), inWorkspace)
}
