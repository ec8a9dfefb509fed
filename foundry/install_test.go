package foundry_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestACallThatWaitsForAnInstallCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	s := testspace.New(t, testspace.Files{
		testspace.Config: "[servers.s]\ncommand = [\"npx\", \"-y\", \"own\"]\n" + lookCase,
		"bin/server":     shellServer, "bin/node": "#!/bin/sh\nexec sh \"$@\"\n",
		"bin/npm": `#!/bin/sh
bin=${0%/*}
while [ -e "$bin/hold" ]; do echo held >"$bin/hold.seen"; sleep 0.05; done
echo '{"dependencies":{"own":"1"}}' > package.json; mkdir -p node_modules/own
echo '{"version":"1.0.0","bin":"i.js"}' > node_modules/own/package.json; cp "$bin/server" node_modules/own/i.js`,
	})
	t.Setenv("PATH", s.Path("bin")+":"+os.Getenv("PATH"))
	s.Open().Trust("s")
	for _, folder := range []string{"npm", "code"} {
		OK(t, os.RemoveAll(filepath.Join(s.Home, folder)))
	}
	s.Write("bin/hold", "")

	h := s.Open()
	var calls sync.WaitGroup
	defer calls.Wait()
	defer os.Remove(s.Path("bin/hold"))
	calls.Go(func() {
		if _, err := h.Try("s__look", "{}"); err != nil {
			t.Errorf("the call that installs: %v", err)
		}
	})
	Eventually(t, "npm runs", func() bool { return s.Read("bin/hold.seen") != "" })

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	ended := make(chan error, 2)
	calls.Go(func() {
		_, err := h.Call(brief, dispatch.Call{Name: "s__look"})
		ended <- err
	})
	calls.Go(func() {
		_, err := h.Foundry().Adopt(brief, "s", foundry.AdoptOptions{})
		ended <- err
	})
	Eventually(t, "a second call and an adoption have given up", func() bool { return len(ended) == 2 })
	Says(t, <-ended, "deadline exceeded")
	Says(t, <-ended, "deadline exceeded")
}
