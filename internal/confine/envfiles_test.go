//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAnEnvFileHasACopyUntilTheProcessHasStarted(t *testing.T) {
	onEachABI(t, func(t *testing.T, m Machine) {
		w := newWorld(t)
		OK(t, os.WriteFile(w.path(".env"), []byte("REGION=eu\n# precious\n"), 0o600))
		p := Profile{Secrets: Secrets{Workspaces: w.paths(".")}, EnvFiles: EnvFiles{Folders: w.paths(".")}, WatchReads: true}
		if r := w.run(m, p, "cat .env"); r.output != "REGION=eu" || len(r.attempts) > 0 {
			t.Errorf("as it starts: %v", r)
		}
		s, _, wait := w.start(m, p, `until [ -e "$TMPDIR/go" ]; do :; done; cat .env`)
		s.Started()
		w.write("../scratch/go")
		if r := wait(); r.err == nil || !r.attempted("read") {
			t.Errorf("once it has started: %v", r)
		}
	})
}
