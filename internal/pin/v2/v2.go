// Package v2 is how the second rules of pinning read a shell's text: by its look, with no parser.
// It is frozen, since what it finds is in stored digests. Nothing new is signed under it.
package v2

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A Command is one simple command of a script.
type Command struct {
	Words []string // with no quotes. A folder that the script computes, as in "$DIR/x", is written as a dot
	Exec  bool     // it takes the shell's place
}

var (
	comment    = lazy.Regexp(`(?m)(^|\s)#.*$`)
	computed   = lazy.Regexp(`(?:\$\((?:[^()]|\([^()]*\))*\)|\$\{[^}]*\}|\$\w+)"?/`)
	separator  = lazy.Regexp("[;&|()`\n]+")
	word       = lazy.Regexp(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	assignment = lazy.Regexp(`^\w+=`)
	unquote    = strings.NewReplacer(`"`, "", `'`, "")
	preludes   = strings.Fields("exec env command nohup time if then elif else while until do ! {")
)

// Commands returns the simple commands of a script.
func Commands(text string) (commands []Command) {
	text = strings.ReplaceAll(comment.ReplaceAllString(text, ""), "\\\n", " ")
	text = computed.ReplaceAllStringFunc(text, func(folder string) string {
		if strings.HasSuffix(folder, `"/`) {
			return `."/`
		}
		return "./"
	})
	for _, line := range separator.Split(text, -1) {
		var c Command
		for _, w := range word.FindAllString(line, -1) {
			if c.Words == nil && (slices.Contains(preludes, w) || assignment.MatchString(w)) {
				c.Exec = c.Exec || w == "exec"
				continue
			}
			c.Words = append(c.Words, unquote.Replace(w))
		}
		if c.Words != nil {
			commands = append(commands, c)
		}
	}
	return commands
}
