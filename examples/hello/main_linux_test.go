package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const want = `a command wanted to write port
`

func TestHello(t *testing.T) {
	testspace.Sandbox(t)
	t.Chdir(testenv.Folder(t, map[string]string{"go.mod": "module example.test/m\n"}))
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	testenv.OK(t, err)
	defer out.Close()

	stdout := os.Stdout
	os.Stdout = out
	main()
	os.Stdout = stdout

	got, err := os.ReadFile(out.Name())
	testenv.OK(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat("port"); err == nil {
		t.Error("the refused command wrote its file")
	}
}
