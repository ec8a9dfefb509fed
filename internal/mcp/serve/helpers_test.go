package serve_test

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/serve"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A proxy is a server in front of a real workspace, with one client that writes its own lines.
type proxy struct {
	*serve.Server
	testspace.Host
	t            *testing.T
	revision     string
	capabilities string
	in           io.WriteCloser
	out, stderr  transcript
	lastID       int
}

// A transcript keeps the lines that are written to it, until they are taken.
type transcript struct {
	mu   sync.Mutex
	text string
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.text += string(p)
	return len(p), nil
}

// take removes and returns the first line that has a text, or "".
func (tr *transcript) take(text string) string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for line := range strings.Lines(tr.text) {
		if strings.Contains(line, text) && strings.HasSuffix(line, "\n") {
			tr.text = strings.Replace(tr.text, line, "", 1)
			return line
		}
	}
	return ""
}

func (tr *transcript) await(t *testing.T, text string) (line string) {
	t.Helper()
	Eventually(t, "a line has "+text, func() bool {
		line = tr.take(text)
		return line != ""
	})
	return line
}

func entry(t *testing.T, name string, server *mcptest.Scripted) string {
	return fmt.Sprintf("[servers.%s]\nurl = %q\n", name, server.Start(t))
}

func front(t *testing.T, config string) *proxy {
	return proxyOf(t, testspace.New(t, testspace.Files{testspace.Config: config}), "")
}

// proxyOf opens a workspace behind a proxy, of all its servers or only of one.
func proxyOf(t *testing.T, s *testspace.Space, only string) *proxy {
	p := &proxy{t: t}
	p.Server = serve.New(only, slog.New(slog.NewTextHandler(&p.stderr, nil)))
	p.Host = s.Open(func(c *engine.Config) { c.Relay, c.Only.Server = p.Server, only })
	p.Dispatcher, p.Upstreams = p.Host.Dispatcher, p.Engine()
	return p
}

// connect serves stdio, and returns the result of initialize or server/discover.
func (p *proxy) connect(revision, capabilities string) string {
	requests, in := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { _ = p.ServeStdio(p.t.Context(), requests, &p.out) })
	p.t.Cleanup(func() {
		in.Close()
		serving.Wait()
	})
	p.in, p.revision, p.capabilities = in, revision, capabilities
	if revision == wire.Modern {
		return p.request("server/discover", "")
	}
	defer p.send(`"method":"notifications/initialized"`)
	return p.request("initialize", `"protocolVersion":"`+revision+`","capabilities":`+capabilities)
}

func (p *proxy) send(members string) { fmt.Fprintf(p.in, `{"jsonrpc":"2.0",%s}`+"\n", members) }

func meta(capabilities string) string {
	return fmt.Sprintf(`"_meta":{%q:%q,%q:%s,%q:"info"}`, wire.MetaVersion, wire.Modern, wire.MetaCapabilities, capabilities, wire.MetaLogLevel)
}

// begin sends a request, and returns the text that marks its response.
func (p *proxy) begin(method, params string) string {
	if p.revision == wire.Modern {
		params = strings.TrimPrefix(params+","+meta(p.capabilities), ",")
	}
	p.lastID++
	id := fmt.Sprintf(`"id":"own%d"`, p.lastID)
	p.send(fmt.Sprintf(`%s,"method":%q,"params":{%s}`, id, method, params))
	return id
}

func (p *proxy) request(method, params string) string {
	p.t.Helper()
	return p.out.await(p.t, p.begin(method, params))
}

func (p *proxy) call(name string) string {
	p.t.Helper()
	return p.request("tools/call", fmt.Sprintf(`"name":%q`, name))
}

// converse calls a tool that asks one question, and answers it in the way of the client's revision.
func (p *proxy) converse(name string, answer func() string) (question, response string) {
	p.t.Helper()
	params := fmt.Sprintf(`"name":%q`, name)
	if p.revision == wire.Modern {
		question = p.request("tools/call", params)
		has(p.t, question, "input_required")
		params += fmt.Sprintf(`,"requestState":%s,"inputResponses":{"question":%s}`, rawjson.Field([]byte(question), "result", "requestState"), answer())
		return question, p.request("tools/call", params)
	}
	id := p.begin("tools/call", params)
	question = p.out.await(p.t, `/create"`)
	p.send(fmt.Sprintf(`"id":%s,"result":%s`, rawjson.Field([]byte(question), "id"), answer()))
	return question, p.out.await(p.t, id)
}

func accept() string { return `{"action":"accept"}` }

func has(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("no %s in %s", word, text)
		}
	}
}

func lacks(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Fatalf("%s is in %s", word, text)
		}
	}
}

// on returns a server with a script for one method.
func on(method string, script func(*mcptest.Request)) *mcptest.Scripted {
	return &mcptest.Scripted{Script: func(r *mcptest.Request) {
		if r.Method == method {
			script(r)
		}
	}}
}

func eachRevision(t *testing.T, test func(t *testing.T, revision string)) {
	t.Parallel()
	for _, revision := range []string{wire.Legacy, wire.Modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			test(t, revision)
		})
	}
}
