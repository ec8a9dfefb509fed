package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/toolgrade/toolgrade/dispatch"
)

// copyOfProject returns a workspace with a shell, and this project's files.
func copyOfProject(name string) space {
	s := newSpace(name, map[string]string{"config.toml": "project = \"shell\"\n[shell]\ntimeout_ms = 600000\n"})
	const copyProject = `git -C ../../.. archive HEAD | tar -x --exclude=.toolgrade -C "$0" &&
		cd "$0" && git init -q && git add -A`
	check(exec.Command("sh", "-c", copyProject, s.dir).Run())
	return s
}

// besideSandboxes runs `true` in bash, with the files read-only and no network. A Go host has toolgrade in its own
// process, and starts bwrap. srt is a command with a start-up of its own, so it is also set beside our command.
func besideSandboxes() {
	s := copyOfProject("sandboxes")
	w := s.open()
	defer w.Close()
	const args = `{"command": "true"}`
	inHost := calling(w.Dispatcher, dispatch.Call{Name: "read_shell", Args: []byte(args)})
	asCommand := func() { must(s.command("call", "read_shell", args).Output()) }
	under := func(sandbox string, words ...string) func() {
		return func() {
			cmd := exec.Command(sandbox, words...)
			cmd.Dir, cmd.Stderr = s.dir, os.Stderr
			must(cmd.Output())
		}
	}
	if !lacks("bwrap") {
		t := measure(inHost, asCommand, under("bwrap",
			"--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind", s.dir, s.dir,
			"--unshare-all", "--die-with-parent", "/bin/bash", "-c", "true"))
		report("read_shell of true / bubblewrap", t[0], t[2], "under 1")
		report("the same by toolgrade call / bubblewrap", t[1], t[2], "")
	}
	if lacks("srt") {
		return
	}
	settings := filepath.Join(tmp, "srt-reads.json")
	check(os.WriteFile(settings, []byte(`{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`), 0o644))
	defer fewRounds()()
	t := measure(inHost, asCommand, under("srt", "--settings", settings, "true")) // it starts the shell itself
	report("read_shell of true / sandbox-runtime's srt", t[0], t[2], "under 1")
	report("the same by toolgrade call / srt", t[1], t[2], "under 1")
}

// readShell times commands in a copy of this project. The first run of each fills its cache, and is not counted.
func readShell() {
	s := copyOfProject("shell")
	w := s.open()
	defer w.Close()
	defer fewRounds()() // the cold builds take most of the group's time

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
