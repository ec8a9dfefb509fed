package conformance_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestMain(m *testing.M) {
	program := func(run func() error) func() {
		return func() {
			if err := run(); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
		}
	}
	testscript.Main(m, map[string]func(){"toolgrade": func() { os.Exit(cli.Main()) }, "user": program(actAsUser), "browser": program(actAsBrowser)})
}

// suite returns the official suite, to be run in a new folder with a new home.
func suite(t *testing.T, args ...string) *exec.Cmd {
	dir := Var(t, "TOOLGRADE_TEST_CONFORMANCE")
	cmd := exec.Command(filepath.Join(dir, "conda/bin/node"), append([]string{filepath.Join(dir, "node_modules/@modelcontextprotocol/conformance/dist/index.js")}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "TMPDIR="+cmd.Dir)
	return cmd
}

// extensions are the scenarios of optional extensions that are not built.
var extensions = regexp.MustCompile(`^(auth/(client-credentials|enterprise|dpop|wif)|sep-2640)`)

func TestTheClientScenarios(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	Var(t, "TOOLGRADE_TEST_CONFORMANCE")
	island.Run(t, func(*island.Island) {
		out, _ := suite(t, "client", "--command", "user", "--suite", "all", "--timeout", "150000").CombinedOutput() // it fails for the extensions
		ran := 0
		for _, line := range regexp.MustCompile(`(?m)^[✓✗] (\S+): (\d+) passed, (\d+) failed.*`).FindAllStringSubmatch(string(out), -1) {
			scenario, passed := line[1], line[2] != "0" && line[3] == "0"
			if extensions.MatchString(scenario) {
				continue
			}
			ran++
			if !passed && scenario == "sse-retry" { // it measures time, which running them all at once can spoil
				passed = suite(t, "client", "--command", "user", "--scenario", scenario).Run() == nil
			}
			if !passed {
				t.Error(line[0])
			}
		}
		if ran != 38 {
			t.Errorf("%d scenarios ran:\n%s", ran, out)
		}
	})
}
