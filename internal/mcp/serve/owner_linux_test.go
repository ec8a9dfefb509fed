package serve_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/mcp/serve"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// dialAs connects as a user. A socket is owned by the file system's user of the thread that makes it.
func dialAs(t *testing.T, uid int, address string) net.Conn {
	var conn net.Conn
	failed := make(chan error)
	go func() {
		runtime.LockOSThread() // and the thread ends with this goroutine
		err := unix.Setfsuid(uid)
		if err == nil {
			conn, err = net.Dial("tcp", address)
		}
		failed <- err
	}()
	OK(t, <-failed)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAnotherUserOfTheMachineNeedsTheToken(t *testing.T) {
	const nobody = 65534
	if os.Chown(t.TempDir(), nobody, nobody) != nil || os.Geteuid() != 0 {
		t.Skip("only root can be two users, and only in a user namespace that has both")
	}
	for _, c := range []struct {
		address, token string
		uid, want      int
	}{
		{"127.0.0.1:0", "", 0, http.StatusOK},
		{"127.0.0.1:0", "", nobody, http.StatusForbidden},
		{"127.0.0.1:0", "made-up", nobody, http.StatusOK},
		{"[::1]:0", "", 0, http.StatusOK},
		{"[::1]:0", "", nobody, http.StatusForbidden},
	} {
		listener, err := serve.Listen(c.address, c.token)
		if err != nil && c.address == "[::1]:0" {
			continue // the machine has no IPv6
		}
		OK(t, err)
		p := front(t, "")
		var serving sync.WaitGroup
		serving.Go(func() { _ = p.Serve(t.Context(), listener, c.token) })
		t.Cleanup(serving.Wait)

		const body = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`
		conn := dialAs(t, c.uid, listener.Addr().String())
		fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
			"Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", c.token, len(body), body)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		OK(t, err)
		response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("%+v: the status is %d", c, response.StatusCode)
		}
	}
}
