package limit_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	testenv.OK(t, os.WriteFile(path, []byte("1234"), 0o600))
	if data, err := limit.ReadFile(path, 4); err != nil || string(data) != "1234" {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	_, err := limit.ReadFile(path, 3)
	testenv.Says(t, err, "larger than the limit")
	_, err = limit.ReadFile(dir, 4)
	testenv.Says(t, err, "not a regular file")
}
