// Package uv resolves uvx, uv tool run and uv run. It finds the environment that they
// would run a program in, or installs one.
package uv

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// A Command is what uv was asked for.
type Command struct {
	Tool    bool   // uvx, and not uv run
	Program string // the program's name, or "" where Python runs a script or a module
	Module  bool   // the word after uv's is a module
	Words   int    // how many words are uv's and the program's name; the rest are arguments

	from     string // for a tool, the requirement that has the program
	isLatest bool   // from was written with @latest
	options  []option
}

type option struct {
	name, value string
	kind        kind
}

// A kind is what an option bears on.
type kind int

const (
	idle    kind = iota + 1 // nothing that runs
	source                  // where packages come from
	project                 // how a project's environment is made
	own                     // it is read by name
)

// known has uv's options. One that ends in = takes a value.
var known = map[kind][]string{
	idle: strings.Fields(`
		--quiet --verbose --color= --no-progress --no-env-file --compile-bytecode --link-mode= --reinstall
		--reinstall-package= --upgrade --upgrade-package=
	`),
	source: strings.Fields(`
		--index= --default-index= --index-url= --extra-index-url= --find-links= --no-index --index-strategy=
		--keyring-provider= --resolution= --prerelease= --fork-strategy= --exclude-newer=
		--exclude-newer-package= --no-sources --config-setting= --no-build-isolation --no-build --no-cache
		--cache-dir= --refresh --refresh-package= --managed-python --no-managed-python --no-python-downloads
		--native-tls --system-certs --offline --allow-insecure-host= --config-file= --no-config
		--constraints= --build-constraints= --overrides= --torch-backend=
	`),
	project: strings.Fields(`
		--extra= --all-extras --no-extra= --no-dev --only-dev --group= --no-group= --no-default-groups
		--only-group= --all-groups --no-editable --exact --no-sync --locked --frozen --all-packages
		--package=
	`),
	own: strings.Fields(`
		--from= --with= --with-requirements= --python= --directory= --project= --no-project --isolated
		--module --script
	`),
}

var short = map[string]string{
	"-q":  "--quiet",
	"-qq": "--quiet",
	"-v":  "--verbose",
	"-U":  "--upgrade",
	"-P":  "--upgrade-package",
	"-i":  "--index-url",
	"-f":  "--find-links",
	"-C":  "--config-setting",
	"-n":  "--no-cache",
	"-c":  "--constraints",
	"-b":  "--build-constraints",
	"-w":  "--with",
	"-p":  "--python",
	"-m":  "--module",
	"-s":  "--script",
}

// Parse reads a command. It returns nil for one that is not of these launchers, and an
// error for one whose options leave in doubt what would run.
func Parse(words []string) (*Command, error) {
	name := gather.ProgramName(words[0])
	uvRun := name == "uv" && slices.Contains(words, "run")
	if name != "uvx" && !uvRun {
		return nil, nil
	}
	c := &Command{Tool: name == "uvx"}
	running := c.Tool // the subcommand has been read
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case word == "--":
		case strings.HasPrefix(word, "-"):
			taken, err := c.readOption(words[i:])
			if err != nil {
				return c, err
			}
			i += taken - 1
		case running:
			c.readProgram(word, i)
			return c, nil
		case word == "tool":
			c.Tool = true
		case word == "run":
			running = true
		default:
			return nil, nil
		}
	}
	return c, errors.New("the command names nothing to run")
}

func (c *Command) readOption(words []string) (taken int, err error) {
	name, value, joined := strings.Cut(words[0], "=")
	name = cmp.Or(short[name], name)
	for kind, names := range known {
		switch takesValue := slices.Contains(names, name+"="); {
		case takesValue && !joined && len(words) > 1:
			c.options = append(c.options, option{name: name, value: words[1], kind: kind})
			return 2, nil
		case takesValue || slices.Contains(names, name):
			c.options = append(c.options, option{name: name, value: value, kind: kind})
			return 1, nil
		}
	}
	return 0, fmt.Errorf("the option %s of uv leaves in doubt what would run", name)
}

var requirementName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]*`)

func (c *Command) readProgram(word string, at int) {
	c.Module = c.has("--module")
	isScript := c.has("--script") || strings.HasSuffix(word, ".py") || strings.HasSuffix(word, ".pyw")
	if !c.Tool && (c.Module || isScript) {
		c.Words = at
		return
	}
	c.Program = word
	c.Words = at + 1
	c.from = c.value("--from")
	if c.Tool && c.from == "" {
		c.from = word
		c.Program = requirementName.FindString(word)
	}
	if m := atVersion.FindStringSubmatch(c.from); m != nil {
		c.isLatest = m[2] == "latest"
		c.from = strings.TrimSuffix(m[1]+"=="+m[2], "==latest")
		// An installed tool does not stand in for a version that is named.
		c.options = append(c.options, option{name: "--isolated", kind: own})
	}
}

var atVersion = lazy.Regexp(`^([\w.\[\],-]+)@(latest|[0-9][\w.!+-]*)$`)

func (c *Command) has(name string) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return o.name == name })
}

func (c *Command) value(name string) (value string) {
	for _, o := range c.options {
		if o.name == name {
			value = o.value
		}
	}
	return value
}

// Dir returns the folder that the program runs in, when uv is started in dir.
func (c *Command) Dir(dir string) string { return disk.Resolve(disk.From(dir, c.value("--directory"))) }

// Bin returns the folder of an environment's programs.
func Bin(environment string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(environment, "Scripts")
	}
	return filepath.Join(environment, "bin")
}

var inlineMetadata = lazy.Regexp(`(?ms)^# /// script\r?$.*?^# ///\r?$`)

// A Plan is where a command's packages come from.
type Plan struct {
	*Command
	dir string

	Environment string   // one that is here already, or that Sync makes; "" for none
	Project     string   // the folder of the pyproject.toml that uv would follow, or ""
	Script      string   // a script that lists its own dependencies, or ""
	Metadata    string   // that list
	Sources     []string // the files and folders on this machine that it installs from
}

// Plan looks at what is on this machine. arguments are the words after the command's own,
// dir is from [Command.Dir], and tools is where `uv tool install` keeps its environments.
func (c *Command) Plan(set *gather.Set, arguments []string, dir, tools string) Plan {
	p := Plan{Command: c, dir: dir}
	for _, o := range append(slices.Clone(c.options), option{name: "--with", value: c.from}) {
		isRequirement := o.name == "--with" || o.name == "--with-requirements"
		if path := localPath(dir, o.value); isRequirement && path != "" {
			p.Sources = append(p.Sources, path)
		}
	}
	if c.Tool {
		installed := filepath.Join(tools, normal(c.from))
		byNameAlone := c.from == requirementName.FindString(c.from)
		needsOwn := c.has("--isolated") || c.has("--with") || c.has("--with-requirements")
		if byNameAlone && !needsOwn && set.IsFile(filepath.Join(Bin(installed), c.Program)) {
			p.Environment = installed
		}
		return p
	}
	if c.Program == "" && !c.Module {
		script := disk.From(dir, arguments[0])
		p.Metadata = inlineMetadata.FindString(set.Read(script))
		if p.Metadata != "" {
			p.Script = script
			return p
		}
	}
	start := disk.From(dir, c.value("--project"))
	if file := set.Upward(start, "pyproject.toml"); file != "" && !c.has("--no-project") {
		p.Project = filepath.Dir(file)
		p.Environment = filepath.Join(workspaceOf(set, p.Project), ".venv")
	} else if !c.has("--isolated") {
		p.Environment = set.Upward(start, ".venv")
	}
	return p
}

// optionVariables stand for options that bear on what runs, where, or with which variables.
var optionVariables = []struct{ name, instead string }{
	{"UV_ENV_FILE", "name that file in env_file, and its variables in env"},
	{"UV_ISOLATED", "unset it"},
	{"UV_NO_PROJECT", "write --no-project in the command instead"},
	{"UV_PROJECT", "write --project in the command instead"},
	{"UV_WORKING_DIR", "write --directory in the command instead"},
	{"UV_WORKING_DIRECTORY", "write --directory in the command instead"},
}

// Follow completes the plan with uv's variables. It refuses where the program, started without uv,
// would not run as it does with it.
func (p *Plan) Follow(getenv func(name string) string) error {
	isOn := func(name string) bool {
		return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(getenv(name)))
	}
	for _, v := range optionVariables {
		isOverruled := v.name == "UV_ENV_FILE" && (p.has("--no-env-file") || isOn("UV_NO_ENV_FILE"))
		if isOn(v.name) && !isOverruled {
			return hint.Wrap(fmt.Errorf("%s is set, which only uv itself follows", v.name), "%s", v.instead)
		}
	}
	if p.Project != "" && p.has("--isolated") {
		err := errors.New("with --isolated, uv makes the project's environment anew at each start")
		return hint.Wrap(err, "leave that out of the command, or leave it Declared")
	}
	hasOwnEnvironment := p.Tool || p.Project != "" || p.Script != "" || p.has("--isolated")
	if active := getenv("VIRTUAL_ENV"); active != "" && !hasOwnEnvironment {
		p.Environment = disk.From(p.dir, active)
	}
	return nil
}

// workspaceOf returns the root of the uv workspace that a project belongs to, or else the project.
func workspaceOf(set *gather.Set, project string) string {
	lock := set.Upward(project, "uv.lock")
	if lock == "" {
		return project
	}
	root := filepath.Dir(lock)
	if strings.Contains(set.Read(filepath.Join(root, "pyproject.toml")), "[tool.uv.workspace]") {
		return root
	}
	return project
}

// Installs reports whether the command needs an environment of its own.
func (p Plan) Installs() bool {
	return p.Environment == "" || p.has("--with") || p.has("--with-requirements")
}

// localPath returns the file or folder that a requirement names, or "".
func localPath(dir, requirement string) string {
	if _, path, ok := strings.Cut(requirement, "file://"); ok {
		return path
	}
	requirement, _, _ = strings.Cut(requirement, "[")
	if strings.Contains(requirement, "://") {
		return ""
	}
	endsIn := func(ending string) bool { return strings.HasSuffix(requirement, ending) }
	namedLikeFile := slices.ContainsFunc([]string{".whl", ".tar.gz", ".zip", ".txt", ".in"}, endsIn)
	if namedLikeFile || strings.HasPrefix(requirement, ".") || strings.ContainsAny(requirement, `/\`) {
		return disk.From(dir, requirement)
	}
	return ""
}

var punctuation = lazy.Regexp(`[-_.]+`)

// normal returns a package's name as an index spells it.
func normal(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "-") }
