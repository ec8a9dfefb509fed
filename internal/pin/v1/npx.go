package v1

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An Npx is what an npx command asks for.
type Npx struct {
	Package string // as it is written, such as shop@1.2
	Program string // "" for the package's own
	Words   int    // how many words of the command say so
}

// ParseNpx reads a command as it is written. It returns the zero Npx for one that is not npx's,
// for options beyond --yes, --quiet and --package, and for a package that a variable names.
func ParseNpx(command []string) Npx {
	if len(command) == 0 || strings.TrimSuffix(filepath.Base(command[0]), ".cmd") != "npx" {
		return Npx{}
	}
	spec := ""
	for i := 1; i < len(command); i++ {
		switch word := command[i]; {
		case slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--silent", "--"}, word):
		case (word == "-p" || word == "--package") && spec == "" && i+1 < len(command):
			i++
			spec = command[i]
		case strings.HasPrefix(word, "--package=") && spec == "":
			spec = strings.TrimPrefix(word, "--package=")
		case strings.HasPrefix(word, "-"), strings.HasPrefix(spec, "-"), launch.Refers(word), launch.Refers(spec):
			return Npx{}
		case spec == "":
			return Npx{Package: word, Words: i + 1}
		default:
			return Npx{Package: spec, Program: word, Words: i + 1}
		}
	}
	return Npx{}
}
