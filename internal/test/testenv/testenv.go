// Package testenv finds what some tests need beyond Go. Such a test skips where
// the thing is absent, and fails instead when CI=true.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that lacks something.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must provide %s", what)
	}
	t.Skipf("needs %s", what)
}

// Alone returns the command that runs this test again in a process of its own, or nil in that process.
func Alone(t testing.TB) *exec.Cmd {
	const alone = "TOOLGRADE_TEST_ALONE"
	if os.Getenv(alone) != "" {
		return nil
	}
	self, err := os.Executable()
	OK(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), alone+"=1")
	return cmd
}

// started is the folder of the package under test, taken before a test can leave it.
var started, _ = os.Getwd()

// Root returns the checkout's folder.
func Root() string {
	dir := started
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "toolgrade")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Pages returns the text of each page of the manual, by its path.
func Pages(t testing.TB) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(Root(), pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			OK(t, err)
			texts[path] = string(data)
		}
	}
	return texts
}

// Shared returns a path in the folder of third-party data beside the checkout.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", rel)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "../shared/"+rel)
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// Var returns a variable that must be set.
func Var(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "$"+name)
	}
	return value
}

// NodeModules returns a path under the node_modules of $TOOLGRADE_TEST_NPM,
// where .ci/run installs the MCP servers and clients that the tests talk to.
func NodeModules(t testing.TB, rel string) string {
	t.Helper()
	Program(t, "node")
	return filepath.Join(Var(t, "TOOLGRADE_TEST_NPM"), "node_modules", rel)
}
