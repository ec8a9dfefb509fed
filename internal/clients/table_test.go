package clients_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestSetupKnowsOnlyTheClientsWithWiring(t *testing.T) {
	var names []string
	for _, c := range clients.All {
		names = append(names, c.Name)
	}
	if want := []string{"claude", "codex", "gemini", "cursor", "vscode"}; !slices.Equal(names, want) {
		t.Errorf("setup knows %q", names)
	}
	_, err := clients.Named("zed")
	Says(t, err, "not a client")
}

func TestAVariableMovesAClientsFileForWiringAndImport(t *testing.T) {
	for _, c := range []struct{ client, variable, user, off, project, servers string }{
		{"claude", "CLAUDE_CONFIG_DIR", ".claude.json", `{"projects": {"ROOT": {"disabledMcpServers": ["fs"]}}}`,
			".mcp.json", `{"mcpServers": {` + jsonEntry + `}}}`},
		{"codex", "CODEX_HOME", "config.toml", tomlEntry + "enabled = false", ".codex/config.toml", tomlEntry},
		{"gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", `{"mcp": {"excluded": ["FS"]}}`,
			".gemini/settings.json", `{"mcpServers": {` + jsonEntry + `}}}`},
	} {
		s := newSpace(t)
		t.Setenv(c.variable, filepath.Join(s.root, "moved"))
		s.write("moved/"+c.user, strings.ReplaceAll(c.off, `"ROOT"`, `"`+strings.ReplaceAll(s.root, `\`, `\\`)+`"`))
		s.write(c.project, c.servers)
		client, err := clients.Named(c.client)
		OK(t, err)
		places := client.Places(s.root)
		if got := places[len(places)-1].Path; got != filepath.Join(s.root, "moved", c.user) {
			t.Errorf("%s keeps the user's servers in %s", c.client, got)
		}
		found, notes, err := client.Survey(s.root, false)
		OK(t, err)
		if len(found) > 0 || len(notes) != 1 || !strings.Contains(notes[0], "it is disabled") {
			t.Errorf("%s: it found %d servers, and noted %q", c.client, len(found), notes)
		}
	}
}

func TestSurveyKeepsANoteByItsServerAndNotItsWords(t *testing.T) {
	s := newSpace(t)
	// The importer's note on the second server quotes a key that reads like a note on the first.
	s.write(".mcp.json", `{"mcpServers": {"a": {"command": "x", "odd": 1},
		"b": {"command": "x", "sandboxEnabled": true, ": the server \"a\" ": 1}}}`)
	_, notes, err := clients.Claude.Survey(s.root, false)
	OK(t, err)
	if len(notes) != 2 || !strings.Contains(notes[0], "sandboxEnabled") || !strings.Contains(notes[1], `"a" has odd`) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestClaudeCodesNameForATool(t *testing.T) {
	name := clients.ClaudeName("my shop", "a__b.é")
	if name != "mcp__my_shop__a__b__" || !clients.IsClaudeMCP(name) || clients.IsClaudeMCP("Read") {
		t.Errorf("the name is %s", name)
	}
	if tool, ok := clients.ClaudeLocal("my shop", name); !ok || tool != "a__b__" {
		t.Errorf("its tool is %q, %v", tool, ok)
	}
	if _, ok := clients.ClaudeLocal("my", name); ok {
		t.Error("it is taken for another entry's")
	}
}
