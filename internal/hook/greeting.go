package hook

import (
	"cmp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// greeting returns what the user is told as a session starts, or nil if all is well.
func (c *call) greeting(found bool, prefix string) []byte {
	var lines []string
	switch fault := cmp.Or(c.badRecord, c.badPolicy, c.badConfig); {
	case !found:
		lines = append(lines, "toolgrade has no record of this folder, as after a move, so it allows and denies nothing "+
			"here. Run `toolgrade setup` to set it up, or `toolgrade setup --undo` to take it out.")
	case fault != nil:
		lines = append(lines, "toolgrade asks before each call that this may bear on: "+text.Line(hint.Terminal.Line(fault)))
	}
	if prefix != "" {
		if theirs := usersRules(c.project).ShellPrefix(prefix); theirs != "" {
			lines = append(lines, "Your own CLAUDE_CODE_SHELL_PREFIX, "+text.Word(theirs)+", does not run here, since "+
				"toolgrade's takes its place. Run `toolgrade setup` to keep yours, or `toolgrade setup --undo`.")
		}
	}
	if lines == nil {
		return nil
	}
	return rawjson.One("systemMessage", rawjson.Quote(strings.Join(lines, "\n")))
}
