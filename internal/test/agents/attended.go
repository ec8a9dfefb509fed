package agents

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// An Answer is what the user says to every question of an attended run.
type Answer bool

// The answers.
const (
	Yes Answer = true
	No  Answer = false
)

// AttendClaude runs Claude Code with a permission tool, which stands for a user who answers. Prompted is then true
// only for a step that they were asked about.
//
// It does not drive the client as the SDK does, since toolgrade then can't tell the rules, and removes no prompt.
func AttendClaude(t testing.TB, mode string, answer Answer, s Session) Run {
	t.Helper()
	m := ClaudeModel(t, s.Steps)
	var mu sync.Mutex
	questions := make([][]string, len(s.Steps))
	user := mcp.NewServer(&mcp.Implementation{Name: "user", Version: "1"}, nil)
	tool := &mcp.Tool{Name: "answer", InputSchema: json.RawMessage(`{"type":"object"}`)}
	user.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var question struct{ Input json.RawMessage }
		err := json.Unmarshal(r.Params.Arguments, &question)
		results, _ := ClaudeResults(m.LastRequest())
		mu.Lock()
		defer mu.Unlock()
		questions[len(results)] = append(questions[len(results)], string(r.Params.Arguments))
		text := `{"behavior":"deny","message":"the user said no"}`
		if answer == Yes {
			text = fmt.Sprintf(`{"behavior":"allow","updatedInput":%s}`, question.Input)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, err
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return user }, nil))
	defer server.Close()
	defer server.CloseClientConnections()

	args := []string{
		"-p", "go", "--mcp-config", fmt.Sprintf(`{"mcpServers":{"user":{"type":"http","url":%q}}}`, server.URL),
		"--permission-prompt-tool", "mcp__user__answer", "--permission-mode", mode,
		"--verbose", "--output-format", "stream-json", "--include-hook-events",
	}
	r := Run{Output: string(s.output(t, "claude", append(args, s.Flags...), ClaudeEnv(m))), Request: m.LastRequest()}
	r.Results, _ = ClaudeResults(r.Request)
	if len(r.Results) != len(s.Steps) {
		t.Fatalf("%d steps gave the results %q", len(s.Steps), r.Results)
	}
	mu.Lock()
	defer mu.Unlock()
	r.Questions = questions
	// The client shows a hook's reason in its prompt, but does not give it to a permission tool.
	step := 0
	for line := range strings.Lines(r.Output) {
		var event struct {
			Type, Stdout string
			Hook         string `json:"hook_event"`
		}
		_ = json.Unmarshal([]byte(line), &event) // what does not fit is neither
		switch {
		case event.Type == "user" && strings.Contains(line, `"tool_result"`):
			step++
		case event.Hook == "PreToolUse" && step < len(questions) && questions[step] != nil:
			questions[step][0] += event.Stdout
		}
	}
	for _, asked := range questions {
		r.Prompted = append(r.Prompted, asked != nil)
	}
	return r
}

// AttendCodex runs Codex as its editor extension does, with a user who answers.
func AttendCodex(t testing.TB, answer Answer, s Session) Run {
	t.Helper()
	m := CodexModel(t, s.Steps)
	var stderr bytes.Buffer
	cmd := exec.Command(Program(t, "codex"), slices.Concat([]string{"app-server"}, CodexFlags(m), s.Flags)...)
	cmd.Dir = s.Dir
	cmd.Env = s.Env
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	testenv.OK(t, err)
	out, err := cmd.StdoutPipe()
	testenv.OK(t, err)
	testenv.OK(t, cmd.Start())

	reply := `{"action":"decline"}`
	if answer == Yes {
		reply = `{"action":"accept","content":{}}`
	}
	r := Run{Prompted: make([]bool, len(s.Steps)), Questions: make([][]string, len(s.Steps))}
	fmt.Fprintln(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`)
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		r.Output += lines.Text() + "\n"
		var message struct {
			ID, Error json.RawMessage
			Method    string
			Result    struct{ Thread struct{ ID string } }
		}
		_ = json.Unmarshal(lines.Bytes(), &message) // what does not fit needs no reply
		switch {
		case message.Method != "" && message.ID != nil:
			n := len(CodexResults(m.LastRequest()))
			r.Prompted[n] = true
			r.Questions[n] = append(r.Questions[n], lines.Text())
			fmt.Fprintf(in, `{"id":%s,"result":%s}`+"\n", message.ID, reply)
		case message.Error != nil || message.Method == "turn/completed":
			in.Close()
		case string(message.ID) == "1":
			fmt.Fprintln(in, `{"method":"initialized"}`)
			fmt.Fprintln(in, `{"id":2,"method":"thread/start","params":{}}`)
		case string(message.ID) == "2":
			const turn = `{"id":3,"method":"turn/start","params":{"threadId":%q,"input":[{"type":"text","text":"go"}]}}`
			fmt.Fprintf(in, turn+"\n", message.Result.Thread.ID)
		}
	}
	err = cmd.Wait()
	r.Request = m.LastRequest()
	r.Results = CodexResults(r.Request)
	if err != nil || len(r.Results) != len(s.Steps) {
		t.Fatalf("%s: %v; %d steps gave the results %q\n%.4000s%s", cmd, err, len(s.Steps), r.Results, r.Output, &stderr)
	}
	return r
}
