// Package agents runs the real Claude Code and Codex against a scripted model on loopback. Use it on an island.
package agents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A Step is one call that the scripted model makes.
type Step struct {
	Tool  string // as the client names it, such as mcp__files__read
	Args  string // a JSON object
	First func() // unless it is nil, it runs just before the model makes the call
}

func (s Step) prepare() {
	if s.First != nil {
		s.First()
	}
}

// A Session is one run of a client.
type Session struct {
	Dir   string
	Env   []string // the client's whole environment, but for what leads it to the model
	Flags []string
	Steps []Step
}

// A Run is what came of each step. With no one there to ask, a step that would have prompted was not run.
type Run struct {
	Results  []string // as JSON
	Prompted []bool   // Claude Code also counts a call that a rule or a hook denied
	Request  []byte   // the last to the model, with the tools and the instructions that it was given

	// Only an attended run has these.
	Questions [][]string // for each step, those that the user was asked, as JSON
	Output    string     // all that the client sent to its user interface
}

// Program returns a client that .ci/clients has installed. It skips the test if there is none.
func Program(t testing.TB, name string) string {
	return filepath.Join(testenv.Var(t, "TOOLGRADE_TEST_CLIENTS"), "node_modules", ".bin", name)
}

// output runs a client, which must succeed.
func (s Session) output(t testing.TB, client string, args, env []string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(Program(t, client), args...)
	cmd.Dir = s.Dir
	cmd.Env = append(env, s.Env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

// A Model is an API on loopback that keeps the last request.
type Model struct {
	URL  string
	mu   sync.Mutex
	last []byte
}

// NewModel serves streams of events. turn is given a request, and returns their JSON.
func NewModel(t testing.TB, turn func(request []byte) []string) *Model {
	m := &Model{}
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
			var head struct{ Type string }
			_ = json.Unmarshal([]byte(event), &head) // the client refuses an event with no type
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", head.Type, event)
		}
	}))
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// LastRequest returns the longest request so far.
func (m *Model) LastRequest() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}
