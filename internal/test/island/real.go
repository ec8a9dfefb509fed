package island

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// RunReal is [Run] for other people's programs that need no mock. They get a fresh home
// folder. It must be all that t does, and runs beside the other parallel tests.
func RunReal(t *testing.T, body func()) {
	t.Helper()
	t.Parallel()
	if enter(t) {
		testenv.OK(t, os.Setenv("HOME", t.TempDir())) // the process is this test's alone
		body()
	}
}

// CachePackages has npm install from what .ci/launchers has fetched. Call it within [RunReal].
func CachePackages(t *testing.T) {
	t.Helper()
	tools := testenv.Var(t, "TOOLGRADE_TEST_LAUNCHERS")
	cache := filepath.Join(os.Getenv("HOME"), ".npm")
	testenv.OK(t, os.Mkdir(cache, 0o700))
	testenv.OK(t, os.Symlink(filepath.Join(tools, "npm-cache", "_cacache"), filepath.Join(cache, "_cacache")))
	testenv.OK(t, os.Setenv("npm_config_cache", cache))
	testenv.OK(t, os.Setenv("npm_config_offline", "true"))
}
