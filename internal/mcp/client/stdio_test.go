package client_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/mcpingest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "parrot" {
		parrot(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

// parrot is a server that answers a call with the bytes of its argument "say", in which @ stands for the id.
// After "deaf" it stops reading, as beDeaf says. At the end of its input it does as its quirk says.
func parrot(quirk string) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		var r struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Arguments struct {
					Say  []byte
					Deaf bool
				}
			}
		}
		if json.Unmarshal(line, &r) != nil {
			os.Exit(3)
		}
		say := `{"jsonrpc":"2.0","id":@,"error":{"code":-32601,"message":"no"}}`
		switch {
		case r.ID == nil:
			continue
		case r.Method == "initialize":
			say = `{"jsonrpc":"2.0","id":@,"result":{"protocolVersion":"2025-11-25","capabilities":{}}}`
		case r.Method == "tools/call":
			say = string(r.Params.Arguments.Say)
		}
		fmt.Println(strings.ReplaceAll(say, "@", string(r.ID)))
		if r.Params.Arguments.Deaf {
			beDeaf(lines)
		}
	}
	switch quirk {
	case "flushes":
		os.Stdout.Close()
		time.Sleep(800 * time.Millisecond)
	case "needs SIGTERM":
		<-terminated
		time.Sleep(100 * time.Millisecond)
	case "stays":
		time.Sleep(time.Hour)
	}
	_ = os.WriteFile("saved", nil, 0o644)
}

// beDeaf makes the file "stuck" once the next line has begun, and reads no more until there is a file "hear".
func beDeaf(lines *bufio.Reader) {
	_, _ = lines.Peek(1)
	_ = os.WriteFile("stuck", nil, 0o644)
	for !disk.Exists("hear") {
		time.Sleep(5 * time.Millisecond)
	}
}

func newClient(t *testing.T, config client.Config) *client.Client {
	config.Name, config.Patience, config.Logger = "shop", 30*time.Second, slog.New(slog.DiscardHandler)
	config.Redact = func(s string) string { return strings.ReplaceAll(s, "sesame", "${KEY}") }
	c := client.New(config)
	t.Cleanup(c.Close)
	return c
}

func startParrot(t *testing.T, quirk string) (c *client.Client, s *client.Session, dir string) {
	self, err := os.Executable()
	OK(t, err)
	runner, dir := new(proc.Runner), t.TempDir()
	t.Cleanup(runner.Close)
	c = newClient(t, client.Config{})
	s, err = c.Session(t.Context(), func(context.Context) (*proc.Process, error) {
		return runner.Start(proc.Cmd{Path: self, Args: []string{self, "parrot", quirk}, Dir: dir, Env: []string{"GORACE=atexit_sleep_ms=0"}})
	})
	OK(t, err)
	return c, s, dir
}

var work, _ = mcpingest.DecodeTool("shop", []byte(mcptest.Work))

// say has the parrot answer with some bytes. A call that waited for its timeout fails the test.
func say(t *testing.T, s *client.Session, answer string) (contract.Result, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	args, _ := json.Marshal(map[string][]byte{"say": []byte(answer)})
	result, err := s.Call(ctx, work, args, false)
	if ctx.Err() != nil {
		t.Fatalf("it waited for the timeout after %q", answer)
	}
	return result, err
}

func answer(result string) string { return `{"jsonrpc":"2.0","id":@,"result":` + result + `}` }

const done = `{"content":[{"type":"text","text":"done"}]}`

func TestAMalformedAnswerEndsItsCallWithTheCause(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	_, s, _ := startParrot(t, "")
	for _, c := range []struct{ answer, cause string }{
		{answer(`{"content":[{"type":"text","text":"caf` + "\xe9" + `"}]}`), "not valid UTF-8"},
		{answer(`{"structuredContent":{"mean":NaN}}`), "not valid JSON"},
		{`{"result":{"mean":-Infinity},"jsonrpc":"2.0","id":@}`, "not valid JSON"},
		{answer(`{"content":[{"type":"text","text":"a` + "\t" + `b"}]}`), "not valid JSON"},
		{answer(`{"content":[{"type":"text","text":"say "hi" now"}]}`), "not valid JSON"},
		{`{"jsonrpc":"2.0","id":@,"result":{"content":[`, "ends too early"},
		{answer(done) + `{"more":1}`, "not valid JSON"},
		{answer(strings.Repeat("[", 20000) + strings.Repeat("]", 20000)), "depth"},
		{`{"id":@,"result":` + done + `}`, `"jsonrpc"`},
		{`{"jsonrpc":"1.0","id":@,"result":` + done + `}`, `"jsonrpc"`},
		{`{"jsonrpc":"2.0","id":@}`, "no method, result or error"},
		{`{"jsonrpc":"2.0","id":@,"result":{},"result":{}}`, "twice"},
		{answer(`{"isError":false,"isError":true}`), "twice"},
		{answer(`null`), "null"},
		{answer(`"done"`), "not an object"},
		{answer(`{"content":"done"}`), "not an array"},
		{answer(`{"content":["done"]}`), "block 1"},
		{answer(`{"content":[{"type":"text","text":{"a":1}}]}`), "block 1"},
		{answer(`{"content":[],"isError":"true"}`), "isError"},
		{answer(`{"task":{"taskId":"1","status":"working"}}`), "tasks are not served"},
		{answer(`{"resultType":"task","taskId":"1"}`), `"task", which is not served`},
		{answer(`{"resultType":"input_required"}`), "does not say what"},
		{"Loading..." + answer(done), "other text"},
		{"{\n  \"jsonrpc\": \"2.0\",\n  \"id\": @,\n  \"result\": {}\n}", "more than one line"},
		{`{"result":{"content":[{"type":"text","text":"a` + "\n" + `b"}]},"jsonrpc":"2.0","id":@}`, "more than one line"},
		{`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"sesame is too long"}}`, "${KEY} is too long"},
		{`{"jsonrpc":"2.0","id":"other","result":` + done + `}`, "no request had"},
	} {
		_, err := say(t, s, c.answer)
		if !errors.Is(err, contract.ErrLost) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.200q gave %v; want %q", c.answer, err, c.cause)
		}
	}
}

func TestAnOddAnswerThatIsPlainIsTaken(t *testing.T) {
	t.Parallel()
	_, s, _ := startParrot(t, "")
	for _, odd := range []string{
		"\xef\xbb\xbf" + answer(done) + "\r",
		`{"jsonrpc":"2.0","id":"@","result":` + done + `}`,
		`{"jsonrpc":"2.0","id":@.0,"result":` + done + `}`,
		`{"jsonrpc":"2.0","id":@,"method":"tools/call","error":null,"result":` + done + `}`,
		"[ " + answer(done) + " ]",
		answer(done) + "\n" + answer(`{}`),
		`{"level":30,"id":@,"result":"a line of a log"}` + "\n" + answer(done),
		`DEBUG got {"jsonrpc":"2.0","id":@,"method":"tools/call"}` + "\n" + answer(done),
		`DEBUG sending {"jsonrpc":"2.0","id":@,"result":{"cont...` + "\n" + answer(done),
	} {
		if result, err := say(t, s, odd); err != nil || result.Text != "done" {
			t.Errorf("%q gave %q, %v", odd, result.Text, err)
		}
	}
}

func TestAServerHasTimeToEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGTERM")
	}
	t.Parallel()
	for quirk, saves := range map[string]bool{"flushes": true, "needs SIGTERM": true, "stays": false} {
		t.Run(quirk, func(t *testing.T) {
			t.Parallel()
			c, s, dir := startParrot(t, quirk)
			c.Close()
			<-s.Process().Done()
			if _, err := os.Stat(filepath.Join(dir, "saved")); (err == nil) != saves {
				t.Errorf("its file: %v; it ended with %v", err, s.Process().Err())
			}
		})
	}
}

func TestCancellingWhatAServerDoesNotRead(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	if runtime.GOOS == "windows" {
		t.Skip("needs pipes with deadlines")
	}
	t.Parallel()
	for _, writes := range []bool{true, false} {
		c, s, dir := startParrot(t, "")
		args, _ := json.Marshal(map[string]any{"say": []byte(answer(done)), "deaf": true})
		_, err := s.Call(t.Context(), work, args, false)
		OK(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error, 1)
		go func() {
			_, err := s.Call(ctx, work, []byte(`{"pad":"`+strings.Repeat("x", 2<<20)+`"}`), writes) // more than a pipe holds
			ended <- err
		}()
		Eventually(t, "the request is half sent", func() bool { return disk.Exists(filepath.Join(dir, "stuck")) })
		began := time.Now()
		cancel()
		err = <-ended
		if !errors.Is(err, context.Canceled) || time.Since(began) > c.Patience/2 {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		if writes && c.Running() != nil {
			t.Error("a server that may yet write still runs")
		} else if !writes { // the rest of the line was sent, so the next one is whole
			OK(t, os.WriteFile(filepath.Join(dir, "hear"), nil, 0o644))
			_, err = say(t, s, answer(done))
			OK(t, err)
		}
	}
}
