package differential_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/agents"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/test/testuser"
)

func TestMain(m *testing.M) { testuser.Main(m) }

const (
	claude = "claude"
	codex  = "codex"
	token  = "made-up-token-1234567890"
)

// onIsland runs body where remote.test is an MCP server, and every other host is an API that wants the token.
func onIsland(t *testing.T, body func()) {
	agents.Program(t, claude)
	testspace.Sandbox(t)
	Program(t, "python3")
	Program(t, "git")
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(mcptest.Shop(token))
		body()
	})
}

// A world is a user's machine: a home folder, a repository, and a copy of toolgrade, all under top.
type world struct {
	*testuser.User
	client string
	top    string
	flags  []string // the client's
}

func tempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "diff") // t.TempDir's name would be in paths that the laws search
	OK(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	OK(t, err)
	return dir
}

// newWorld empties top first, so that two worlds in turn have the same paths.
func newWorld(t *testing.T, client, top string) *world {
	OK(t, os.RemoveAll(top))
	u := &testuser.User{T: t, Home: top + "/home", Program: top + "/bin/toolgrade"}
	w := &world{User: u, client: client, top: top}
	w.enter(top + "/project")
	w.export()
	server, err := os.ReadFile("testdata/server.py")
	OK(t, err)
	w.Write(top+"/opt/server.py", string(server))
	w.Write(w.Home+"/.profile", "")
	w.Write("README.md", "hello")
	w.Write("sub/README.md", "hello from below")
	w.Write(".gitignore", ".env\n/trees/\n")
	OK(t, os.Mkdir(top+"/bin", 0o755))
	OK(t, os.Link(Program(t, "toolgrade"), w.Program))
	w.git("init", "-q", "-b", "main")
	return w
}

func (w *world) add(name, text string) { w.Write(name, w.Read(name)+text) }

type object = map[string]any

func encode(value any) string {
	data, _ := json.Marshal(value) // it has only text, lists and objects
	return string(data)
}

// merge adds to a JSON file: to its objects by key, and to the ends of its lists.
func (w *world) merge(name string, more object) {
	var old, added any
	_ = json.Unmarshal([]byte(w.Read(name)), &old) // there may be none
	OK(w.T, json.Unmarshal([]byte(encode(more)), &added))
	w.Write(name, encode(merged(old, added)))
}

func merged(old, added any) any {
	switch old := old.(type) {
	case []any:
		return append(old, added.([]any)...)
	case object:
		for key, value := range added.(object) {
			old[key] = merged(old[key], value)
		}
		return old
	}
	return added
}

// export replaces the user's variables. toolgrade is not on their PATH.
func (w *world) export(variables ...string) {
	_, path, _ := strings.Cut(os.Getenv("PATH"), ":")
	w.Env = append([]string{"PATH=" + path}, variables...)
}

func (w *world) git(args ...string) string {
	w.T.Helper()
	return w.Run("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@t.test"}, args...)...)
}

func (w *world) commit() {
	w.git("add", "-A")
	w.git("commit", "-q", "--allow-empty", "-m", "work")
}

func (w *world) status() string { return w.git("status", "--porcelain", "--untracked-files=all") }

// A plan is what `setup --json` says before anything is signed.
type plan struct {
	Digest    string
	NoPrompt  []string `json:"no_prompt"`
	Prompts   []struct{ Tool, Why string }
	Left      []struct{ Server, Why string }
	Questions []json.RawMessage
}

func (w *world) plan(flags ...string) (p plan) {
	w.T.Helper()
	out := w.Toolgrade(append([]string{"setup", "--json", "--client", w.client}, flags...)...)
	OK(w.T, json.Unmarshal([]byte(out), &p))
	return p
}

func (w *world) setup(flags ...string) plan {
	w.T.Helper()
	p := w.plan(flags...)
	w.Toolgrade(append([]string{"setup", "--client", w.client, "--digest", p.Digest}, flags...)...)
	return p
}

// enter has the user work in another checkout.
func (w *world) enter(root string) {
	w.Dir = root
	w.Cwd = root
}

// python returns the interpreter itself, since a version manager's shim costs more than all else.
func python(t *testing.T) string {
	path, err := findPython()
	OK(t, err)
	return strings.TrimSpace(string(path))
}

var findPython = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("python3", "-c", "import os, sys; print(os.path.realpath(sys.executable))")
	if _, err := os.Stat("/usr/bin/python3"); err == nil {
		cmd = exec.Command("/usr/bin/python3", cmd.Args[1:]...)
	}
	return cmd.Output()
})

// An entry is a server in a client's file.
type entry struct {
	name   string
	words  []string
	url    string
	env    map[string]string
	passed []string // Codex's env_vars
}

func (w *world) entry(kind string) entry {
	if kind == "remote" {
		return entry{name: kind, url: "https://remote.test/mcp"}
	}
	return entry{name: kind, words: []string{python(w.T), w.top + "/opt/server.py", kind}}
}

// configFile returns the file that has a scope's entries. For Codex, a local one is the project's, which git does not track.
func (w *world) configFile(scope string) string {
	switch {
	case w.client == claude && scope == "project":
		return ".mcp.json"
	case w.client == claude:
		return w.Home + "/.claude.json"
	case scope == "user":
		return w.Home + "/.codex/config.toml"
	}
	return ".codex/config.toml"
}

const waitForIt = "required = true\nstartup_timeout_sec = 120\n"

// install adds an entry. The scope "both" has its variables in the user's file, and the rest in the project's too.
func (w *world) install(scope string, e entry) {
	if scope == "both" {
		w.install("user", e)
		if w.client == codex { // which merges the two
			e.env = nil
		}
		w.install("local", e)
		return
	}
	if w.client == claude {
		server := object{"type": "http", "url": e.url}
		if e.url == "" {
			server = object{"command": e.words[0], "args": e.words[1:]}
		}
		if len(e.env) > 0 {
			server["env"] = e.env
		}
		servers := object{"mcpServers": object{e.name: server}}
		if scope == "local" {
			servers = object{"projects": object{w.Dir: servers}}
		}
		w.merge(w.configFile(scope), servers)
		return
	}
	table := fmt.Sprintf("\n[mcp_servers.%s]\n%s", e.name, waitForIt)
	if e.url != "" {
		table += fmt.Sprintf("url = %q\n", e.url)
	} else {
		table += fmt.Sprintf("command = %q\nargs = %s\n", e.words[0], encode(e.words[1:]))
	}
	if e.passed != nil {
		table += "env_vars = " + encode(e.passed) + "\n"
	}
	for _, name := range slices.Sorted(maps.Keys(e.env)) {
		table += fmt.Sprintf("env.%q = %q\n", name, e.env[name])
	}
	w.add(w.configFile(scope), table)
}

// session readies the client for where the user now is.
func (w *world) session(steps []agents.Step) agents.Session {
	s := w.Session(steps)
	s.Flags = w.flags
	if w.client == claude {
		s.Env = append(s.Env, "BUN_JSC_useDFGJIT=0", "BUN_JSC_useFTLJIT=0") // a run is too short to gain by them
		return s
	}
	trust := fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", w.Dir)
	if !strings.Contains(w.Read(w.configFile("user")), trust) {
		w.add(w.configFile("user"), trust)
	}
	return s
}

// attend runs the client in its default mode.
func (w *world) attend(answer agents.Answer, steps ...agents.Step) agents.Run {
	w.T.Helper()
	return w.attendIn("default", answer, steps...)
}

// codexModes has the nearest that Codex has to each of Claude Code's modes: a sandbox, and when it asks.
var codexModes = map[string][2]string{
	"default":           {"workspace-write", "on-request"},
	"plan":              {"read-only", "on-request"},
	"acceptEdits":       {"workspace-write", "never"},
	"bypassPermissions": {"danger-full-access", "never"},
}

func (w *world) attendIn(mode string, answer agents.Answer, steps ...agents.Step) agents.Run {
	w.T.Helper()
	s := w.session(steps)
	if w.client == claude {
		return agents.AttendClaude(w.T, mode, answer, s)
	}
	s.Flags = append([]string{
		"-c", "sandbox_mode=" + codexModes[mode][0], "-c", "approval_policy=" + codexModes[mode][1],
		"-c", "features.shell_snapshot=false", "-c", "features.plugins=false", "-c", "skills.bundled.enabled=false", // for speed
	}, s.Flags...)
	return agents.AttendCodex(w.T, answer, s)
}

func call(server, tool, args string) agents.Step {
	return agents.Step{Tool: "mcp__" + server + "__" + tool, Args: args}
}
