package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/toolgrade/toolgrade/dispatch"
)

const plainEcho = "name = \"echo\"\ncommand = [\"echo\", \"found\"]\nread_only = true\n"

// fill gives a workspace some folders, a hundred to a parent, each with files of these names.
func fill(dir string, folders int, names ...string) {
	for i := range folders {
		folder := filepath.Join(dir, fmt.Sprint("part", i/100), fmt.Sprint(i))
		check(os.MkdirAll(folder, 0o755))
		for _, name := range names {
			check(os.WriteFile(filepath.Join(folder, name), nil, 0o644))
		}
	}
}

var tenFiles = []string{"a.go", "b.go", "c.ts", "d.ts", "e.py", "f.py", "g.json", "h.yaml", "i.md", "Makefile"}

func git(dir string, args ...string) {
	settings := []string{"-C", dir, "-c", "user.name=bench", "-c", "user.email=bench@bench.test", "-c", "gc.auto=0"}
	must(exec.Command("git", append(settings, args...)...).Output())
}

// project commits ten files in each of some folders, and then adds two secrets.
func project(dir string, folders int) {
	fill(dir, folders, tenFiles...)
	git(dir, "init", "-q")
	git(dir, "add", ".")
	git(dir, "commit", "-qm", "first")
	check(os.WriteFile(filepath.Join(dir, ".env"), nil, 0o644))
	fill(dir, 1, ".env")
}

func secrets() {
	var calls []func()
	for _, folders := range []int{1000, 10_000} {
		s := newSpace(fmt.Sprint("secrets", folders), map[string]string{"tools/echo.toml": plainEcho})
		s.trust("echo")
		fill(s.dir, folders, ".env", ".env.local", "main.go")
		w := s.open()
		defer w.Close()
		calls = append(calls, calling(w.ReadOnly(), dispatch.Call{Name: "echo"}))
		calls = append(calls, func() { must(s.command("call", "echo").Output()) })
	}
	t := measure(calls...)
	report("a call with 20,000 hidden files / with 2,000", t[2], t[0], "about 10")
	report("  the same by toolgrade call, which must find them", t[3], t[1], "at most 10")
}

func largeWorkspace() {
	if lacks("git") {
		return
	}
	s := newSpace("large", map[string]string{"tools/echo.toml": plainEcho})
	s.trust("echo")
	project(s.dir, 20_000)
	quiet := s.open()
	defer quiet.Close()
	busy := s.open()
	defer busy.Close()
	status := func() { git(s.dir, "status") }
	call := calling(quiet.ReadOnly(), dispatch.Call{Name: "echo"})
	t := measure(status, call, func() { must(s.command("call", "echo").Output()) })
	report("a call among 200,000 files / git status", t[1], t[0], "at most 2")
	report("  toolgrade call, which must search them / git status", t[2], t[0], "at most 2")

	made := 0
	t = measure(status, func() {
		made++
		check(os.WriteFile(filepath.Join(s.dir, "part7", fmt.Sprint("new", made)), nil, 0o644))
		calling(busy.ReadOnly(), dispatch.Call{Name: "echo"})()
	})
	report("  a call after each new file / git status", t[1], t[0], "at most 2")
}
