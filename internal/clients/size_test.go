package clients_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// grown returns a text with each «part» repeated n times, and # in it as the count.
func grown(text string, n int) string {
	var out strings.Builder
	for text != "" {
		var before, part string
		before, text, _ = strings.Cut(text, "«")
		part, text, _ = strings.Cut(text, "»")
		out.WriteString(before)
		for i := range n {
			out.WriteString(strings.ReplaceAll(part, "#", fmt.Sprint(i)))
		}
	}
	return out.String()
}

const (
	tomlEntry = "[mcp_servers.fs]\ncommand = 'x'\n"
	jsonEntry = `"fs": {"command": "x"`
)

// shapes are the ways in which a client's file grows.
var shapes = map[string]struct{ client, text string }{
	"TOML, a long array":        {"codex", "list = [\n«  'item #',\n»]\n" + tomlEntry},
	"TOML, long args":           {"codex", tomlEntry + "args = [\n«  'item #',\n»]\n"},
	"TOML, a multi-line string": {"codex", "text = \"\"\"\n«line #\n»\"\"\"\n" + tomlEntry},
	"TOML, many keys":           {"codex", tomlEntry + "[mcp_servers.fs.env]\n«K# = 'v#'\n»"},
	"TOML, many tables":         {"codex", "«[projects.p#]\ntrust = true\n»" + tomlEntry},
	"TOML, many servers":        {"codex", tomlEntry + "«[mcp_servers.s#]\ncommand = 'x'\n»"},
	"TOML, many servers off":    {"codex", tomlEntry + "«[mcp_servers.s#]\ncommand = 'x'\nenabled = false\n»"},

	"JSON, long args":    {"claude", `{"mcpServers": {` + jsonEntry + `, "args": [«"item #", »""]}}}`},
	"JSON, many secrets": {"claude", `{"mcpServers": {` + jsonEntry + `, "args": [«"--token", "t#", »""]}}}`},
	"JSON, a long value": {"claude", `{"mcpServers": {` + jsonEntry + `, "args": ["«token=a-secret-of-some-length-# »"]}}}`},
	"JSON, comments":     {"claude", `{"mcpServers": {` + jsonEntry + ", \"args\": [«\"a\", // a remark on the word number #\n»]}}}"},
	"JSON, many keys":    {"claude", `{"mcpServers": {` + jsonEntry + `«, "k#": 1»}}}`},
	"JSON, a long env":   {"gemini", `{"mcpServers": {` + jsonEntry + `, "env": {«"K#": "v-#", »}}}}`},
	"JSON, many servers": {"gemini", `{"mcpServers": {«"s#": {"command": "x"}, »` + jsonEntry + `}}}`},
	"JSON, many servers off": {"claude", `{"disabledMcpServers": [«"s#", »""], "deniedMcpServers": [«{"serverCommand": ["y#"]}, »{}],
		"mcpServers": {«"s#": {"command": "x"}, »` + jsonEntry + `}}}`},
}

// readAndSupply returns all that setup does to read a file, and to take one of its servers.
func readAndSupply(t *testing.T, client, text string) func() {
	places := newPlaces(t)
	c, err := clients.Named(client)
	OK(t, err)
	all := c.Places(places.Root)
	writeFile(t, all[len(all)-2].Path, text)
	return func() {
		entries, err := c.Entries(places, places.Root)
		OK(t, err)
		switches, err := c.Switches(places)
		OK(t, err)
		last := entries[len(entries)-1]
		for _, e := range entries {
			_, _ = switches.Of(e) // some are off
		}
		start, err := last.Start()
		OK(t, err)
		clients.Match(entries, start.Words, start.Env)
		if table := start.Supply(workspace.Server{}, places.Root); len(table.Process.Command) == 0 {
			t.Fatal("the table has no command")
		}
	}
}

func TestWorkGrowsInStepWithAFile(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads large files")
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			Linear(t, 500, func(n int) func() { return readAndSupply(t, shape.client, grown(shape.text, n)) })
		})
	}
}

func TestADeepFileIsRefusedBeforeItIsDecoded(t *testing.T) {
	root := t.TempDir()
	for file, text := range map[string]string{
		"a.json": "// a comment\n" + strings.Repeat("[", 1000),
		"a.toml": strings.Repeat("a.", 100) + "a = 1",
	} {
		writeFile(t, filepath.Join(root, file), text)
		_, err := clients.ReadFile(filepath.Join(root, file))
		Says(t, err, file, "nested deeper than the limit")
	}
	brackets := strings.Repeat("[", 100)
	writeFile(t, filepath.Join(root, "b.json"), fmt.Sprintf("/* %s */ {\"a\": \"\\\"%[1]s\"} // %[1]s\n", brackets))
	_, err := clients.ReadFile(filepath.Join(root, "b.json"))
	OK(t, err)
}
