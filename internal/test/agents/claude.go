package agents

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Claude runs Claude Code in a permission mode.
func Claude(t testing.TB, mode string, s Session) Run {
	t.Helper()
	m := ClaudeModel(t, s.Steps)
	args := append([]string{"-p", "go", "--permission-mode", mode, "--output-format", "json"}, s.Flags...)
	var out struct {
		Denials []struct {
			ID string `json:"tool_use_id"`
		} `json:"permission_denials"`
	}
	testenv.OK(t, json.Unmarshal(s.output(t, "claude", args, ClaudeEnv(m)), &out))
	r := Run{Prompted: make([]bool, len(s.Steps)), Request: m.LastRequest()}
	r.Results, _ = ClaudeResults(r.Request)
	if len(r.Results) != len(s.Steps) {
		t.Fatalf("%d steps gave the results %q", len(s.Steps), r.Results)
	}
	for _, denial := range out.Denials {
		var n int
		_, err := fmt.Sscanf(denial.ID, "toolu_%d", &n)
		testenv.OK(t, err)
		r.Prompted[n] = true
	}
	return r
}

// ClaudeEnv leads Claude Code to a model, and has it wait for its servers.
func ClaudeEnv(m *Model) []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + m.URL, "ANTHROPIC_API_KEY=made-up",
		"ENABLE_TOOL_SEARCH=false", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"NODE_EXTRA_CA_CERTS=" + os.Getenv("SSL_CERT_FILE"),
		"MCP_CONNECTION_NONBLOCKING=false", "MCP_CONNECT_TIMEOUT_MS=120000", "MCP_TIMEOUT=120000",
		"IS_SANDBOX=1", // on an island the user is root, who otherwise may not bypass permissions
	}
}

// ClaudeModel is a Messages API that makes the steps in turn.
func ClaudeModel(t testing.TB, steps []Step) *Model {
	return NewModel(t, func(request []byte) []string {
		results, hasTools := ClaudeResults(request)
		n := len(results)
		block := `{"type":"text","text":""}`
		delta := `{"type":"text_delta","text":"done"}`
		stop := "end_turn"
		if hasTools && n < len(steps) {
			steps[n].prepare()
			block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, steps[n].Tool)
			delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, steps[n].Args)
			stop = "tool_use"
		}
		return []string{
			fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message","role":"assistant",`+
				`"model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`, n),
			`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
			`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
			`{"type":"message_stop"}`,
		}
	})
}

// ClaudeResults returns the tool results in a request to the Messages API.
func ClaudeResults(request []byte) (results []string, hasTools bool) {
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
