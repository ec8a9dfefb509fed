//go:build unix

package wiring

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A scene is a folder with home, state and the project p in it.
type scene struct {
	*testing.T
	dir    string
	places workspace.Places
}

const token = "made-up-token-1234567890"

func newScene(t *testing.T, files map[string]string) scene {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	s := scene{T: t, dir: dir}
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "TOOLGRADE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", s.path("home"))
	testenv.OK(t, os.Mkdir(s.path("home"), 0o755))
	for name, text := range files {
		s.write(name, text)
	}
	return s.in("p")
}

// in returns the scene with another project.
func (s scene) in(project string) scene {
	testenv.OK(s, os.MkdirAll(s.path(project), 0o755))
	var err error
	s.places, err = workspace.Locate(s.path(project), s.path("state"))
	testenv.OK(s, err)
	return s
}

func (s scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s scene) write(name, text string) {
	testenv.OK(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	testenv.OK(s, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s scene) text(name string) string {
	now, err := read(s.path(name))
	testenv.OK(s, err)
	return now.text
}

func (s scene) replace(name, old, with string) {
	s.Helper()
	s.has(name, old)
	s.write(name, strings.Replace(s.text(name), old, with, 1))
}

func (s scene) has(name, part string) {
	s.Helper()
	if !strings.Contains(s.text(name), part) {
		s.Fatalf("%s lacks %q:\n%s", name, part, s.text(name))
	}
}

func (s scene) git(args ...string) string {
	s.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@t.test"}, args...)...)
	cmd.Dir = s.places.Root
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("git %v: %s", args, out)
	}
	return string(out)
}

func (s scene) commit() {
	s.git("init", "-q")
	s.git("add", "-A")
	s.git("commit", "-q", "--allow-empty", "-m", "x")
}

// snapshot has every file and folder but the stub's, git's own, and the folders of the state.
func (s scene) snapshot() map[string]string {
	all := map[string]string{}
	testenv.OK(s, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, s.dir)
		isGits := strings.Contains(name, "/.git/") && !strings.Contains(name, "exclude") && !strings.Contains(name, "toolgrade")
		switch {
		case err != nil || isGits || strings.HasPrefix(name, "/home/.local"):
		case !entry.IsDir():
			all[name] = s.text(name)
		case !strings.HasPrefix(name, "/state"):
			all[name] = "a folder"
		}
		return err
	}))
	return all
}

func (s scene) is(want map[string]string) {
	s.Helper()
	if diff := cmp.Diff(want, s.snapshot()); diff != "" {
		s.Fatalf("the files differ (-want +got):\n%s", diff)
	}
}

func (s scene) open() *Wiring {
	w, err := Open(s.places, nil)
	testenv.OK(s, err)
	return w
}

func (s scene) try(want Want) ([]string, error) {
	w := s.open()
	defer w.Close()
	if want.Clients == nil {
		want.Clients = clients.All
	}
	return w.Apply(want)
}

func (s scene) apply(parts ...Part) []string {
	s.Helper()
	changes, err := s.try(Want{Parts: parts})
	testenv.OK(s, err)
	return changes
}

func (s scene) undo() []string {
	s.Helper()
	w := s.open()
	defer w.Close()
	changes, err := w.Undo()
	testenv.OK(s, err)
	return changes
}

func client(name string) *clients.Client {
	c, _ := clients.Named(name)
	return c
}

// part returns one in the nth of a client's places.
func (s scene) part(kind Kind, name string, n int, entry string) Part {
	return entryPart(kind, client(name), client(name).Places(s.places.Root)[n], entry)
}

var ordinary = map[string]string{
	"home/.claude.json": "{\n  \"oauth\": \"" + token + "\",\n  \"history\": \"\\ud83d\",\n  \"n\": 1,\n  \"n\": 2,\n  \"projects\": {}\n}",
	"home/.codex/config.toml": "[mcp_servers.db]\ncommand = 'db'\nenv = { KEY = '" + token + "' }\n\n" +
		"[mcp_servers.web]\nurl = \"https://web.test\"\nbearer_token_env_var = \"WEB\"\n",
	"p/.cursor/mcp.json": `{"mcpServers": {"fs": {"command": "fs", "args": ["` + token + `"]}}}`,
}

// everything has a part of each kind, for the ordinary files.
func (s scene) everything() []Part {
	return []Part{
		Hook(s.places.Root), Prefix(s.places.Root), s.part(KindAdded, "claude", 0, "toolgrade"),
		s.part(KindFront, "codex", 1, "db"), s.part(KindParked, "codex", 1, "web"),
		s.part(KindAdded, "codex", 0, "toolgrade"), s.part(KindFront, "cursor", 0, "fs"),
	}
}
