package editor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Each editor's own checker finds the schemas by the lines that init writes, with no network.
func TestRealEditors(t *testing.T) {
	if testing.Short() {
		t.Skip("runs Taplo and Tombi")
	}
	commands := [][]string{
		{Program(t, "taplo"), "lint", "--no-auto-config", "--colors=never"},
		{Program(t, "tombi"), "lint", "--offline"},
	}
	island.RunReal(t, func() {
		dir := t.TempDir()
		OK(t, toolgrade.Init(dir, t.TempDir(), testspace.Key(t).PublicKey()))
		var good, bad []string
		about := map[string]string{}
		write := func(source, text string) string {
			name := fmt.Sprintf("%s/f%d.toml", workspace.Dir, len(about))
			about[name] = source
			OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
			return name
		}
		pointing := func(s sample) string {
			text := s.text
			if !strings.HasPrefix(text, workspace.SchemaLine) {
				text = workspace.SchemaLine + string(s.kind) + ".json\n\n" + text
			}
			return write(s.source, text)
		}
		for _, name := range []string{workspace.File, workspace.PolicyFile} {
			written, err := os.ReadFile(filepath.Join(dir, name))
			OK(t, err)
			good = append(good, name)
			bad = append(bad, write(name+" with an unknown key", string(written)+"\nunknown = 1\n"))
		}
		samples := samples(t)
		for _, s := range samples {
			good = append(good, pointing(s))
		}
		for _, c := range changes(t, samples) {
			if c.isWrong {
				bad = append(bad, pointing(c.sample))
			} else if parse(c.kind, c.text) == nil {
				good = append(good, pointing(c.sample))
			}
		}
		for _, command := range commands {
			run := func(files []string) (string, error) {
				cmd := exec.Command(command[0], append(command[1:], files...)...)
				cmd.Dir = dir
				cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "NO_COLOR=1", "RUST_LOG=error"}
				out, err := cmd.CombinedOutput()
				return string(out), err
			}
			if out, err := run(good); err != nil {
				t.Errorf("%s flags a file that the parser accepts: %v\n%s", command[0], err, out)
			}
			out, _ := run(bad)
			for _, name := range bad {
				if !strings.Contains(out, name) {
					t.Errorf("%s does not flag %s", command[0], about[name])
				}
			}
		}
		t.Log(len(good), "good and", len(bad), "bad files")
	})
}
