package mcptest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	reads      = `"annotations":{"readOnlyHint":true}`
	anyObject  = `"inputSchema":{"type":"object"}`
	pathSchema = `"inputSchema":{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`
)

// roughTools are followed by the lines of the file more.jsonl, which answer with their names.
var roughTools = []string{
	`{"name":"read",` + pathSchema + `,` + reads + `}`, // remembers what it has read
	`{"name":"peek","inputSchema":{"type":"object","properties":{"mode":{"enum":["look","fix"]}}},` + reads + `}`,
	`{"name":"pid",` + anyObject + `}`,
	`{"name":"put",` + pathSchema + `}`,
	`{"name":"crash",` + anyObject + `,"annotations":{"idempotentHint":true}}`, // appends to crash.txt, and exits
	`{"name":"big",` + anyObject + `}`,
	`{"name":"storm",` + anyObject + `}`,              // sends list_changed a hundred times
	`{"name":"wait",` + anyObject + `,` + reads + `}`, // for ms, with progress; it ignores a cancellation
}

type rough struct {
	quirks []string
	mu     sync.Mutex
	cache  sync.Map
}

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    struct {
			Path, Text, Mode string
			MS               int
		}
		Meta struct{ ProgressToken json.RawMessage } `json:"_meta"`
	}
}

func appendLine(path, line string) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		fmt.Fprintln(f, line)
		f.Close()
	}
}

func (s *rough) has(quirk string) bool { return slices.Contains(s.quirks, quirk) }

func (s *rough) send(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.has("banner") {
		fmt.Println("INFO about to answer {")
	}
	fmt.Printf(`{"jsonrpc":"2.0",`+format+"}\n", args...)
}

const listChanged = `"method":"notifications/tools/list_changed"`

func serveRough(quirks []string) {
	s := &rough{quirks: quirks}
	appendLine("server.log", "start "+strconv.Itoa(os.Getpid()))
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		var r request
		if json.Unmarshal(line, &r) == nil && !s.has("mute") {
			s.handle(r)
		}
	}
	if s.has("stubborn") {
		time.Sleep(time.Minute)
	}
}

func (s *rough) handle(r request) {
	switch {
	case r.Method == "server/discover" && s.has("exits"):
		os.Exit(1)
	case r.Method == "notifications/cancelled":
		appendLine("server.log", "cancelled")
	case r.ID == nil, r.Method == "server/discover" && s.has("ignores"):
	case r.Method == "initialize":
		s.send(`"id":%s,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},`+
			`"serverInfo":{"name":"rough","version":"1"}}`, r.ID)
	case r.Method == "tools/list":
		s.list(r)
	case r.Method == "tools/call":
		appendLine("server.log", "call "+r.Params.Name)
		go func() {
			text, err := s.call(r)
			if err != nil {
				text = err.Error()
			}
			quoted, _ := json.Marshal(text)
			s.send(`"id":%s,"result":{"content":[{"type":"text","text":%s}],"isError":%t}`, r.ID, quoted, err != nil)
		}()
	default:
		s.send(`"id":%s,"error":{"code":-32601,"message":"no such method"}`, r.ID)
	}
}

func (s *rough) list(r request) {
	appendLine("server.log", "list")
	more, _ := os.ReadFile("more.jsonl")
	tools, next := slices.Clone(roughTools), ""
	for line := range strings.Lines(string(more)) {
		tools = append(tools, strings.TrimSpace(line))
	}
	switch cursor := r.Params.Cursor; {
	case s.has("loops"):
		next = `,"nextCursor":"again"`
	case s.has("pages") && cursor == "":
		tools, next = tools[:3], `,"nextCursor":"empty"`
	case cursor == "empty":
		tools, next = nil, `,"nextCursor":"rest"`
	case cursor == "rest":
		tools = tools[3:]
	}
	s.send(`"id":%s,"result":{"tools":[%s]%s}`, r.ID, strings.Join(tools, ","), next)
	if s.has("nags") {
		s.send(listChanged)
	}
}

func (s *rough) call(r request) (string, error) {
	switch args := r.Params.Arguments; r.Params.Name {
	case "read":
		data, err := os.ReadFile(args.Path)
		if err != nil {
			return "", err
		}
		first, _ := s.cache.LoadOrStore(args.Path, string(data))
		return first.(string), nil
	case "peek":
		if args.Mode == "fix" {
			appendLine("notes.txt", "fixed")
		}
	case "pid":
		return strconv.Itoa(os.Getpid()), nil
	case "put":
		return "done", os.WriteFile(args.Path, []byte(args.Text), 0o644)
	case "crash":
		appendLine("crash.txt", "once")
		os.Exit(1)
	case "big":
		return strings.Repeat("x", 3<<20), nil
	case "storm":
		for range 100 {
			s.send(listChanged)
		}
	case "wait":
		if token := r.Params.Meta.ProgressToken; token != nil {
			message := ""
			if args.Text != "" {
				message = fmt.Sprintf(`,"message":%q`, os.ExpandEnv(args.Text))
			}
			s.send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1%s}`, token, message)
		}
		time.Sleep(time.Duration(args.MS) * time.Millisecond)
		if args.Path != "" {
			appendLine(args.Path, "late")
		}
	}
	return "this is " + r.Params.Name, nil
}
