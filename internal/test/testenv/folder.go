package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Folder returns a new folder with these files in it, all executable. Its path has no links.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	for name, text := range files {
		path := filepath.Join(dir, name)
		OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		OK(t, os.WriteFile(path, []byte(text), 0o755))
	}
	return dir
}
