package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// proxies compares serve with two proxies from npm. They take clients only over HTTP, so
// serve does too. Each keeps one server running, and speaks the revision that all have.
func proxies() {
	if lacks("supergateway", "mcp-proxy") {
		return
	}
	if len(must(net.Interfaces())) > 1 {
		fmt.Println("  skipped: supergateway listens on every interface; run this in a network namespace with only loopback")
		return
	}
	s, self := wrapped("proxies"), must(os.Executable())
	ours, endOurs := overHTTP(func(port string) *exec.Cmd {
		return s.command("serve", "--server", "s", "--http", "127.0.0.1:"+port)
	})
	defer endOurs()
	gateway, endGateway := overHTTP(func(port string) *exec.Cmd {
		return exec.Command("supergateway", "--stdio", self+" mcptest sdk",
			"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", port)
	})
	defer endGateway()
	proxy, endProxy := overHTTP(func(port string) *exec.Cmd {
		return exec.Command("mcp-proxy", "--server", "stream", "--no-eventStore",
			"--host", "127.0.0.1", "--port", port, "--", self, "mcptest", "sdk")
	})
	defer endProxy()
	for range 2000 { // for Node.js to compile its hot code
		gateway()
		proxy()
	}
	t := measure(ours, gateway, proxy)
	report("through serve --http / through supergateway", t[0], t[1], "under 1")
	report("through serve --http / through mcp-proxy", t[0], t[2], "under 1")
}

// overHTTP starts a proxy on a free port, and connects the SDK's client to it.
func overHTTP(proxy func(port string) *exec.Cmd) (call, end func()) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	check(free.Close())
	cmd := proxy(strconv.Itoa(address.Port))
	cmd.Stderr = nil
	check(cmd.Start())
	awaitListener(address.String())
	call, hangUp := greeter(&mcp.StreamableClientTransport{Endpoint: "http://" + address.String() + "/mcp"}, wire.Legacy)
	return call, func() {
		check(hangUp())
		check(cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // how it ends is no part of the figure
	}
}

func awaitListener(address string) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			check(conn.Close())
			return
		}
	}
	log.Panicf("nothing listens on %s", address)
}
