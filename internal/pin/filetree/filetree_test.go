package filetree_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAnEditIsSeenHoweverSoonItComes(t *testing.T) {
	dir := Folder(t, map[string]string{"a": "old"})
	path := filepath.Join(dir, "a")
	var hasher filetree.Hasher
	before, err := hasher.Folder(dir, nil)
	OK(t, err)
	if edited := before.Edited(); edited != "" {
		t.Errorf("%s counts as edited, though it was written before it was hashed", edited)
	}

	OK(t, os.WriteFile(path, []byte("new"), 0o755))
	after, err := hasher.Folder(dir, nil)
	OK(t, err)
	if after.Sum == before.Sum {
		t.Error("the old sum is remembered")
	}

	OK(t, os.WriteFile(path, []byte("new"), 0o755))
	if after.Edited() != path || after.Fresh() {
		t.Error("a write of the same bytes goes unseen")
	}
}

func TestALinkToAFolderOutsideIsRefused(t *testing.T) {
	dir := Folder(t, nil)
	if err := os.Symlink(Folder(t, nil), filepath.Join(dir, "out")); err != nil {
		t.Skip(err)
	}
	_, err := new(filetree.Hasher).Folder(dir, nil)
	Says(t, err, "out is a link to a folder outside")
}
