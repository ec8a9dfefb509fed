package serve

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
)

// checkOwner refuses a request unless a process of this very user has made it. Every user of a
// machine can reach loopback, and a tool runs with the rights of the one who serves it.
func checkOwner(r *http.Request) error {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !isTCP {
		return errors.New("the client has no TCP address")
	}
	owner, err := ownerOf(peer, local.AddrPort())
	if err != nil {
		return fmt.Errorf("it is not known which user the client is: %w", err)
	}
	if owner != os.Geteuid() {
		return errors.New("the client is another user of this machine")
	}
	return nil
}
