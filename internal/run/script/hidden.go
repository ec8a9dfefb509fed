package script

import (
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
	"github.com/toolgrade/toolgrade/internal/text"
)

// complaint is how a program that goes on past a file names one that it could not open. Any other
// program, and a shell above all, may have stopped there.
var complaint = lazy.Regexp(`^(?:\S*/)?([ef]?grep|rg|cat|wc): (.+): [^:]+$`)

// passedOver returns the hidden files that a script complained of, if it came to its end with an
// answer and complained of nothing else. A search goes on past such a file, and then exits with a failure.
// Without toolgrade it would have succeeded, so a workspace's .env must not fail each search.
func passedOver(cmd proc.Cmd, out proc.Output) (files []string) {
	if cmd.Confine == nil || len(out.Stdout) == 0 || out.Exit == nil || wasKilled(out.Exit) {
		return nil
	}
	for _, line := range text.Distinct(strings.Split(out.Stderr, "\n")) {
		match := complaint.FindStringSubmatch(line)
		if match == nil || !endsWith(cmd, match[1]) {
			return nil
		}
		file := disk.From(cmd.Dir, match[2])
		if hidden, _ := cmd.Confine.Hides(file); !hidden || !disk.Exists(file) { // in doubt, it stays a failure
			return nil
		}
		files = append(files, match[2])
	}
	return files
}

// endsWith reports whether a command is a program, or a shell's script whose last step is that. A
// failure at any earlier step may have cut the script short, as under set -e.
func endsWith(cmd proc.Cmd, program string) bool {
	name := filepath.Base(cmd.Args[0])
	file := cmd.Path
	if shell.IsShell(name) {
		arguments := shell.Parse(cmd.Args)
		if arguments.Entry == 0 {
			return shell.RunsOnlyLast(arguments.Inline, program)
		}
		file = cmd.Args[arguments.Entry]
	} else if name == program {
		return true
	}
	script, err := limit.ReadFile(disk.From(cmd.Dir, file), limit.File)
	return err == nil && shell.RunsOnlyLast(string(script), program)
}

// passedOverNote ends the answer, so that no one takes it for one about those files too.
func passedOverNote(files []string) string {
	return "\n[not read, since they are hidden: " + strings.Join(files, ", ") + "]\n"
}
