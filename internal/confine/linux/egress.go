//go:build linux && (amd64 || arm64)

package linux

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
)

// egressPolicy closes the ways, other than connect, in which a real TCP socket can reach an
// address of the process's choice. Options that would change its route, or stall the
// supervisor's connect, seem to succeed and do nothing: glibc gives up on a lookup otherwise.
func egressPolicy(p map[uint32]block, mode NetworkMode) {
	if mode != EgressNetwork {
		return
	}
	for number, flags := range map[uint32]int{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		p[number] = ifBits(low(flags), unix.MSG_FASTOPEN, denied, allow)
	}
	ignored := fail(0)
	socketOptions := []uint32{
		unix.SO_REUSEADDR, unix.SO_SNDBUF, unix.SO_RCVBUF, unix.SO_KEEPALIVE,
		unix.SO_LINGER, unix.SO_RCVTIMEO, unix.SO_SNDTIMEO, unix.SO_PASSCRED,
	}
	p[unix.SYS_SETSOCKOPT] = ifIn(low(1), []uint32{unix.SOL_SOCKET}, ifIn(low(2), socketOptions, allow, ignored), ignored)
}

// egressSockets gives a process sockets that lead only to its proxy.
//
// For TCP it makes the socket itself, and keeps a copy. At connect it connects that copy
// to the proxy, and never lets the process's own call go on, so neither a changed address
// nor a swapped descriptor can send a packet elsewhere. A real UDP socket can't be held in
// that way, since each send may name an address, so the process gets one end of a pair.
type egressSockets struct {
	proxy    *egress.Proxy
	given    []givenSocket    // those that may yet be connected, the oldest first
	dropped  []string         // the links of the latest that maxGiven has pushed out
	listener *net.TCPListener // from the first connection on
}

// A givenSocket is one that the process holds.
type givenSocket struct {
	link string // what its entry in /proc/PID/fd reads
	copy int    // the supervisor's descriptor of a TCP socket, or noCopy for UDP
}

const (
	noCopy = -1
	// maxGiven bounds the copies that are never connected. An older socket can then no longer be.
	maxGiven   = egress.MaxConnections
	maxDropped = 4096
)

func (e *egressSockets) answer(n *notification) (response, bool) {
	switch n.number {
	case unix.SYS_SOCKET:
		if family := n.arg(0); family == unix.AF_INET || family == unix.AF_INET6 {
			return e.socket(n), true
		}
	case unix.SYS_CONNECT:
		if to, ok := n.internetAddress(); ok {
			return e.connect(n, to), true
		}
	}
	return response{}, false
}

// internetAddress returns the address of a connect, unless it is of another family.
func (n *notification) internetAddress() (netip.AddrPort, bool) {
	raw, _ := n.memory(n.args[1], min(max(n.arg(2), 0), unix.SizeofSockaddrInet6))
	if len(raw) < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}, false
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port), true
	case family == unix.AF_INET6 && len(raw) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), port), true
	}
	return netip.AddrPort{}, false
}

func (e *egressSockets) socket(n *notification) response {
	flags, isTCP := n.arg(1), n.arg(1)&socketTypeBits == unix.SOCK_STREAM
	open := e.openUDP
	if isTCP {
		open = openTCP
	}
	fd, err := open()
	if err != nil {
		return hostFailure(err)
	}
	var stat unix.Stat_t
	err = errors.Join(unix.Fstat(fd, &stat), unix.SetNonblock(fd, flags&unix.SOCK_NONBLOCK != 0))
	r := hostFailure(err)
	if err == nil {
		r = n.give(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	given := givenSocket{link: "socket:[" + strconv.FormatUint(stat.Ino, 10) + "]", copy: fd}
	if r != answered || !isTCP {
		unix.Close(fd)
		given.copy = noCopy
	}
	if r == answered {
		e.keep(given)
	}
	return r
}

// openTCP makes a socket of IPv4 whichever was asked for, since it only ever reaches the proxy.
func openTCP() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // the process can't, and it only saves time
	}
	return fd, err
}

// openUDP returns one end of a pair, at whose other end the proxy answers lookups.
func (e *egressSockets) openUDP() (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	ours := os.NewFile(uintptr(pair[0]), "resolver")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err == nil {
		err = e.proxy.Resolve(conn)
	}
	if err != nil {
		unix.Close(pair[1])
		return -1, err
	}
	return pair[1], nil
}

func (e *egressSockets) keep(s givenSocket) {
	if len(e.given) == maxGiven {
		e.dropped = append(e.dropped[max(len(e.dropped)-maxDropped, 0):], e.given[0].link)
		e.forget(0)
	}
	e.given = append(e.given, s)
}

func (e *egressSockets) forget(i int) {
	if e.given[i].copy != noCopy {
		unix.Close(e.given[i].copy)
	}
	e.given = slices.Delete(e.given, i, i+1)
}

func (e *egressSockets) connect(n *notification, to netip.AddrPort) response {
	link := n.link("fd/" + strconv.Itoa(n.arg(0)))
	i := slices.IndexFunc(e.given, func(s givenSocket) bool { return s.link == link })
	switch {
	case i < 0 && slices.Contains(e.dropped, link):
		e.proxy.RefuseTooMany()
		return failWith(unix.ENOBUFS)
	case i < 0:
		return failWith(unix.EACCES)
	case e.given[i].copy == noCopy && e.proxy.AdmitsUDP(to):
		return succeed
	case e.given[i].copy == noCopy:
		return failWith(unix.EACCES)
	}
	// With the copy closed, the connection ends when the process closes it.
	defer e.forget(i)
	if !e.proxy.Admits(to) {
		return failWith(unix.EACCES)
	}
	conn, err := e.join(e.given[i].copy)
	if err == nil {
		err = e.proxy.Serve(conn, to)
	}
	if err != nil {
		return hostFailure(err)
	}
	return succeed
}

// joinTime bounds the wait for a connection over loopback, which is made at once unless the machine is in trouble.
const joinTime = 10 * time.Second

// join connects fd over loopback, and returns the other end. Any process on the machine
// can connect to the listener, but only the connection that comes from fd is served.
func (e *egressSockets) join(fd int) (net.Conn, error) {
	loopback := [4]byte{127, 0, 0, 1}
	if e.listener == nil {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback[:]})
		if err != nil {
			return nil, err
		}
		e.listener = listener
	}
	err := unix.Connect(fd, &unix.SockaddrInet4{Addr: loopback, Port: e.listener.Addr().(*net.TCPAddr).Port})
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EINTR) {
		return nil, err
	}
	name, err := unix.Getsockname(fd)
	if err != nil {
		return nil, err
	}
	own := name.(*unix.SockaddrInet4)
	from := netip.AddrPortFrom(netip.AddrFrom4(own.Addr), uint16(own.Port))
	if err := e.listener.SetDeadline(time.Now().Add(joinTime)); err != nil {
		return nil, err
	}
	for {
		conn, err := e.listener.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if conn.RemoteAddr().(*net.TCPAddr).AddrPort() == from {
			return conn, nil
		}
		conn.Close()
	}
}

// hostFailure returns the response for a step that failed in the host.
func hostFailure(err error) response {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return failWith(errno)
	}
	return failWith(unix.ENOBUFS)
}

func (e *egressSockets) close() {
	for len(e.given) > 0 {
		e.forget(0)
	}
	if e.listener != nil {
		e.listener.Close()
	}
	e.proxy.Close()
}
