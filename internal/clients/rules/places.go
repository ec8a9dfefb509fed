package rules

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// home returns the user's home folder, as the client sees it.
func (run Run) home() string {
	if home := run.getenv("HOME"); filepath.IsAbs(home) && runtime.GOOS != "windows" {
		return filepath.Clean(home)
	}
	home, _ := os.UserHomeDir() // with none, there is no file there
	return home
}

// ownFolder returns the folder of the user's settings, which a variable may move.
func (run Run) ownFolder(variable, usual string) string {
	if moved := run.getenv(variable); moved != "" {
		return disk.From(run.Dir, moved)
	}
	return filepath.Join(run.home(), usual)
}

// checkouts returns the top of the working tree that holds a folder, and that of its repository's
// main one. Outside a repository, both are the folder.
func checkouts(dir string) (top, main string) {
	top = gitdir.CheckoutOf(dir)
	if top == "" {
		return dir, dir
	}
	return top, gitdir.MainCheckout(disk.Resolve(top))
}

// flagValues returns the value of each use of a flag that takes one.
func flagValues(args []string, names ...string) (values []string) {
	for _, use := range flagUses(args, names...) {
		values = append(values, use[:min(1, len(use))]...)
	}
	return values
}

// flagUses returns, for each use of a flag, the words that follow it up to the next flag.
func flagUses(args []string, names ...string) (uses [][]string) {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		for _, name := range names {
			attached, found := strings.CutPrefix(arg, name)
			isShort := len(name) == len("-c")
			switch {
			case !found:
			case attached == "":
				uses = append(uses, untilFlag(args[i+1:]))
			case isShort || attached[0] == '=':
				uses = append(uses, append([]string{strings.TrimPrefix(attached, "=")}, untilFlag(args[i+1:])...))
			}
		}
	}
	return uses
}

func untilFlag(args []string) []string {
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			return args[:i]
		}
	}
	return args
}
