package witness_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// A stepping context acts at one of the times that it is asked, which a copy does after each file.
type stepping struct {
	context.Context
	left int
	act  func()
}

func (s *stepping) Err() error {
	s.left--
	if s.left == 0 {
		s.act()
	}
	return nil
}

func TestABuildMayRemoveFilesAtAnyStepOfACopy(t *testing.T) {
	for _, leavesAFile := range []bool{false, true} {
		for step, acted := 1, true; acted; step++ {
			dir := Folder(t, map[string]string{"build/a.o": "", "build/b.o": "", "build/sub/c.o": "", "src": "kept"})
			acted = false
			ctx := &stepping{Context: t.Context(), left: step, act: func() {
				acted = true
				OK(t, os.RemoveAll(filepath.Join(dir, "build")))
				if leavesAFile {
					OK(t, os.WriteFile(filepath.Join(dir, "build"), nil, 0o600))
				}
			}}
			into := filepath.Join(t.TempDir(), "copy")
			OK(t, os.Mkdir(into, 0o700))
			if _, err := witness.NewCopy(ctx, dir, into); err != nil || !disk.Exists(filepath.Join(into, "src")) {
				t.Fatalf("at step %d: %v", step, err)
			}
		}
	}
}
