package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Folder returns a new folder with these files in it, all executable. Its path has no links.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	for name, text := range files {
		writeFile(t, filepath.Join(dir, name), text, 0o755)
	}
	return dir
}

// WriteText writes a file, and its folders. A new one that starts with #! is executable.
func WriteText(t testing.TB, path, text string) {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	writeFile(t, path, text, mode)
}

func writeFile(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forked meanwhile would hold the file open, and Linux would refuse to run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	OK(t, os.WriteFile(path, []byte(text), mode))
}
