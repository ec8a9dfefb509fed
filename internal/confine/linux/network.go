//go:build linux && (amd64 || arm64)

package linux

import "github.com/toolgrade/toolgrade/internal/confine/egress"

// Network is what a confined process may contact.
type Network struct {
	Mode  NetworkMode
	Proxy *egress.Proxy // for EgressNetwork; the supervisor closes it
}

// A NetworkMode selects a filter for sockets, and a handler for those that it traps.
type NetworkMode int

// The modes of the network.
const (
	NoNetwork NetworkMode = iota
	OpenNetwork
	EgressNetwork
)

// internetPolicy returns the filter's block for a socket() of AF_INET or AF_INET6.
func internetPolicy(mode NetworkMode) block {
	switch mode {
	case OpenNetwork:
		return ifTCP(allow, ifUDP(allow, denied))
	case EgressNetwork:
		return ifTCP(notify, ifUDP(notify, denied))
	}
	return notify
}
