package cmdline

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file has what [Line.Find] knows of the arguments of some common programs.

// A runner starts a command in a project's environment.
type runner struct {
	wrapper
	subcommands string // those by which it does, with spaces between them; with none it always does
}

var (
	npmOptions   = wrapper{valued: "pwcC", long: "--package --workspace --prefix --call"}
	uvOptions    = wrapper{valued: "pw", long: "--python --with --from --project --directory --extra --group --package"}
	condaOptions = wrapper{valued: "np", long: "--name --prefix --cwd"}
)

var projectRunners = sync.OnceValue(func() map[string]runner {
	return map[string]runner{
		"npx": {wrapper: npmOptions}, "pnpx": {}, "bunx": {wrapper: wrapper{valued: "p"}}, "uvx": {wrapper: uvOptions},
		"asdf":       {subcommands: "exec"},
		"bun":        {subcommands: "x run", wrapper: wrapper{long: "--cwd --filter"}},
		"bundle":     {subcommands: "exec"},
		"conda":      {subcommands: "run", wrapper: condaOptions},
		"hatch":      {subcommands: "run", wrapper: wrapper{valued: "e"}},
		"mamba":      {subcommands: "run", wrapper: condaOptions},
		"micromamba": {subcommands: "run", wrapper: condaOptions},
		"npm":        {subcommands: "exec x", wrapper: npmOptions},
		"pdm":        {subcommands: "run", wrapper: wrapper{valued: "p"}},
		"pipenv":     {subcommands: "run"},
		"pipx":       {subcommands: "run", wrapper: wrapper{long: "--spec --python"}},
		"pixi":       {subcommands: "run exec", wrapper: wrapper{valued: "e"}},
		"pnpm":       {subcommands: "exec dlx", wrapper: wrapper{valued: "CF", long: "--dir --filter --package"}},
		"poetry":     {subcommands: "run", wrapper: wrapper{valued: "CP", long: "--directory --project"}},
		"pyenv":      {subcommands: "exec"},
		"rbenv":      {subcommands: "exec"},
		"uv":         {subcommands: "run tool", wrapper: uvOptions},
		"yarn":       {subcommands: "exec dlx run", wrapper: wrapper{valued: "p", long: "--cwd"}},
	}
})

// scriptRunners run the file that is their first operand, or python's module.
var scriptRunners = lazy.Regexp(`^(python[\d.]*|node|perl|ruby|php)$`)

// runBy returns the script or the project's command that a command names, and the words of lines for a shell.
func runBy(c Command) (commands, lines []Command) {
	program, args := c[0].Text, c[1:]
	switch {
	case program == "." || program == "source":
		return wrapper{}.scriptsIn(args, takesLine), nil
	case slices.Contains(shells, program):
		return wrapper{valued: "oO"}.scriptsIn(args, takesLine), nil
	case scriptRunners.MatchString(program):
		takesCode := func(w Word) bool { return w.is("-c") || w.is("-e") }
		return wrapper{valued: "rWXI"}.scriptsIn(args, takesCode), nil
	}
	r, isRunner := projectRunners()[program]
	if !isRunner {
		return nil, nil
	}
	if r.subcommands == "" {
		return r.after(args)
	}
	for _, rest := range r.commandsIn(args) {
		subcommand := rest[0]
		starts := func(name string) bool { return subcommand.is(name) || subcommand.mayBe(name) }
		switch {
		case !slices.ContainsFunc(strings.Fields(r.subcommands), starts):
			continue
		case subcommand.splits:
			commands = append(commands, rest)
			continue
		case subcommand.is("tool"): // uv tool run
			commands = append(commands, append(Command{c[0]}, rest[1:]...))
			continue
		}
		started, given := r.after(rest[1:])
		commands = append(commands, started...)
		lines = append(lines, given...)
	}
	return commands, lines
}

// after returns what a runner starts, given the words that follow its subcommand.
func (r runner) after(args []Word) (commands, lines []Command) {
	own := args
	for _, started := range r.commandsIn(args) {
		own = args[:max(0, len(args)-len(started))]
		commands = append(commands, started)
		program := started[0]
		if at := strings.LastIndexByte(program.Text, '@'); at > 0 && program.IsKnown() { // as in npx vercel@latest
			name := Word{Text: program.Text[:at], Shape: shapeOf(program.Text[:at])}
			commands = append(commands, append(Command{name}, started[1:]...))
		}
	}
	for i, w := range own {
		if (w.is("-c") || w.is("--call")) && i+1 < len(args) {
			lines = append(lines, args[i+1:i+2])
		}
	}
	return commands, lines
}

// scriptsIn returns the script in an interpreter's arguments, unless an option gives it code instead.
// A script is left out if not even the end of its name is written: like its content, that is out of a rule's sight.
func (w wrapper) scriptsIn(args []Word, takesCode func(Word) bool) (commands []Command) {
	for _, script := range w.commandsIn(args) {
		own := args[:max(0, len(args)-len(script))]
		if slices.ContainsFunc(own, takesCode) || script[0].splits || strings.HasSuffix(script[0].Shape, "*") {
			continue
		}
		script = slices.Clone(script)
		script[0].isScript = true
		commands = append(commands, script)
	}
	return commands
}

// takesTargets reports whether a program runs each of its operands, so that any may come before a pattern's.
func takesTargets(program string) bool {
	switch path.Base(program) {
	case "make", "gmake", "just", "rake", "task", "ninja", "ant", "gradle", "gradlew", "mvn", "mvnw":
		return true
	}
	return false
}

// valuedOptions surely take the next word as their value. Those of git do only before its subcommand.
var valuedOptions = sync.OnceValue(func() map[string][]string {
	return map[string][]string{
		"aws":     {"--profile", "--region", "--endpoint-url"},
		"cargo":   {"--manifest-path", "--config"},
		"docker":  {"--context", "--host", "--config"},
		"gcloud":  {"--project", "--account", "--configuration"},
		"gh":      {"-R", "--repo"},
		"git":     {"-C", "-c", "--git-dir", "--work-tree"},
		"go":      {"-C"},
		"helm":    {"-n", "--namespace", "--kube-context", "--kubeconfig"},
		"kubectl": {"-n", "--namespace", "--context", "--kubeconfig", "--cluster"},
		"make":    {"-C", "-f", "--directory", "--file"},
		"npm":     {"--prefix", "-w", "--workspace"},
		"pnpm":    {"-C", "--dir", "-F", "--filter"},
		"poetry":  {"-C", "--directory"},
		"uv":      {"--directory", "--project"},
		"yarn":    {"--cwd"},
	}
})

// optionsOfValues returns, for each argument, the option whose one value it surely is, or "".
func optionsOfValues(program string, args []Word) []string {
	options := make([]string, len(args))
	valued := valuedOptions()[program]
	mayBeValue := false
	for i := 0; i+1 < len(args) && valued != nil; i++ {
		w := args[i]
		if !mayBeValue && slices.ContainsFunc(valued, w.is) && args[i+1].isOneWord() {
			i++
			options[i] = w.Text
			continue
		}
		if !w.IsKnown() || w.is("--") || (program == "git" && !isOption(w.Text)) {
			break
		}
		mayBeValue = isOption(w.Text) && !strings.Contains(w.Text, "=") && !strings.HasPrefix(w.Text, "--no-")
	}
	return options
}
