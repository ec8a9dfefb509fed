package setup_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/setup"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

type files = map[string]string

const (
	config   = ".toolgrade/config.toml"
	local    = ".toolgrade/local.toml"
	policy   = ".toolgrade/policy.toml"
	mcpJSON  = ".mcp.json"
	codex    = ".codex/config.toml"
	settings = ".claude/settings.local.json"

	usersFile     = "../home/.claude.json"
	usersSettings = "../home/.claude/settings.json"
	stateFolder   = "../home/.local/state/toolgrade"
)

// entry returns a member of mcpServers that starts testdata/server.sh with some arguments.
func entry(name string, args ...string) string {
	return fmt.Sprintf(`%q: {"command": "./server.sh", "args": ["%s"]}`, name, strings.Join(args, `", "`))
}

func servers(entries ...string) string {
	return `{"mcpServers": {` + strings.Join(entries, ", ") + `}}`
}

func codexEntry(name, arg string) string {
	return fmt.Sprintf("[mcp_servers.%s]\ncommand = \"./server.sh\"\nargs = [%q]\n", name, arg)
}

var oneServer = servers(entry("s", "reads"))

// A scene is a user with a fresh home, and a project beside it. It sets the process's environment.
type scene struct {
	t   *testing.T
	dir string
	key ssh.Signer
}

// newScene is for a test that -short leaves out. In a file's text, DIR stands for the project's path.
func newScene(t *testing.T, content files) *scene {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts servers")
	}
	return quickScene(t, content)
}

func quickScene(t *testing.T, content files) *scene {
	t.Helper()
	testspace.Sandbox(t)
	server, err := os.ReadFile("testdata/server.sh")
	OK(t, err)
	top := Folder(t, files{"home/.profile": "", "project/server.sh": string(server)})
	s := &scene{t: t, dir: filepath.Join(top, "project"), key: testspace.Key(t)}
	t.Setenv("HOME", filepath.Join(top, "home"))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		isOurs := slices.Contains([]string{"TOOLGRADE_HOME", "TOOLGRADE_LEDGER"}, name)
		if prefix, _, _ := strings.Cut(name, "_"); isOurs || slices.Contains([]string{"XDG", "CLAUDE", "CODEX", "GIT"}, prefix) {
			t.Setenv(name, "")
			OK(t, os.Unsetenv(name))
		}
	}
	for name, text := range content {
		s.write(name, strings.ReplaceAll(text, "DIR", s.dir))
	}
	OK(t, os.MkdirAll(s.path(stateFolder), 0o700))
	OK(t, ledger.AddRoot(s.path(stateFolder), s.key.PublicKey()))
	return s
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) write(name, text string) {
	s.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	OK(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	OK(s.t, os.WriteFile(s.path(name), []byte(text), mode))
}

func (s *scene) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *scene) edit(name, old, new string) {
	s.t.Helper()
	has(s.t, s.read(name), old)
	s.write(name, strings.Replace(s.read(name), old, new, 1))
}

func (s *scene) git(args ...string) string {
	s.t.Helper()
	cmd := exec.Command(Program(s.t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@t.test"}, args...)...)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func (s *scene) commit() {
	s.git("init", "-q")
	s.git("add", "-A")
	s.git("commit", "-qm", "all")
}

func (s *scene) status() string { return s.git("status", "--porcelain", "-uall") }

// try returns a plan that still holds the lock. Options.Dir is from the project.
func (s *scene) try(o setup.Options) *setup.Plan {
	s.t.Helper()
	o.Dir = s.path(o.Dir)
	p, err := setup.Try(s.t.Context(), o)
	OK(s.t, err)
	return p
}

// plan returns one that is declined.
func (s *scene) plan(o setup.Options) *setup.Plan {
	s.t.Helper()
	p := s.try(o)
	p.Close()
	return p
}

// setUp applies a plan, with no for each question.
func (s *scene) setUp(o setup.Options) *setup.Plan {
	s.t.Helper()
	p := s.try(o)
	defer p.Close()
	OK(s.t, p.Apply(s.t.Context(), nil, s.key))
	return p
}

// setUpWithYes says yes to each question.
func (s *scene) setUpWithYes(o setup.Options) *setup.Plan {
	s.t.Helper()
	p := s.try(o)
	defer p.Close()
	OK(s.t, p.Apply(s.t.Context(), p.Questions, s.key))
	return p
}

// isSettled fails unless another run would change and ask nothing.
func (s *scene) isSettled(o setup.Options) {
	s.t.Helper()
	before := s.read(stateFolder + "/ledger.jsonl")
	p := s.plan(o)
	if p.IsNeeded() || len(p.Questions) > 0 {
		s.t.Errorf("another run is needed: it edits %q, and asks %v", p.Edits, p.Questions)
	}
	hasFailure := strings.Contains(fmt.Sprint(p.Left, p.Summary.Prompts), "did not pass") // which is tried again
	if !hasFailure && s.read(stateFolder+"/ledger.jsonl") != before {
		s.t.Error("another run has added to the ledger")
	}
}

func (s *scene) undo() {
	s.t.Helper()
	_, err := setup.Undo(s.dir, func(string) {})
	OK(s.t, err)
}

func (s *scene) open() *toolgrade.Workspace {
	s.t.Helper()
	w, err := toolgrade.Open(context.Background(), s.dir)
	OK(s.t, err)
	s.t.Cleanup(func() { w.Close() })
	return w
}

// tree returns the files under a folder.
func (s *scene) tree(folder string) files {
	found := files{}
	OK(s.t, filepath.WalkDir(s.path(folder), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			found[path] = string(data)
		}
		return err
	}))
	return found
}

// usersFiles returns all but the state folder and the stub.
func (s *scene) usersFiles() files {
	found := s.tree("..")
	for path := range found {
		if strings.Contains(path, "/home/.local/") {
			delete(found, path)
		}
	}
	return found
}

// serves returns the server that the stub would serve for some words in a folder, or "" if it would run them.
func (s *scene) serves(c *clients.Client, dir string, words ...string) string {
	dir = s.path(dir)
	to, err := setup.Resolve(setup.Request{Client: c, Words: words, Env: os.Environ(), Dir: dir, Projects: []string{dir}})
	if err != nil {
		return ""
	}
	return to.Started.Server
}

func left(p *setup.Plan) string { return fmt.Sprint(p.Left) }

func noPrompt(p *setup.Plan) string { return strings.Join(p.Summary.NoPrompt, " ") }

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func has(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("no %q in %s", word, text)
		}
	}
}

func lacks(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%q is in %.2000s", word, text)
		}
	}
}

var (
	personal = setup.Options{}
	shared   = setup.Options{Share: true}
	all      = setup.Options{All: true}
)
