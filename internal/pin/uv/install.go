package uv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// flags returns the options of some kinds, with the paths in them made absolute.
func (p Plan) flags(kinds ...kind) (flags []string) {
	for _, o := range p.options {
		if !slices.Contains(kinds, o.kind) {
			continue
		}
		if o.value == "" {
			flags = append(flags, o.name)
			continue
		}
		if _, err := os.Stat(disk.From(p.dir, o.value)); err == nil && o.kind == source {
			o.value = disk.From(p.dir, o.value)
		}
		flags = append(flags, o.name+"="+o.value)
	}
	return flags
}

// ReadsFiles reports whether files on this machine steer the installation: those that an option
// names and, for uv run, whatever settings uv finds in the folder.
func (p Plan) ReadsFiles() bool {
	return !p.Tool || slices.ContainsFunc(p.options, func(o option) bool {
		_, err := os.Stat(disk.From(p.dir, o.value))
		return o.value != "" && (o.kind == source || o.name == "--python") && err == nil
	})
}

// Sync brings the environment of p.Project up to date, as each `uv run` does first.
func (p Plan) Sync(ctx context.Context, uv gather.Installer) error {
	args := slices.Concat([]string{"run", "--quiet", "--project=" + p.Project}, p.flags(source, project))
	if python := p.value("--python"); python != "" {
		args = append(args, "--python="+python)
	}
	if err := uv.Run(ctx, p.dir, append(args, "python", "-I", "-c", "pass")...); err != nil {
		return hint.Wrap(fmt.Errorf("uv could not make the project's environment: %w", err), "see that `uv sync` works there")
	}
	return nil
}

var requiresPython = lazy.Regexp(`requires-python\s*=\s*["']([^"']+)`)

// Install makes the command's own environment in the empty folder into. It can be moved afterwards.
func (p Plan) Install(
	ctx context.Context, uv gather.Installer, into string, like *gather.Like,
) (gather.Installed, error) {
	dir := p.dir
	if p.Tool { // uvx reads no settings of the project that it runs in
		dir = into
	}
	requirements := p.requirements(like)
	err := uv.Run(ctx, dir, p.venvArguments(into)...)
	if err == nil && len(requirements) > 0 {
		err = p.fill(ctx, uv, dir, into, like)
	}
	if err != nil {
		err = fmt.Errorf("uv could not install %q: %w", strings.Join(requirements, " "), err)
		return gather.Installed{}, hint.Wrap(err, "check the package's name, and that uv can reach its index")
	}
	if err := p.overlay(into); err != nil {
		return gather.Installed{}, err
	}
	return p.describe(into), nil
}

// venvSwitches are the command's options that bear on making an empty environment.
var venvSwitches = []string{
	"--offline", "--managed-python", "--no-managed-python", "--no-python-downloads", "--no-config", "--no-cache",
}

func (p Plan) venvArguments(into string) []string {
	args := []string{"venv", "--quiet", "--relocatable", "--no-project", "--allow-existing", into}
	for _, name := range venvSwitches {
		if p.has(name) {
			args = append(args, name)
		}
	}
	python := p.value("--python")
	if m := requiresPython.FindStringSubmatch(p.Metadata); m != nil {
		python = cmp.Or(python, m[1])
	}
	if p.Environment != "" {
		python = filepath.Join(Bin(p.Environment), "python")
	}
	if python != "" {
		args = append(args, "--python="+python)
	}
	return args
}

// fill installs the requirements in the environment into.
func (p Plan) fill(ctx context.Context, uv gather.Installer, dir, into string, like *gather.Like) error {
	requirements := p.requirements(like)
	install := []string{"pip", "install", "--quiet", "--compile-bytecode", "--link-mode=copy", "--python=" + into}
	install = append(install, "--project="+p.settingsFolder())
	if p.scriptHasSettings() {
		uv.Env = append(slices.Clip(uv.Env), "VIRTUAL_ENV="+into)
		install = []string{"sync", "--quiet", "--compile-bytecode", "--link-mode=copy", "--active", "--script=" + p.Script}
		requirements = nil
	}
	install = append(install, p.flags(source)...)
	// Nobody has asked for such an installation, so it runs no package's code.
	if (like != nil || uv.RunsNoCode) && !p.has("--no-build") {
		install = append(install, "--no-build")
	}
	if uv.RunsNoCode { // to compile starts the new Python, which runs each package's .pth file
		install = append(slices.DeleteFunc(install, func(arg string) bool { return arg == "--compile-bytecode" }),
			"--no-compile-bytecode")
	}
	if like != nil && !like.Before.IsZero() && !p.has("--exclude-newer") {
		before := "--exclude-newer=" + like.Before.Add(time.Second).UTC().Format(time.RFC3339)
		if uv.Run(ctx, dir, slices.Concat(install, []string{before}, requirements)...) == nil {
			return nil
		}
		// An index that gives no dates has nothing before any date, so it is then asked without one.
	}
	return uv.Run(ctx, dir, slices.Concat(install, requirements)...)
}

func (p Plan) requirements(like *gather.Like) (args []string) {
	add := func(requirement string) {
		if path := localPath(p.dir, requirement); path != "" && !strings.Contains(requirement, "file://") {
			_, extras, _ := strings.Cut(requirement, "[")
			requirement = strings.TrimSuffix(path+"["+extras, "[")
		}
		args = append(args, requirement)
	}
	if p.from != "" && p.from != "python" { // uvx python runs the interpreter
		add(p.from)
		if like != nil && p.fromIndex(like.Name) {
			add(like.Name + "==" + like.Version)
		}
	}
	for _, o := range p.options {
		switch {
		case o.name == "--with" && !strings.ContainsAny(o.value, "[<>=~!"):
			for requirement := range strings.SplitSeq(o.value, ",") {
				add(requirement)
			}
		case o.name == "--with":
			add(o.value)
		case o.name == "--with-requirements":
			args = append(args, "--requirements="+disk.From(p.dir, o.value))
		}
	}
	if p.Script != "" {
		args = append(args, "--requirements="+p.Script)
	}
	return args
}

// fromIndex reports whether the tool is asked of an index by that name.
func (p Plan) fromIndex(name string) bool {
	isLocation := strings.ContainsAny(p.from, `/\@`) || localPath(p.dir, p.from) != ""
	return !isLocation && normal(requirementName.FindString(p.from)) == name
}

// sitePackages returns an environment's folder of packages.
func sitePackages(environment string) string {
	set := &gather.Set{}
	for _, name := range set.Names(filepath.Join(environment, "lib")) {
		if dir := filepath.Join(environment, "lib", name, "site-packages"); set.IsDir(dir) {
			return dir
		}
	}
	return filepath.Join(environment, "Lib", "site-packages")
}

// overlay lets what --with installed see the project's packages too, as uv does.
func (p Plan) overlay(into string) error {
	if p.Environment == "" {
		return nil
	}
	line := "import site; site.addsitedir(" + strconv.QuoteToASCII(sitePackages(p.Environment)) + ")\n"
	return os.WriteFile(filepath.Join(sitePackages(into), "project.pth"), []byte(line), 0o600)
}

// describe names the package that has the program.
func (p Plan) describe(into string) gather.Installed {
	set := &gather.Set{}
	site := sitePackages(into)
	installed := gather.Installed{Name: "an environment"}
	for _, entry := range set.Names(site) {
		release, isRelease := strings.CutSuffix(entry, ".dist-info")
		if !isRelease {
			continue
		}
		name, version, _ := strings.Cut(release, "-")
		name = normal(name)
		files := set.Read(filepath.Join(site, entry, "RECORD"))
		hasProgram := p.Program != "" && strings.Contains(files, "/"+p.Program+",")
		switch {
		case p.fromIndex(name):
			installed = gather.Installed{Name: name, Version: version, Registry: true}
		case hasProgram && !installed.Registry:
			installed = gather.Installed{Name: name, Version: version}
		}
	}
	return installed
}

// Local reports whether a file of an environment says only where or when it was made.
func Local(path string) bool {
	name := filepath.Base(path)
	if strings.HasPrefix(name, "activate") {
		dir := filepath.Dir(path)
		return dir == Bin(filepath.Dir(dir))
	}
	return slices.Contains(localNames, name)
}

var localNames = strings.Fields("pyvenv.cfg RECORD direct_url.json uv_cache.json uv_build.json REQUESTED .lock")
