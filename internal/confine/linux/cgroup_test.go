//go:build linux && (amd64 || arm64)

package linux

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// These tests take a plain folder for a cgroup. TestLimits has a real one in the guests of .ci/vm.

func TestACgroupIsGivenEachLimit(t *testing.T) {
	c := &cgroup{dir: t.TempDir()}
	want := map[string]string{"pids.max": "30", "memory.max": "4096", "memory.swap.max": "0"}
	for name := range want {
		testenv.OK(t, os.WriteFile(filepath.Join(c.dir, name), nil, 0o600))
	}
	testenv.OK(t, c.limit(Limits{Tasks: 30, Memory: 4096}))
	for name, value := range want {
		if got, _ := os.ReadFile(filepath.Join(c.dir, name)); string(got) != value {
			t.Errorf("%s is %q, not %s", name, got, value)
		}
	}
}

func TestALimitThatCantBeSetIsAnError(t *testing.T) {
	for _, limits := range []Limits{{Tasks: 30}, {Memory: 4096}} {
		if c := (&cgroup{dir: t.TempDir()}); c.limit(limits) == nil {
			t.Errorf("%+v counts as set", limits)
		}
	}
}

func TestACgroupsEventIsCountedOnce(t *testing.T) {
	c := &cgroup{dir: t.TempDir(), seen: map[string]string{}}
	for _, step := range []struct {
		kills   int
		counted bool
	}{{0, false}, {1, true}, {1, false}, {2, true}} {
		testenv.OK(t, os.WriteFile(filepath.Join(c.dir, "memory.events"), fmt.Appendf(nil, "oom 7\noom_kill %d\n", step.kills), 0o600))
		if c.counted("memory.events", "oom_kill") != step.counted {
			t.Errorf("not %+v", step)
		}
	}
}

func TestOnlyADeadHostsCgroupIsSwept(t *testing.T) {
	parent := t.TempDir()
	stays := map[string]bool{fmt.Sprintf("toolgrade-%d-1", os.Getpid()): true, fmt.Sprintf("toolgrade-%d-1", math.MaxInt32): false, "session": true}
	for name := range stays {
		testenv.OK(t, os.Mkdir(filepath.Join(parent, name), 0o700))
	}
	sweep(parent)
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(parent, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACgroupIsNeverMadeOutsideTheHostsUnit(t *testing.T) {
	files := map[string]string{}
	for _, dir := range []string{"app.slice", "app.slice/plain.service", "app.slice/plain.scope", "user"} {
		files[dir+"/cgroup.controllers"] = "cpu memory pids"
		files[dir+"/cgroup.subtree_control"] = "memory pids"
	}
	files["app.slice/given.service/cgroup.controllers"] = "memory pids"
	files["app.slice/partly.service/cgroup.controllers"] = "pids"
	root := testenv.Folder(t, files)
	isDelegated := func(dir string) bool { return !strings.HasPrefix(filepath.Base(dir), "plain.") }
	for own, want := range map[string]string{
		"app.slice/plain.service":      "",
		"app.slice/plain.scope":        "",
		"app.slice/partly.service":     "",
		"app.slice/other":              "",
		"app.slice/given.service":      "app.slice/given.service",
		"app.slice/given.service/host": "app.slice/given.service",
		"user/session":                 "user",
	} {
		got, err := delegatedAround(filepath.Join(root, own), isDelegated)
		if err != nil || strings.TrimPrefix(got, root+"/") != want {
			t.Errorf("from %s: %q, %v", own, got, err)
		}
	}
}

func TestAUnitOfTheUsersSystemdNeedsItsMark(t *testing.T) {
	root := testenv.Folder(t, map[string]string{"a.service/cgroup.procs": ""})
	if delegated(filepath.Join(root, "a.service")) {
		t.Error("a unit counts as delegated because it can be written")
	}
}

func TestAUnitsProcessesAreMovedBeforeItPassesControllersOn(t *testing.T) {
	unit := testenv.Folder(t, map[string]string{"cgroup.procs": "7\n", "cgroup.subtree_control": "", "host/cgroup.procs": ""})
	testenv.OK(t, passControllersOn(unit))
	for name, want := range map[string]string{"host/cgroup.procs": "7", "cgroup.subtree_control": "+memory +pids"} {
		if got, _ := os.ReadFile(filepath.Join(unit, name)); string(got) != want {
			t.Errorf("%s is %q", name, got)
		}
	}
}
