package setup_test

import (
	"os"
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func TestPlanApplyAndUndo(t *testing.T) {
	testspace.Sandbox(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	files := testspace.Script("scan", "echo found", "")
	files[".mcp.json"] = `{"mcpServers": {}}`
	s := testspace.New(t, files)
	places, err := workspace.Locate(s.Dir, s.Home)
	testenv.OK(t, err)
	config := s.Read(testspace.Config)
	im, err := setup.Read(places, "")
	testenv.OK(t, err)
	if s.Read(testspace.Config) != config {
		t.Fatal("reading changed the config")
	}
	_, err = im.Save()
	testenv.OK(t, err)

	plan, err := im.Plan(t.Context(), s.Open(im.Option()).Workspace, toolgrade.AdoptOptions{}, false)
	testenv.OK(t, err)
	if !plan.NeedsKey() || s.Read(".mcp.json") != files[".mcp.json"] || s.Open().Standing("scan").Tool.Contract().TrustedReadOnly() {
		t.Fatalf("a plan has nothing to sign, or has done what it says: %+v", plan)
	}
	testenv.OK(t, plan.Apply(t.Context(), s.Key))
	if got := plan.Summary().NoPrompt; !slices.Equal(got, []string{"read_shell", "scan"}) {
		t.Errorf("these have no prompt: %q", got)
	}

	restored, err := setup.Undo(places)
	testenv.OK(t, err)
	_, hook := os.Stat(s.Path(".claude/settings.local.json"))
	if s.Read(".mcp.json") != files[".mcp.json"] || hook == nil || len(restored) != 2 {
		t.Errorf("it restored %q, and left %s", restored, s.Read(".mcp.json"))
	}
}
