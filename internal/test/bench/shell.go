package main

import (
	"encoding/json"
	"os/exec"

	"github.com/toolgrade/toolgrade/dispatch"
)

// readShell times commands in a copy of this project. The first run of each fills its cache, and is not counted.
func readShell() {
	s := newSpace("shell", map[string]string{"config.toml": "project = \"shell\"\n[shell]\ntimeout_ms = 600000\n"})
	const copyProject = `git -C ../../.. archive HEAD | tar -x --exclude=.toolgrade -C "$0" &&
		cd "$0" && git init -q && git add -A`
	check(exec.Command("sh", "-c", copyProject, s.dir).Run())
	w := s.open()
	defer w.Close()
	defer func(usual int) { rounds = usual }(rounds)
	rounds = 7 // the cold builds take most of the group's time

	for _, row := range []struct{ command, target string }{
		{"go vet ./...", "at most 2"},
		{"git status --short", ""},
		{"grep -r --include=*.go -c package .", ""},
	} {
		bare := func() {
			cmd := exec.Command("bash", "-c", row.command)
			cmd.Dir = s.dir
			must(cmd.CombinedOutput())
		}
		args := must(json.Marshal(map[string]string{"command": row.command}))
		t := measure(bare, calling(w.Dispatcher, dispatch.Call{Name: "read_shell", Args: args}))
		report(row.command+": read_shell / bare", t[1], t[0], row.target)
	}
}
