package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const want = `a command wanted to write port
module example.test/m

shell is refused: the approver said no
read_shell failed: exit status 1
`

func TestHello(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Files{"go.mod": "module example.test/m\n", testspace.Policy: `default = "ask"`})
	t.Setenv("TOOLGRADE_HOME", s.Home)
	t.Chdir(s.Dir)
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	testenv.OK(t, err)
	defer out.Close()

	stdout := os.Stdout
	os.Stdout = out
	main()
	os.Stdout = stdout

	got, err := os.ReadFile(out.Name())
	testenv.OK(t, err)
	if !strings.HasPrefix(string(got), want) || !strings.Contains(string(got), "[read_shell refused: write port.") {
		t.Errorf("it printed\n%s", got)
	}
	if _, err := os.Stat("port"); err == nil {
		t.Error("the refused command wrote its file")
	}
}
