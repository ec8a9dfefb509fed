package e2e_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const (
	older  = "2025-11-25"
	modern = "2026-07-28"
)

// A wire is a client that writes its own bytes to a stdio server.
type wire struct {
	t        *testing.T
	cmd      *exec.Cmd
	revision string
	in       io.WriteCloser
	lines    chan string
	skipped  []string
	lastID   int
}

const capabilities = `{"elicitation":{"form":{}},"sampling":{},"roots":{}}`

func dial(t *testing.T, cmd *exec.Cmd, revision string) *wire {
	w := &wire{t: t, cmd: cmd, revision: revision, lines: make(chan string, 1000), lastID: 100}
	out, child, err := os.Pipe()
	OK(t, err)
	defer child.Close()
	cmd.Stdout = child
	w.in, err = cmd.StdinPipe()
	OK(t, err)
	start(t, cmd)
	go func() {
		defer out.Close()
		defer close(w.lines)
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			w.lines <- line
		}
	}()
	if revision == older {
		w.request("initialize", `"protocolVersion":"`+older+`","capabilities":`+capabilities+`,"clientInfo":{"name":"wire","version":"1"}`)
		w.send(`"method":"notifications/initialized"`)
	}
	return w
}

func (w *wire) send(members string) { fmt.Fprintf(w.in, `{"jsonrpc":"2.0",%s}`+"\n", members) }

// await returns the first line that has a text, among those not yet taken.
func (w *wire) await(text string) string {
	w.t.Helper()
	for i, line := range w.skipped {
		if strings.Contains(line, text) {
			w.skipped = append(w.skipped[:i], w.skipped[i+1:]...)
			return line
		}
	}
	for timeout := time.After(Patience); ; {
		select {
		case line, open := <-w.lines:
			if !open || !json.Valid([]byte(line)) {
				w.t.Fatalf("waiting for %s, stdout had %q", text, line)
			} else if strings.Contains(line, text) {
				return line
			}
			w.skipped = append(w.skipped, line)
		case <-timeout:
			w.t.Fatalf("no %s among %q", text, w.skipped)
		}
	}
}

// begin sends a request, and returns the text that marks its response.
func (w *wire) begin(method, params string) string {
	if w.revision == modern {
		params = strings.TrimPrefix(params+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"`+modern+`","io.modelcontextprotocol/clientCapabilities":`+capabilities+`}`, ",")
	}
	w.lastID++
	id := fmt.Sprintf(`"id":"wire%d"`, w.lastID)
	w.send(fmt.Sprintf(`%s,"method":%q,"params":{%s}`, id, method, params))
	return id
}

func (w *wire) request(method, params string) string {
	w.t.Helper()
	return w.await(w.begin(method, params))
}

func (w *wire) call(name, args string) string {
	w.t.Helper()
	return w.request("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, name, args))
}

// member returns what lies at a path of keys in a JSON object.
func member(data string, path ...string) string {
	for _, key := range path {
		var o map[string]json.RawMessage
		_ = json.Unmarshal([]byte(data), &o) // what is no object has no member
		data = string(o[key])
	}
	return data
}

// tools returns the advertised definitions by name.
func (w *wire) tools() map[string]string {
	w.t.Helper()
	var list []json.RawMessage
	OK(w.t, json.Unmarshal([]byte(member(w.request("tools/list", ""), "result", "tools")), &list))
	byName := map[string]string{}
	for _, tool := range list {
		byName[strings.Trim(member(string(tool), "name"), `"`)] = string(tool)
	}
	return byName
}

func has(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("no %s in %.3000s", word, text)
		}
	}
}

// listen starts a server that prints its URL on stderr, and returns that URL.
func listen(t *testing.T, cmd *exec.Cmd) (url string) {
	log, err := os.Create(t.TempDir() + "/stderr")
	OK(t, err)
	defer log.Close()
	cmd.Stderr = log
	start(t, cmd)
	Eventually(t, "the server listens", func() bool {
		text, _ := os.ReadFile(log.Name())
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(string(text))
		return url != ""
	})
	return url
}

func serveHTTP(t *testing.T, s *testspace.Space, flags ...string) string {
	return listen(t, command(s, append([]string{"serve", "--http", "127.0.0.1:0"}, flags...)...))
}
