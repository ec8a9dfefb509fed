package mcptest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A Scripted is a remote server whose every answer a test may write itself. Left alone, it
// has one tool, "work", which answers "done".
type Scripted struct {
	Modern       bool
	Capabilities string // by default only tools
	Instructions string
	// Script sees each request first. One for which it writes nothing gets the usual answer.
	Script func(*Request)

	mu      sync.Mutex
	seen    []string
	answers chan string
}

// A Request is one HTTP request to a [Scripted].
type Request struct {
	Method string // of JSON-RPC, or else GET or DELETE
	Count  int    // of the requests with that method, this one included
	ID     string
	Params []byte
	HTTP   *http.Request
	Header http.Header // of the response

	server  *Scripted
	w       http.ResponseWriter
	written bool
}

// Start serves on loopback until the test ends, and returns the URL.
func (s *Scripted) Start(t testing.TB) string {
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/mcp"
}

// Count returns how many requests have had a method.
func (s *Scripted) Count(method string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seen := range s.seen {
		if seen == method {
			n++
		}
	}
	return n
}

func (s *Scripted) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	m, _ := rawjson.Split(body)
	r := &Request{
		Method: m.TextOf("method"),
		ID:     string(m.Get("id")),
		Params: m.Get("params"),
		HTTP:   req,
		Header: w.Header(),
		server: s,
		w:      w,
	}
	if req.Method != http.MethodPost {
		r.Method = req.Method
	}
	s.mu.Lock()
	s.seen = append(s.seen, r.Method)
	if s.answers == nil {
		s.answers = make(chan string, 16)
	}
	s.mu.Unlock()
	r.Count = s.Count(r.Method)
	if r.Method == "" {
		s.answers <- string(body)
	} else if s.Script != nil {
		s.Script(r)
	}
	if !r.written {
		s.answerAsUsual(r)
	}
}

// Work is the definition of the usual tool.
const Work = `{"name":"work","inputSchema":{"type":"object"}}`

func (s *Scripted) answerAsUsual(r *Request) {
	about := fmt.Sprintf(`"capabilities":%s,"instructions":%q`, cmp.Or(s.Capabilities, `{"tools":{}}`), s.Instructions)
	switch {
	case r.Method == http.MethodGet:
		r.Reply(http.StatusMethodNotAllowed, "")
	case r.ID == "" || r.Method == "":
		r.Reply(http.StatusAccepted, "")
	case r.Method == "server/discover" && s.Modern:
		r.Result(`{"supportedVersions":["2026-07-28"],` + about + `}`)
	case r.Method == "initialize" && !s.Modern:
		r.Header.Set("Mcp-Session-Id", strconv.Itoa(r.Count))
		r.Result(`{"protocolVersion":"2025-11-25",` + about + `}`)
	case r.Method == "tools/list":
		r.Result(`{"tools":[` + Work + `]}`)
	case r.Method == "tools/call":
		r.Say("done")
	default:
		r.Fail(http.StatusOK, `{"code":-32601,"message":"no such method"}`)
	}
}

// Param returns the JSON at a path in the params.
func (r *Request) Param(path ...string) string { return string(rawjson.Field(r.Params, path...)) }

// Reply writes a whole response.
func (r *Request) Reply(status int, body string) {
	r.written = true
	r.Header.Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	fmt.Fprint(r.w, body)
}

// Fail answers with a JSON-RPC error.
func (r *Request) Fail(status int, e string) {
	r.Reply(status, `{"jsonrpc":"2.0","id":`+cmp.Or(r.ID, "null")+`,"error":`+e+`}`)
}

// Result answers, on the stream if one has begun.
func (r *Request) Result(result string) {
	if r.written {
		r.Send(`"id":` + r.ID + `,"result":` + result)
	} else {
		r.Reply(http.StatusOK, `{"jsonrpc":"2.0","id":`+r.ID+`,"result":`+result+`}`)
	}
}

// Say answers a tool's call with a text.
func (r *Request) Say(text string) {
	r.Result(fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, rawjson.Quote(text)))
}

// Stream writes to an event stream, which it begins if need be.
func (r *Request) Stream(text string) {
	r.written = true
	r.Header.Set("Content-Type", "text/event-stream")
	fmt.Fprint(r.w, text)
	r.w.(http.Flusher).Flush()
}

// Send writes a message, given by its members, to the stream.
func (r *Request) Send(members string) { r.Stream(`data: {"jsonrpc":"2.0",` + members + "}\n\n") }

// Ask sends a request on the stream, and returns the client's whole response.
func (r *Request) Ask(method, params string) string {
	r.Send(fmt.Sprintf(`"id":"asked","method":%q,"params":%s`, method, params))
	select {
	case answer := <-r.server.answers:
		return answer
	case <-r.HTTP.Context().Done():
		return ""
	}
}

// Hold keeps the response open for as long as the client does.
func (r *Request) Hold() {
	r.written = true
	<-r.HTTP.Context().Done()
}
