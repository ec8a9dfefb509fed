package hook

import (
	"cmp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// greeting returns what the user is told as a session starts, or nil if all is well.
func (c *call) greeting(found bool) []byte {
	var lines []string
	switch fault := cmp.Or(c.badRecord, c.badPolicy, c.badConfig); {
	case !found:
		lines = append(lines, "toolgrade has no record of this folder, as after a move, so it allows and denies nothing "+
			"here. Run `toolgrade setup` to set it up, or `toolgrade setup --undo` to take it out.")
	case fault != nil:
		lines = append(lines, "toolgrade asks before calls until this is mended: "+text.Line(hint.Terminal.Line(fault)))
	}
	if lines == nil {
		return nil
	}
	return rawjson.One("systemMessage", rawjson.Quote(strings.Join(lines, "\n")))
}
