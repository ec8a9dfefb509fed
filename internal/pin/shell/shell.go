// Package shell reads a shell's command line, and lists the commands in a shell's text with all
// that their words can be seen to stand for. It runs nothing, and looks at no file.
package shell

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// IsShell reports whether a program's name is a shell's.
func IsShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ash"}, name)
}

// Arguments are what the words after a shell's name say about its code. One of them is set.
type Arguments struct {
	Entry  int    // the index of the script
	Inline string // -c
}

// Parse reads a shell's command.
func Parse(words []string) Arguments {
	inline := false
	for i := 1; i < len(words); i++ {
		word := words[i]
		isOption := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+")
		switch {
		case !isOption && inline:
			return Arguments{Inline: word}
		case !isOption:
			return Arguments{Entry: i}
		case word == "--rcfile" || word == "--init-file":
			i++
		case !strings.HasPrefix(word, "--"):
			inline = inline || strings.Contains(word, "c")
			if strings.ContainsAny(word, "oO") { // as in -euo pipefail
				i++
			}
		}
	}
	return Arguments{}
}

var rooted = lazy.Regexp(`dirname|\$\{0[%#]|BASH_SOURCE`)

// Rooted reports whether a script looks for files from where it lies.
func Rooted(text string) bool { return rooted.MatchString(text) }
