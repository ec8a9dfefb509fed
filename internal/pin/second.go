package pin

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
	v2 "github.com/toolgrade/toolgrade/internal/pin/v2"
)

// This file is how the second rules find a shell's helpers. It is frozen, since what it finds is in
// stored digests. They also miss a few spellings of an import: see [gather.Set.SecondRules].

// secondRules is the Rules of a Summary that was made so.
const secondRules = 2

// followSecond adds the programs and scripts that a shell's text runs. beside is the folder
// of its file. inline says that the text is the command itself.
func (sc *scan) followSecond(beside, text string, inline bool) error {
	dirs := []string{sc.dir, beside}
	commands := v2.Commands(text)
	for i, c := range commands {
		name := gather.ProgramName(c.Words[0])
		if name == "cd" && len(c.Words) > 1 {
			dirs = append(dirs, disk.From(dirs[len(dirs)-1], c.Words[1]), disk.From(sc.dir, c.Words[1]))
			continue
		}
		// What a server hands over to is the server. For a script, it is one more program that it calls.
		isLast := i == len(commands)-1
		takesOver := isLast && inline
		if sc.request.Server {
			takesOver = isLast || c.Exec
		}
		if takesOver && sc.request.Spec.Files == nil && isLauncher(c.Words) {
			return sc.refuseLauncher(c.Words, "a shell runs "+name)
		}
		if takesOver && sc.request.Server && (inline || c.Exec) {
			sc.addSuccessor(name, c.Words[0])
		}
		word, interpreter := called(c.Words)
		for _, dir := range dirs {
			if err := sc.followCalled(disk.From(dir, word), interpreter, takesOver); word != "" && err != nil {
				return err
			}
		}
	}
	return nil
}

// called returns the word of a simple command that may name a file of code, and that file's
// interpreter if the command says.
func called(words []string) (word, interpreter string) {
	name := gather.ProgramName(words[0])
	switch {
	case words[0] == "." || name == "source":
		return words[min(1, len(words)-1)], "sh"
	case python.IsInterpreter(name):
		return words[python.Parse(words).Entry], name
	case isNode(name):
		return words[node.Parse(words).Entry], name
	case shell.IsShell(name):
		return words[shell.Parse(words).Entry], name
	case otherInterpreter.MatchString(name) || name == "awk":
		if i := slices.IndexFunc(words[1:], gather.NamedLikeCode); i >= 0 {
			return words[i+1], name
		}
	case strings.Contains(words[0], "/"):
		return words[0], ""
	}
	return "", ""
}

// followCalled adds a file that a shell runs, if it is the workspace's or is what the shell hands over to.
func (sc *scan) followCalled(path, interpreter string, takesOver bool) error {
	if !disk.Within(path, sc.root) && !takesOver {
		return nil
	}
	if !sc.found.IsFile(path) {
		return nil
	}
	if interpreter == "" && !gather.IsCode(path) {
		return nil
	}
	real := disk.Resolve(path)
	isInstalledBinary := !disk.Within(real, sc.root) && gather.Shebang(real) == "" && !gather.NamedLikeCode(real)
	if real == sc.program || isInstalledBinary {
		return nil
	}
	if sc.request.Spec.Files == nil { // the shell will not be sent to a copy of it
		sc.found.Rooted = true
	}
	if interpreter == "" && gather.Shebang(path) != "" {
		interpreter = gather.ProgramName(gather.Shebang(path))
	}
	return sc.followScript(path, interpreter)
}
