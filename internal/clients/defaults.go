package clients

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// WithHidden returns the text of a config.toml whose top-level hide has the paths.
func WithHidden(config string, hide []string) string {
	line := "hide = " + tomlfile.Inline(rawjson.QuoteAll(hide))
	var out strings.Builder
	statements := tomlfile.Statements(config)
	isHide := func(st tomlfile.Statement) bool { return slices.Equal(st.Key, []string{"hide"}) }
	has := slices.ContainsFunc(statements, isHide)
	end := lineEnd([]byte(config))
	for _, st := range statements {
		switch {
		case isHide(st):
			out.WriteString(line + end)
		case slices.Equal(st.Key, []string{"project"}) && !has:
			out.WriteString(strings.TrimRight(st.Text, "\r\n") + end + line + " # no confined tool reads these" + end)
		default:
			out.WriteString(st.Text)
		}
	}
	return out.String()
}

// ShellTable is the table that setup adds to a config.toml.
const ShellTable = `
[shell] # read_shell: any command, with no writes and no network
reads = ["@default"] # the workspace, its git folders, the toolchains and the system's folders
`
