package clients_test

import (
	"path/filepath"
	"slices"
	"strconv"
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
		at := newPlaces(t)
		user := filepath.Join(at.Root, "moved", c.user)
		t.Setenv(c.variable, filepath.Join(at.Root, "moved"))
		writeFile(t, user, strings.ReplaceAll(c.off, `"ROOT"`, strconv.Quote(at.Root)))
		writeFile(t, filepath.Join(at.Root, c.project), c.servers)
		client, err := clients.Named(c.client)
		OK(t, err)
		places := client.Places(at.Root)
		if got := places[len(places)-1].Path; got != user {
			t.Errorf("%s keeps the user's servers in %s", c.client, got)
		}
		switches, err := client.Switches(at)
		OK(t, err)
		_, err = switches.Of(entriesOf(t, c.client, at, ".")[0])
		Says(t, err, "it is disabled")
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
