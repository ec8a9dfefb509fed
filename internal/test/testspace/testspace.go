// Package testspace makes real workspaces for tests, each with its own state folder and approver.
package testspace

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Files maps paths in a workspace to their contents. One that starts with #! is executable.
type Files map[string]string

// The paths of a workspace's own files.
const (
	Config = ".toolgrade/config.toml"
	Policy = ".toolgrade/policy.toml"
)

// A Space is a workspace in which init has been run. Its project is "test", and its policy allows all.
type Space struct {
	Dir, Home string
	Key       ssh.Signer

	t testing.TB
}

// New writes files into a new workspace. A config is added to the line that names the project.
func New(t testing.TB, files Files) *Space {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	tmp, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	s := &Space{Dir: filepath.Join(tmp, "work"), Home: filepath.Join(tmp, "state"), Key: Key(t), t: t}
	s.Write(Policy, "default = \"allow\"\n")
	for path, content := range files {
		s.Write(path, content)
	}
	s.Configure(files[Config])
	return s
}

// Key returns a new key.
func Key(t testing.TB) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	testenv.OK(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	testenv.OK(t, err)
	return signer
}

// Sandbox skips a test where the kernel can't confine a process.
func Sandbox(t testing.TB) {
	t.Helper()
	if err := confine.Available(); err != nil {
		testenv.Missing(t, "a sandbox: "+err.Error())
	}
}

// Script returns the files of a shell script NAME.sh that claims to be read-only and of
// low risk, with one witness case. more is added to the manifest's top level.
func Script(name, body, more string) Files {
	return Files{
		name + ".sh": "#!/bin/sh\n" + body + "\n",
		Manifest(name): "name = \"" + name + "\"\ndescription = \"A tool.\"\ncommand = [\"./" + name + ".sh\"]\n" +
			"read_only = true\nrisk = \"low\"\n" + more + "\n[[witness]]\ninput = {}\n",
	}
}

// Manifest returns the path of a tool's manifest.
func Manifest(name string) string { return ".toolgrade/tools/" + name + ".toml" }

// Configure replaces the config, and runs init.
func (s *Space) Configure(config string) {
	s.t.Helper()
	s.Write(Config, "project = \"test\"\n"+config)
	testenv.OK(s.t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
}

// Path returns the full path of a file in the workspace.
func (s *Space) Path(rel string) string { return filepath.Join(s.Dir, rel) }

// Write writes a file in the workspace.
func (s *Space) Write(rel, content string) {
	s.t.Helper()
	testenv.WriteText(s.t, s.Path(rel), content)
}

// Read returns a file's contents, or "" if there is no such file.
func (s *Space) Read(rel string) string {
	data, _ := os.ReadFile(s.Path(rel))
	return string(data)
}

// Edit replaces the first old in a file, which must have one.
func (s *Space) Edit(rel, old, new string) {
	s.t.Helper()
	if !strings.Contains(s.Read(rel), old) {
		s.t.Fatalf("%s lacks %q", rel, old)
	}
	s.Write(rel, strings.Replace(s.Read(rel), old, new, 1))
}

// A Host is an open workspace, which is closed when the test ends.
type Host struct {
	*toolgrade.Workspace
	*Space
}

// Open opens the workspace, as one more process would.
func (s *Space) Open(options ...toolgrade.Option) Host {
	s.t.Helper()
	w, err := toolgrade.Open(s.t.Context(), s.Dir, append(options, toolgrade.WithHome(s.Home))...)
	testenv.OK(s.t, err)
	s.t.Cleanup(func() { w.Close() })
	return Host{w, s}
}

// Engine returns what is behind the workspace.
func (h Host) Engine() *engine.Engine { return (*engine.Engine)(h.Foundry()) }

// Adopt witnesses a tool or a server, confined where that can be.
func (h Host) Adopt(name string) foundry.Review {
	h.t.Helper()
	review, err := h.Foundry().Adopt(h.t.Context(), name, foundry.AdoptOptions{Unconfined: confine.Available() != nil})
	testenv.OK(h.t, err)
	return review
}

// Trust adopts and enables a tool or a server.
func (h Host) Trust(name string) foundry.Review {
	h.t.Helper()
	review := h.Adopt(name)
	if review.Digest == "" {
		h.t.Fatalf("%s did not pass its witness: %+v", name, review.Tools)
	}
	testenv.OK(h.t, h.Foundry().Enable(h.t.Context(), name, h.Key, foundry.Terms{Digest: review.Digest}))
	return review
}

// Standing returns what the foundry makes of a tool.
func (h Host) Standing(name string) foundry.Standing {
	h.t.Helper()
	standing, err := h.Foundry().Standing(h.t.Context(), name)
	testenv.OK(h.t, err)
	return standing
}

// Call makes one call, and returns its text.
func Call(d *dispatch.Dispatcher, name, args string) (string, error) {
	result, err := d.Call(context.Background(), dispatch.Call{Name: name, Args: json.RawMessage(args)})
	return result.Text, err
}

// Try makes one call with no view.
func (h Host) Try(name, args string) (string, error) { return Call(h.Dispatcher, name, args) }

// Run makes one call that must succeed.
func (h Host) Run(name, args string) string {
	h.t.Helper()
	text, err := h.Try(name, args)
	testenv.OK(h.t, err)
	return text
}

// Names returns the names that a view lists, with spaces between.
func Names(d *dispatch.Dispatcher) string {
	var names []string
	for _, c := range d.Tools(context.Background()) {
		names = append(names, c.Name())
	}
	return strings.Join(names, " ")
}
