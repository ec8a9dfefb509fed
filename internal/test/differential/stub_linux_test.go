package differential_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/agents"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// connect starts an entry through the stub as the client does, for a peer with no hook and no way to ask.
func (w *world) connect(e entry) *mcp.ClientSession {
	w.T.Helper()
	cmd := exec.Command(w.Home+"/.local/share/toolgrade/stub", "'"+strings.Join(e.words, "' '")+"'")
	if w.client == codex {
		c, err := clients.Named(codex)
		OK(w.T, err)
		words := append(c.Front(clients.Fronting{}), e.words...)
		cmd = exec.Command(words[0], words[1:]...)
	}
	cmd.Dir = w.Cwd
	cmd.Env = append(w.Environ(), "CLAUDE_PROJECT_DIR="+w.Cwd)
	peer := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := peer.Connect(w.T.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	OK(w.T, err)
	return session
}

// unaskable returns an entry's tools and the outcome of a call with no arguments, where no question can be put.
func (w *world) unaskable(e entry, step agents.Step) (listing, outcome string) {
	session := w.connect(e)
	defer session.Close()
	tools, err := session.ListTools(w.T.Context(), nil)
	OK(w.T, err)
	result, err := session.CallTool(w.T.Context(), &mcp.CallToolParams{Name: strings.TrimPrefix(step.Tool, "mcp__"+e.name+"__")})
	if err != nil {
		return encode(tools), err.Error()
	}
	return encode(tools), encode(result)
}

func TestAServersPromptsPassThrough(t *testing.T) {
	inEach(t, func(w *world) {
		w.install("local", w.entry("rich"))
		w.take()
		session := w.connect(w.entry("rich"))
		defer session.Close()
		prompt, err := session.GetPrompt(w.T.Context(), &mcp.GetPromptParams{Name: "hello"})
		if err != nil || !strings.Contains(encode(prompt), "Say hello.") {
			w.T.Errorf("the prompt is %s, %v", encode(prompt), err)
		}
	})
}
