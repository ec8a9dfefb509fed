package wiring

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
)

//go:embed stub.sh
var stubTemplate string

// StubPath returns where this user's stub is, or will be.
func StubPath() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, clients.StubInHome), err
}

// program returns the path by which the stub starts this binary. One on PATH that leads here is
// preferred, since a package manager's link outlives an upgrade.
func program() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, name := range []string{"toolgrade", filepath.Base(self)} {
		onPath, err := exec.LookPath(name)
		if err == nil && filepath.IsAbs(onPath) && disk.Resolve(onPath) == disk.Resolve(self) {
			return onPath, nil
		}
	}
	return self, nil
}

func stubText(stub, program, stateFolder string) string {
	gone := "toolgrade is gone from " + program + ", so nothing is governed, and everything runs as it did " +
		"before setup. Install it again and run `toolgrade setup`; to take it out for good, add --undo."
	text := strings.NewReplacer(
		"@PROGRAM@", text.ForShell(program),
		"@STATE@", text.ForShell(stateFolder),
		"@HOOK@", text.ForShell(hookCommand(stub)),
		"@GONE@", text.ForShell(string(rawjson.One("systemMessage", rawjson.Quote(gone)))),
	).Replace(stubTemplate)
	if disk.Exists("/bin/bash") {
		return text
	}
	_, body, _ := strings.Cut(text, "\n")
	return "#!/bin/sh\n" + body
}

func writeStub(folder state.Folder) error {
	stub, err := StubPath()
	if err != nil {
		return err
	}
	self, err := program()
	if err != nil {
		return err
	}
	text := stubText(stub, self, folder.Dir())
	if now, _ := read(stub); now.text == text && canRun(stub) {
		return nil
	}
	beforeWrite("stub", stub)
	return disk.Replace(stub, []byte(text), 0o755)
}

func canRun(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// programOf returns the one that a stub starts.
func programOf(stubText string) string {
	_, rest, _ := strings.Cut(stubText, "\ntoolgrade_program='")
	quoted, _, _ := strings.Cut(rest, "'\ntoolgrade_state=")
	return strings.ReplaceAll(quoted, `'\''`, "'")
}
