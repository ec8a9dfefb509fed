package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"runtime"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/mcp/serve"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
)

// wrapped is a workspace with a server made with the official SDK, whose tool greet is trusted.
func wrapped(name string) space {
	s := newSpace(name, map[string]string{"config.toml": mcptest.Entry("s", "sdk")})
	s.trust("s__greet")
	return s
}

// sdkClient calls greet with the official SDK, over stdio.
func sdkClient(cmd *exec.Cmd) (call func(), end func() error) {
	return greeter(&mcp.CommandTransport{Command: cmd}, wire.Modern)
}

func greeter(transport mcp.Transport, revision string) (call func(), end func() error) {
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
	session := must(client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	params := &mcp.CallToolParams{Name: "greet", Arguments: map[string]string{"name": "you"}}
	return func() {
		if must(session.CallTool(ctx, params)).IsError {
			log.Panic("greet failed")
		}
	}, session.Close
}

// rawClient calls greet at almost no cost of its own.
func rawClient(in io.Writer, out io.Reader) func() {
	lines, id := bufio.NewReader(out), 0
	const meta = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`
	return func() {
		id++
		must(fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call",`+
			`"params":{"name":"greet","arguments":{"name":"you"},"_meta":%s}}`+"\n", id, meta))
		if line := must(lines.ReadSlice('\n')); !bytes.Contains(line, []byte("hello you")) {
			log.Panicf("greet gave %s", line)
		}
	}
}

func rawProcess(cmd *exec.Cmd) (call func(), end func() error) {
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	return rawClient(in, out), func() error { in.Close(); return cmd.Wait() }
}

// relay is the least that any proxy costs.
func relay() {
	cmd := exec.Command(must(os.Executable()), "mcptest", "sdk")
	cmd.Stdin, cmd.Stdout = struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}
	check(cmd.Run())
}

func throughServe() {
	s := wrapped("serve")
	for _, c := range []struct {
		name, target string
		connect      func(*exec.Cmd) (func(), func() error)
	}{{"the SDK's client", "at most 2.5", sdkClient}, {"a raw client", "", rawProcess}} {
		direct, endDirect := c.connect(exec.Command(must(os.Executable()), "mcptest", "sdk"))
		proxied, endProxied := c.connect(s.command("serve", "--server", "s"))
		relayed, endRelayed := c.connect(exec.Command(must(os.Executable()), "relay"))
		t := measure(direct, proxied, relayed)
		report("through serve / direct, from "+c.name, t[1], t[0], c.target)
		report("  through a relay that only copies bytes / direct", t[2], t[0], "")
		check(endRelayed())
		check(endDirect())
		check(endProxied())
	}
}

// growth runs the server in this process, to see its heap.
func growth() {
	s, ctx := wrapped("growth"), context.Background()
	server := serve.New("s", slog.Default())
	config := engine.Config{Dir: s.dir, Home: s.home, Relay: server, Only: engine.Selection{Server: "s"}}
	e := must(engine.Open(ctx, config))
	defer e.Close()
	server.Dispatcher = e.Dispatcher()
	server.Upstreams = e
	requests, in := io.Pipe()
	out, responses := io.Pipe()
	defer in.Close()
	go func() { check(server.ServeStdio(ctx, requests, responses)) }()
	call := rawClient(in, out)
	after := func(calls int) (megabytes, int) {
		for range calls {
			call()
		}
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&m)
		return megabytes(m.HeapAlloc) / 1e6, runtime.NumGoroutine()
	}
	heap, goroutines := after(1000)
	laterHeap, laterGoroutines := after(99_000)
	report("live heap after 100,000 calls / after 1,000", laterHeap, heap, "no growth")
	report("goroutines", laterGoroutines, goroutines, "no growth")
}
