package disk_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAMomentDividesTheWritesAroundIt(t *testing.T) {
	dir := t.TempDir()
	before := filepath.Join(dir, "before")
	after := filepath.Join(dir, "after")
	for range 3 {
		OK(t, os.WriteFile(before, []byte("a"), 0o600))
		moment := disk.Mark()
		OK(t, os.WriteFile(after, []byte("a"), 0o600))
		if disk.ChangedSince(before, moment) {
			t.Error("a write just before the moment counts")
		}
		if !disk.ChangedSince(after, moment) {
			t.Error("a write just after the moment goes unseen")
		}
		OK(t, os.Remove(after))
	}
}
