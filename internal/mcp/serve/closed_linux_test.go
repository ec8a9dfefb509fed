package serve

import (
	"net"
	"os"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// The kernel may call a closed socket root's, so a client could send its call and hang up.
func TestAClientThatHasHungUpHasNoOwner(t *testing.T) {
	listener, err := Listen(":0", "")
	testenv.OK(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	testenv.OK(t, err)
	peer := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	local := listener.Addr().(*net.TCPAddr).AddrPort()
	if uid, err := ownerOf(peer, local); err != nil || uid != os.Geteuid() {
		t.Fatalf("an open connection is of %d: %v", uid, err)
	}
	conn.Close()
	testenv.Eventually(t, "it has no owner", func() bool { // a child that is being forked may hold it still
		_, err := ownerOf(peer, local)
		return err != nil
	})
}
