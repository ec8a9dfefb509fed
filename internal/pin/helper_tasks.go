package pin

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
)

// taskFiles has, for each program that runs commands from a file that it is not given, the names of that file.
var taskFiles = map[string][]string{
	"make":  {"GNUmakefile", "makefile", "Makefile"},
	"gmake": {"GNUmakefile", "makefile", "Makefile"},
	"just":  {"justfile", "Justfile", ".justfile"},
	"npm":   {"package.json"},
	"pnpm":  {"package.json"},
	"yarn":  {"package.json"},
}

// tasks adds the file from which a command such as make takes its commands, and what those can be seen to run.
func (h *helpers) tasks(words []shell.Word) error {
	plain := shell.Plain(words)
	names := taskFiles[plain[0]]
	if names == nil {
		return nil
	}
	for i, word := range plain[:len(plain)-1] {
		switch word {
		case "-f", "--file", "--justfile":
			names = append(slices.Clip(names), plain[i+1])
		case "-C", "--directory", "--prefix", "--dir", "--cwd":
			for _, dir := range h.paths(words[i+1]) {
				h.addDir(dir.path)
			}
		}
	}
	for _, c := range h.paths(names) {
		if !disk.Within(c.path, h.root) || !h.found.IsFile(c.path) {
			continue
		}
		commands := h.commandsIn(c.path, plain[1:])
		if commands == nil {
			continue
		}
		h.found.AddFile(c.path)
		h.found.Rooted = true
		if err := h.inner(commands, role{isGuess: true}); err != nil {
			return err
		}
	}
	return nil
}

// commandsIn returns the texts in a file of tasks that some arguments may run.
func (h *helpers) commandsIn(file string, arguments []string) (commands []string) {
	if filepath.Base(file) != "package.json" {
		// Each line is tried as a command. One that is none names no code.
		for line := range strings.Lines(strings.ReplaceAll(h.found.Read(file), "\\\n", " ")) {
			commands = append(commands, strings.TrimLeft(line, " \t@-+"))
		}
		return commands
	}
	scripts := node.ReadManifest(&h.found, filepath.Dir(file)).Scripts
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		runs := func(argument string) bool {
			return name == argument || name == "pre"+argument || name == "post"+argument
		}
		if slices.ContainsFunc(arguments, runs) {
			commands = append(commands, scripts[name])
		}
	}
	return commands
}
