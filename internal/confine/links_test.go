//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Programs that manage dotfiles leave a folder real, and make each file in it a link.
func TestALinkInAHiddenFolderHidesItsFile(t *testing.T) {
	m, w := here(t), newWorld(t, "../home/.aws/config", "../home/dotfiles/credentials", "../home/dotfiles/vimrc")
	OK(t, os.Symlink("../dotfiles/credentials", w.path("../home/.aws/credentials")))
	OK(t, os.Symlink("/bin/sh", w.path("../home/.aws/sh"))) // which must still start
	OK(t, os.Symlink("../dotfiles", w.path("../home/.aws/all")))
	names := []string{"../home/dotfiles/vimrc", "../home/.aws/credentials", "../home/dotfiles/credentials"}
	if got := w.readable(m, Profile{Secrets: w.secrets()}, names...); !slices.Equal(got, names[:1]) {
		t.Errorf("it read %q", got)
	}
	for _, lift := range []string{"../home/.aws", "../home/.aws/credentials"} {
		if got := w.readable(m, Profile{Secrets: w.secrets(), Lift: w.paths(lift)}, names...); !slices.Equal(got, names) {
			t.Errorf("lifting %s, it read %q", lift, got)
		}
	}
}

// A writer that is running can put a link there just after CheckWrites has looked.
func TestALinkInWritesRevealsNothing(t *testing.T) {
	w := newWorld(t, "out/a", "../home/.ssh/id")
	OK(t, os.Symlink(w.root, w.path("out/cache")))
	v, err := new(viewCache).get(Profile{State: w.path("../state"), Secrets: w.secrets(), Writes: w.paths("out", "out/cache")})
	OK(t, err)
	for _, hidden := range w.paths("../state/ledger", "../home/.ssh/id") {
		if slices.ContainsFunc(v.Grants, func(g linux.Grant) bool { return disk.Within(hidden, g.Path) }) {
			t.Errorf("%s is granted", hidden)
		}
	}
}
