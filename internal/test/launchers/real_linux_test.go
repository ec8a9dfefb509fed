package launchers_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A realServer is an entry as its README has it, with a script of reads and writes.
type realServer struct {
	command string
	env     []string
	files   files
	prepare string   // a shell command
	calls   []string // each a tool's name, a space and its arguments, in which ROOT is the workspace
}

// direct runs the script against the server itself, with nothing in between.
func (r realServer) direct(t *testing.T, dir string) (answers []string) {
	words := strings.Fields(r.command)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), r.env...)
	in, err := cmd.StdinPipe()
	OK(t, err)
	out, err := cmd.StdoutPipe()
	OK(t, err)
	OK(t, cmd.Start())
	defer func() { in.Close(); _ = cmd.Wait() }()
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 1<<22)
	ask := func(method, params string) string {
		fmt.Fprintf(in, `{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`+"\n", method, params)
		for lines.Scan() {
			var m struct {
				ID     int
				Result struct{ Content []struct{ Text string } }
			}
			if json.Unmarshal(lines.Bytes(), &m) == nil && m.ID == 1 {
				var texts []string
				for _, c := range m.Result.Content {
					texts = append(texts, c.Text)
				}
				return strings.Join(texts, "\n")
			}
		}
		t.Fatalf("run directly, it ended at %s", params)
		return ""
	}
	ask("initialize", `{"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}`)
	fmt.Fprintln(in, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
	for _, call := range r.calls {
		name, args, _ := strings.Cut(strings.ReplaceAll(call, "ROOT", dir), " ")
		answers = append(answers, ask("tools/call", fmt.Sprintf(`{"name": %q, "arguments": %s}`, name, args)))
	}
	return answers
}

// check adopts the server with no edit and no case, and compares it with a direct run.
func (r realServer) check(t *testing.T, home string) {
	entry := ""
	for _, variable := range r.env {
		name, value, _ := strings.Cut(variable, "=")
		entry += fmt.Sprintf("env.%s = %q\n", name, value)
	}
	r.files["README.md"] = "hello\n"
	outcome := func(run func(*testspace.Space) []string) []string {
		s := space(t, r.command, entry, r.files)
		OK(t, os.RemoveAll(filepath.Join(home, "Developer")))
		OK(t, os.Symlink(filepath.Dir(s.Dir), filepath.Join(home, "Developer")))
		prepare := exec.Command("sh", "-ec", r.prepare)
		prepare.Dir = s.Dir
		OK(t, prepare.Run())
		return strings.Split(strings.ReplaceAll(strings.Join(append(run(s), contents(s.Dir)...), "\n"), s.Dir, "ROOT"), "\n")
	}
	governed := outcome(func(s *testspace.Space) (answers []string) {
		h := s.Open()
		defer h.Close()
		review, facts := h.Trust("s"), 0
		for _, tool := range review.Tools {
			if tool.Passed() {
				facts++
			} else {
				t.Logf("%s: %s: %s", tool.Contract.Name(), tool.Verdict, tool.Reason)
			}
		}
		t.Logf("%d of %d read-only tools became facts", facts, len(review.Tools))
		if 10*facts < 9*len(review.Tools) {
			t.Error("that is fewer than 9 in 10")
		}
		for _, call := range r.calls {
			name, args, _ := strings.Cut(strings.ReplaceAll(call, "ROOT", s.Dir), " ")
			answers = append(answers, h.Run("s__"+name, args))
		}
		return answers
	})
	if diff := cmp.Diff(outcome(func(s *testspace.Space) []string { return r.direct(t, s.Dir) }), governed); diff != "" {
		t.Errorf("run directly (-), and governed (+):\n%s", diff)
	}
}

var notCompared = regexp.MustCompile(`^\.(toolgrade|git)$`)

func contents(dir string) (list []string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if notCompared.MatchString(d.Name()) {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(path) // a folder has none
		list = append(list, fmt.Sprintf("%s: %q", path, data))
		return nil
	})
	return list
}

// run checks a server with only loopback, a fresh home, and the packages that .ci/launchers has fetched.
// It then checks other entries of the same package, which npx need not install again.
func (r realServer) run(t *testing.T, others ...realServer) {
	skipIfShort(t)
	island.RunReal(t, func() {
		island.CachePackages(t)
		OK(t, os.Setenv("PATH", filepath.Join(Var(t, "TOOLGRADE_TEST_LAUNCHERS"), "conda", "bin")+":"+os.Getenv("PATH")))
		for _, server := range append([]realServer{r}, others...) {
			t.Log(server.command)
			server.check(t, os.Getenv("HOME"))
		}
	})
}

func TestTheMemoryServer(t *testing.T) {
	realServer{command: "npx -y @modelcontextprotocol/server-memory@2026.8.31", files: files{}, calls: []string{
		`read_graph {}`, `create_entities {"entities": [{"name": "tea", "entityType": "drink", "observations": []}]}`, `search_nodes {"query": "tea"}`,
		`add_observations {"observations": [{"entityName": "tea", "contents": ["hot"]}]}`, `open_nodes {"names": ["tea"]}`,
		`delete_entities {"entityNames": ["tea"]}`, `read_graph {}`,
	}}.run(t)
}

func TestTheFilesystemServer(t *testing.T) {
	const command = "npx -y @modelcontextprotocol/server-filesystem@2026.8.31"
	onAFolder := realServer{command: command + " docs", files: files{"docs/a.md": "text"}, calls: []string{
		`write_file {"path": "ROOT/docs/b.md", "content": "one"}`, `list_directory {"path": "ROOT/docs"}`,
	}}
	realServer{command: command + " .", files: files{}, calls: []string{
		`list_directory {"path": "."}`, `write_file {"path": "a.js", "content": "one"}`, `read_text_file {"path": "a.js"}`,
		`create_directory {"path": "d"}`, `move_file {"source": "a.js", "destination": "d/b.js"}`, `search_files {"path": ".", "pattern": "**/*.js"}`,
	}}.run(t, onAFolder)
}

func TestTheSequentialThinkingServer(t *testing.T) {
	const thought = `sequentialthinking {"thought": "Hm.", "thoughtNumber": %d, "totalThoughts": 2, "nextThoughtNeeded": true}`
	realServer{command: "npx -y @modelcontextprotocol/server-sequential-thinking@2026.8.31", files: files{}, calls: []string{fmt.Sprintf(thought, 1), fmt.Sprintf(thought, 2)}}.run(t)
}

func TestTheGitServer(t *testing.T) {
	realServer{
		command: "npx @cyanheads/git-mcp-server@2.15.3", files: files{},
		env:     []string{"MCP_TRANSPORT_TYPE=stdio", "MCP_LOG_LEVEL=info", "LOGS_DIR=~/Developer/logs/git-mcp-server/"},
		prepare: `export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z; git init -qb main; git add README.md; git -c user.name=a -c user.email=a@b.test commit -qm one; echo more >>README.md`,
		calls:   []string{`git_diff {"path": "ROOT"}`, `git_add {"path": "ROOT", "paths": ["README.md"]}`, `git_status {"path": "ROOT"}`, `git_log {"path": "ROOT"}`},
	}.run(t)
}

func TestAPythonServerWithADatabase(t *testing.T) {
	const main = `import sqlite3, sys
from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

app, reads = FastMCP("shop"), ToolAnnotations(readOnlyHint=True)
db = sqlite3.connect(sys.argv[2], isolation_level=None, check_same_thread=False)

@app.tool(annotations=reads)
def get_order(order_id: str) -> str:
    return db.execute("select item from orders where id = ?", [order_id]).fetchone()[0]

@app.tool(annotations=reads)
def list_orders() -> list[dict]:
    return [{"id": id} for id, in db.execute("select id from orders")]

@app.tool()
def add_order(id: str, item: str) -> str:
    db.execute("insert into orders values (?, ?)", [id, item])
    return "added"

app.run()
`
	realServer{
		command: "python main.py --db-path shop.db", files: files{"main.py": main},
		prepare: `python -c 'import sqlite3; sqlite3.connect("shop.db").executescript("create table orders (id, item); insert into orders values (\"o-81\", \"tea\")")'`,
		calls:   []string{`list_orders {}`, `add_order {"id": "o-82", "item": "cup"}`, `get_order {"order_id": "o-82"}`, `list_orders {}`},
	}.run(t)
}
