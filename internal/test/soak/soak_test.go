//go:build linux

package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestAShortSoak(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	cmd := exec.Command(os.Args[0], "-calls", "3000", "-seed", "1")
	cmd.Env = append(os.Environ(), roleVariable+"=command")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}
