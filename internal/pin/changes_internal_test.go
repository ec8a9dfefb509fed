package pin

import (
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestOnlyLineEndsThatDifferAreBlamed(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{"signed": "a\n", "windows": "a\r\n", "same": "a\n", "other": "b\r\n"})
	for name, want := range map[string]bool{"windows": true, "same": false, "other": false} {
		if got := sameButLineEnds(filepath.Join(dir, "signed"), filepath.Join(dir, name)); got != want {
			t.Errorf("%s: %t", name, got)
		}
	}
}
