//go:build unix

package postgres

import (
	"errors"
	"net"
	"syscall"
)

// hasInput reports whether a read of conn would return at once. It takes nothing from it, and does not wait.
func hasInput(conn net.Conn) (heard, known bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false, false
	}
	err = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) // Go's sockets do not block
		heard = !errors.Is(err, syscall.EAGAIN)
	})
	return heard, err == nil
}
