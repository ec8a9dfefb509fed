package differential_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A sequence is a server as its README has it, with the calls that are dealt to it.
type sequence struct {
	command []string
	env     []string
	allowed toolgrade.AdoptOptions // the answers to its questions
	policy  string
	prepare string // a shell command, which makes the world as it is at first
	// Each call is a tool's name, a space and its arguments. ROOT is the workspace, and # is a small number.
	reads, writes []string
	// suspender is a write that the server keeps in memory, or "". It comes halfway, and ends the reads' hints.
	suspender string
}

// deal returns each call twice, in an order that the seed gives, and then each read.
func (q sequence) deal(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	var calls []string
	for half := range 2 {
		if half == 1 && q.suspender != "" {
			calls = append(calls, q.suspender)
		}
		hand := slices.Concat(q.reads, q.writes)
		random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
		calls = append(calls, hand...)
	}
	calls = append(calls, q.reads...)
	for i := range calls {
		calls[i] = strings.ReplaceAll(calls[i], "#", strconv.Itoa(random.IntN(2)))
	}
	return calls
}

// play makes the calls, and after each reads every resource that any has linked to. hinted says
// for each call whether the first of the reads was then listed as read-only.
func (q sequence) play(t *testing.T, dir string, cmd *exec.Cmd, calls []string) (results []string, hinted []bool) {
	prepare := exec.Command("sh", "-ec", q.prepare)
	prepare.Dir = dir
	OK(t, prepare.Run())
	cmd.Dir = dir
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	OK(t, err)
	defer session.Close()
	var links []string
	for _, call := range calls {
		name, args, _ := strings.Cut(strings.ReplaceAll(call, "ROOT", dir), " ")
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
		OK(t, err)
		results = append(results, call+" gave "+encode([]any{result.Content, result.StructuredContent, result.IsError}))
		for _, block := range result.Content {
			if link, ok := block.(*mcp.ResourceLink); ok && !slices.Contains(links, link.URI) {
				links = append(links, link.URI)
			}
		}
		for _, uri := range links {
			resource, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
			OK(t, err)
			results = append(results, encode(resource.Contents))
		}
		list, err := session.ListTools(t.Context(), nil)
		OK(t, err)
		hinted = append(hinted, slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool {
			return strings.HasPrefix(q.reads[0], tool.Name+" ") && tool.Annotations != nil && tool.Annotations.ReadOnlyHint
		}))
	}
	return results, hinted
}

// compare adopts the server with no edit and no case, and plays one sequence directly and through serve.
func (q sequence) compare(t *testing.T, reset func()) {
	entry := "[servers.s]\ntimeout_ms = 120000\ncommand = " + encode(q.command) + "\n"
	for _, variable := range q.env {
		name, value, _ := strings.Cut(variable, "=")
		entry += fmt.Sprintf("env.%s = %q\n", name, value)
	}
	s := testspace.New(t, testspace.Files{
		testspace.Config: entry, testspace.Policy: "default = 'allow'\n" + q.policy, "README.md": "hello\n",
	})
	prepare := exec.Command("sh", "-ec", q.prepare)
	prepare.Dir = s.Dir
	OK(t, prepare.Run())
	h := s.Open()
	adoptions, err := h.Workspace.Adopt(t.Context(), []string{"s"}, q.allowed)
	OK(t, err)
	OK(t, adoptions[0].Err)
	OK(t, h.Foundry().Enable(t.Context(), "s", h.Key, foundry.Terms{Digest: adoptions[0].Digest}))
	h.Close()
	t.Logf("the review notes %q", adoptions[0].Notes)

	seed, _ := strconv.ParseUint(os.Getenv("TOOLGRADE_TEST_SEED"), 10, 64) // 0 if it is not set
	calls := q.deal(seed)
	serve := exec.Command(Program(t, "toolgrade"), "serve", "--server", "s")
	serve.Env = append(os.Environ(), "TOOLGRADE_HOME="+s.Home)
	governed, hinted := q.play(t, s.Dir, serve, calls)
	reset()
	itself := exec.Command(q.command[0], q.command[1:]...)
	itself.Env = append(os.Environ(), q.env...)
	direct, _ := q.play(t, s.Dir, itself, calls)
	if diff := cmp.Diff(direct, governed); diff != "" {
		t.Errorf("with the seed %d, run directly (-), and through serve (+):\n%s", seed, diff)
	}
	for i, call := range calls {
		if want := !slices.Contains(calls[:i+1], q.suspender); hinted[i] != want {
			t.Fatalf("with the seed %d, after call %d, %s, the reads are facts: %t", seed, i, call, hinted[i])
		}
	}
}

// withPackages runs body with only loopback, a fresh home, and the packages that .ci/launchers has fetched.
func withPackages(t *testing.T, body func(home string)) {
	testspace.Sandbox(t)
	Program(t, "npx")
	island.RunReal(t, func() {
		island.CachePackages(t)
		body(os.Getenv("HOME"))
	})
}

func TestServeAnswersAsAServerWithStateInMemoryDoes(t *testing.T) {
	withPackages(t, func(home string) {
		sequence{
			command: []string{"npx", "@cyanheads/git-mcp-server@2.15.3"},
			env:     []string{"MCP_TRANSPORT_TYPE=stdio", "MCP_LOG_LEVEL=info", "LOGS_DIR=" + home + "/logs"},
			prepare: `export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z
				rm -rf .git; echo .toolgrade >.gitignore; git init -qb main; git add .
				git -c user.name=a -c user.email=a@b.test commit -qm one`,
			reads:     []string{`git_status {}`, `git_log {"path": "ROOT"}`, `git_diff {}`},
			suspender: `git_set_working_dir {"path": "ROOT"}`,
		}.compare(t, func() {})
	})
}

func TestServeAnswersAsAServerOfFilesDoes(t *testing.T) {
	withPackages(t, func(string) {
		sequence{
			command: []string{"npx", "-y", filesystem, "."},
			prepare: "rm -rf d; mkdir d",
			reads:   []string{`list_directory {"path": "d"}`, `read_text_file {"path": "d/#.txt"}`, `directory_tree {"path": "d"}`},
			writes: []string{
				`write_file {"path": "d/0.txt", "content": "text #"}`, `create_directory {"path": "d/sub#"}`,
				`move_file {"source": "d/0.txt", "destination": "d/1.txt"}`,
			},
		}.compare(t, func() {})
	})
}

func TestServeAnswersAsAServerWithDataAtHomeDoes(t *testing.T) {
	withPackages(t, func(home string) {
		sequence{
			command: []string{"npx", "-y", "@modelcontextprotocol/server-memory@2026.8.31"},
			env:     []string{"MEMORY_FILE_PATH=" + home + "/.graph.jsonl"},
			prepare: "rm -f ~/.graph.jsonl",
			reads:   []string{`read_graph {}`, `search_nodes {"query": "tea"}`, `open_nodes {"names": ["tea#"]}`},
			writes: []string{
				`create_entities {"entities": [{"name": "tea#", "entityType": "drink", "observations": []}]}`,
				`add_observations {"observations": [{"entityName": "tea#", "contents": ["hot"]}]}`,
				`delete_entities {"entityNames": ["tea#"]}`,
			},
		}.compare(t, func() {})
	})
}

func TestServeAnswersAsAServerBehindAnAPIDoes(t *testing.T) {
	testspace.Sandbox(t)
	program := NodeModules(t, "../../reach/node_modules/@notionhq/notion-mcp-server/bin/cli.mjs") // from .ci/reach
	island.Run(t, func(i *island.Island) {
		t.Setenv("HOME", t.TempDir())
		var changes sync.Map
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				body, _ := io.ReadAll(r.Body)
				changes.Store(path.Base(r.URL.Path), r.Method+string(body))
			}
			last, _ := changes.Load(path.Base(r.URL.Path))
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, encode(object{"object": "page", "last_change": last}))
		})
		sequence{
			command: []string{"node", program},
			env:     []string{"NOTION_TOKEN=ntn_madeup0123456789abcdefghijklmnopqrstuvwxyz", "BASE_URL=https://api.notion.test"},
			allowed: toolgrade.AdoptOptions{AllowHosts: []string{"api.notion.test"}},
			reads:   []string{`API-retrieve-a-block {"block_id": "b#"}`, `API-retrieve-a-page {"page_id": "p#"}`},
			writes:  []string{`API-delete-a-block {"block_id": "b#"}`, `API-patch-page {"page_id": "p#", "in_trash": true}`},
		}.compare(t, changes.Clear)
	})
}

func TestServeAnswersForTheLinksThatAReadGave(t *testing.T) {
	testspace.Sandbox(t)
	program, err := filepath.Abs("testdata/reports.py")
	OK(t, err)
	for _, policy := range []string{"", "[[rule]]\neffect = 'ask'\ntools = ['s__resources/read']\n"} {
		sequence{
			command: []string{python(t), program},
			policy:  policy,
			prepare: "echo first >draft.txt",
			reads:   []string{`report {"text": "tea#"}`, `draft {}`},
			writes:  []string{`put {"text": "one"}`, `put {"text": "two"}`},
		}.compare(t, func() {})
	}
}
