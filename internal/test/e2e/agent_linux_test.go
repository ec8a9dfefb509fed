package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A user has a home folder with nothing in it, and a project. Their environment is made from nothing.
type user struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newUser(t *testing.T, files map[string]string) *user {
	tmp, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	u := &user{t: t, home: filepath.Join(tmp, "home"), dir: filepath.Join(tmp, "project")}
	u.env = []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "SSL_CERT_FILE=" + os.Getenv("SSL_CERT_FILE")}
	u.write("../home/.profile", "")
	u.write("README.md", "hello")
	for name, text := range files {
		u.write(name, text)
	}
	return u
}

func (u *user) write(name, text string) {
	path, mode := filepath.Join(u.dir, name), os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	OK(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	OK(u.t, os.WriteFile(path, []byte(text), mode))
}

func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(data)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.dir, slices.Clone(u.env)
	return cmd
}

func (u *user) toolgrade(args ...string) string {
	u.t.Helper()
	return output(u.t, u.command("toolgrade", args...))
}

// key returns the file of the key that init or setup has made.
func (u *user) key() string { return filepath.Join(u.home, ".local/state/toolgrade/approver_key") }

// setup runs it as a script would: once for the plan, and once with the plan's digest.
func (u *user) setup(flags ...string) (summary string) {
	u.t.Helper()
	return u.toolgrade(append([]string{"setup", "--digest", u.plan(flags...)}, flags...)...)
}

func (u *user) plan(flags ...string) (digest string) {
	u.t.Helper()
	var plan struct{ Digest string }
	OK(u.t, json.Unmarshal([]byte(u.toolgrade(append([]string{"setup", "--json"}, flags...)...)), &plan))
	return plan.Digest
}

// A step is one call that a scripted model makes.
type step struct{ tool, args string }

// A run is what came of each step.
type run struct {
	results  []string
	prompted []bool
}

// A model is an API on loopback that makes the steps in turn, and keeps the last request.
type model struct {
	url  string
	mu   sync.Mutex
	last []byte
}

// newModel serves a stream of events. turn is given a request, and returns their JSON.
func newModel(t *testing.T, turn func(request []byte) []string) *model {
	m := &model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if !strings.HasSuffix(r.URL.Path, "/messages") && !strings.HasSuffix(r.URL.Path, "/responses") {
			http.NotFound(w, r)
			return
		}
		m.mu.Lock()
		if len(request) > len(m.last) { // the conversation, and not a request for its title
			m.last = request
		}
		m.mu.Unlock()
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range turn(request) {
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", strings.Trim(member(event, "type"), `"`), event)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) lastRequest() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// claudeResults returns the tool results in a request to the Messages API.
func claudeResults(request []byte) (results []string, hasTools bool) {
	var r struct {
		Tools    []json.RawMessage
		Messages []struct{ Content json.RawMessage }
	}
	_ = json.Unmarshal(request, &r)
	for _, message := range r.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // or it is plain text
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, string(block.Content))
			}
		}
	}
	return results, len(r.Tools) > 0
}

// claude runs the real Claude Code. Call it on an island. A step that would have prompted is not run.
func (u *user) claude(mode string, steps ...step) run {
	u.t.Helper()
	m := newModel(u.t, func(request []byte) []string {
		results, hasTools := claudeResults(request)
		n := len(results)
		block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
		if hasTools && n < len(steps) {
			block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, steps[n].tool)
			delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, steps[n].args), "tool_use"
		}
		return []string{
			fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`, n),
			`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
			`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
			`{"type":"message_stop"}`,
		}
	})
	cmd := u.command(agentProgram(u.t, "claude"), "-p", "go", "--permission-mode", mode, "--output-format", "json")
	cmd.Env = append(cmd.Env, "ANTHROPIC_BASE_URL="+m.url, "ANTHROPIC_API_KEY=made-up", "ENABLE_TOOL_SEARCH=false", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"NODE_EXTRA_CA_CERTS="+os.Getenv("SSL_CERT_FILE"), "MCP_CONNECTION_NONBLOCKING=false", "MCP_CONNECT_TIMEOUT_MS=120000", "MCP_TIMEOUT=120000")
	var out struct {
		Denials []struct {
			ID string `json:"tool_use_id"`
		} `json:"permission_denials"`
	}
	OK(u.t, json.Unmarshal([]byte(output(u.t, cmd)), &out))
	r := run{prompted: make([]bool, len(steps))}
	r.results, _ = claudeResults(m.lastRequest())
	if len(r.results) != len(steps) {
		u.t.Fatalf("%d steps gave the results %q", len(steps), r.results)
	}
	for _, denial := range out.Denials {
		var n int
		_, err := fmt.Sscanf(denial.ID, "toolu_%d", &n)
		OK(u.t, err)
		r.prompted[n] = true
	}
	return r
}

// agentProgram returns a client that .ci/clients has installed.
func agentProgram(t *testing.T, name string) string {
	return filepath.Join(Var(t, "TOOLGRADE_TEST_CLIENTS"), "node_modules", ".bin", name)
}
