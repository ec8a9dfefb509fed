package setup

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// textsOf returns the texts of the config's files, by their names.
func textsOf(d *workspace.Draft) map[string]string {
	return map[string]string{workspace.File: d.Text, workspace.LocalFile: d.Local}
}

// tablesOf returns the lines of each server's table, by its name.
func tablesOf(d *workspace.Draft) map[string]string {
	files := splitFiles(textsOf(d))
	tables := map[string]string{}
	for _, s := range d.Config.Servers {
		tables[s.Name] = files[s.File()].table(s.Name)
	}
	return tables
}

// A configText is one of the config's files, in which a server's table can be replaced. All else keeps its bytes.
type configText struct {
	statements []string
	owned      map[string][]int // by server, the statements of its table, with the comments among those
	added      []string         // new tables, which go at the end
	lineEnd    string
}

func splitFiles(texts map[string]string) map[string]*configText {
	files := map[string]*configText{}
	for name, text := range texts {
		files[name] = splitFile(text)
	}
	return files
}

func splitFile(text string) *configText {
	c := &configText{owned: map[string][]int{}, lineEnd: "\n"}
	if strings.Contains(text, "\r\n") {
		c.lineEnd = "\r\n"
	}
	var last []string  // the last key
	var comments []int // since that
	for i, st := range tomlfile.Statements(text) {
		c.statements = append(c.statements, st.Text)
		if st.Key == nil {
			comments = append(comments, i)
			continue
		}
		if len(st.Key) >= 2 && st.Key[0] == "servers" {
			server := st.Key[1]
			if len(last) >= 2 && slices.Equal(last[:2], st.Key[:2]) {
				c.owned[server] = append(c.owned[server], comments...)
			}
			c.owned[server] = append(c.owned[server], i)
		}
		last = st.Key
		comments = nil
	}
	return c
}

// table returns the lines that the file had for a server, or "".
func (c *configText) table(server string) string {
	var table strings.Builder
	for _, i := range c.owned[server] {
		table.WriteString(strings.TrimRight(c.statements[i], "\r\n") + "\n")
	}
	return strings.ReplaceAll(table.String(), "\r\n", "\n")
}

// setTable gives a server other lines, in the place of its table or else at the end. Call it once for a server.
func (c *configText) setTable(server, table string) {
	table = strings.ReplaceAll(table, "\n", c.lineEnd)
	for _, i := range c.owned[server] {
		c.statements[i] = table
		table = ""
	}
	if table != "" {
		c.added = append(c.added, table)
	}
}

func (c *configText) String() string {
	text := strings.Join(c.statements, "")
	if text != "" && c.added != nil {
		text = strings.TrimRight(text, "\r\n") + c.lineEnd + c.lineEnd
	}
	return text + strings.Join(c.added, c.lineEnd)
}
