//go:build !unix

package postgres

import "net"

func hasInput(net.Conn) (heard, known bool) { return false, false }
