//go:build linux && (amd64 || arm64)

package linux

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/disk"
)

var denied = fail(unix.EACCES)

// ifTCP tests the arguments of a socket() of AF_INET or AF_INET6.
func ifTCP(yes, no block) block {
	return ifSocketType([]uint32{unix.SOCK_STREAM}, ifIn(low(2), []uint32{0, unix.IPPROTO_TCP}, yes, denied), no)
}

// ifUDP is the same for UDP.
func ifUDP(yes, no block) block {
	return ifSocketType([]uint32{unix.SOCK_DGRAM}, ifIn(low(2), []uint32{0, unix.IPPROTO_UDP}, yes, denied), no)
}

// socketPolicy adds the calls on sockets to a filter's policy.
func (k filterKind) socketPolicy(p map[uint32]block) {
	// A datagram socket sends to any address with no connect, so there is no such unix socket.
	connected := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	p[unix.SYS_SOCKETPAIR] = ifIn(low(0), []uint32{unix.AF_UNIX}, ifSocketType(connected, allow, denied), denied)
	// With no capability, the routing socket only lists interfaces and routes.
	routing := among([]uint32{unix.AF_NETLINK}, ifZero(low(2), allow, denied), denied)
	local := among([]uint32{unix.AF_UNIX}, ifSocketType([]uint32{unix.SOCK_STREAM}, notify, denied), routing)
	p[unix.SYS_SOCKET] = ifIn(low(0), []uint32{unix.AF_INET, unix.AF_INET6}, internetPolicy(k.network), local)
	if k.network == OpenNetwork {
		p[unix.SYS_CONNECT], p[unix.SYS_BIND] = k.watch(), k.watch()
		return
	}

	// These are all the ways in which a TCP socket sends a packet or takes a port.
	p[unix.SYS_CONNECT], p[unix.SYS_BIND], p[unix.SYS_LISTEN] = notify, notify, notify
	for number, flags := range map[uint32]int{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		p[number] = ifBits(low(flags), unix.MSG_FASTOPEN, notify, allow)
	}
	joins := []uint32{unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP}
	options4 := append([]uint32{unix.IP_ADD_MEMBERSHIP, unix.IP_ADD_SOURCE_MEMBERSHIP}, joins...)
	joins4 := ifIn(low(2), options4, denied, allow)
	joins6 := ifIn(low(2), append([]uint32{unix.IPV6_ADD_MEMBERSHIP}, joins...), denied, allow)
	otherLevels := among([]uint32{unix.IPPROTO_IPV6}, joins6, allow)
	p[unix.SYS_SETSOCKOPT] = ifIn(low(1), []uint32{unix.IPPROTO_IP}, joins4, otherLevels)
}

// sockets answers the calls on sockets that no handler of the network took.
//
// A process never holds a unix socket that can connect. Its socket() gets one that is
// spent, and at a bind or a connect inside its scratch folder the supervisor puts one of
// its own making in that one's place. So with an open network, the kernel may have any
// other connect or bind, whatever the process swaps. With any other, none goes on.
type sockets struct {
	*Supervisor
	made []ownSocket
}

// An ownSocket is one that listens in the scratch folder, at the process's request.
type ownSocket struct {
	file *os.File // its name there, kept open so that no other file gets its inode
	link string   // as /proc shows a descriptor of the socket
}

const maxOwnSockets = 32

func (s *sockets) close() {
	for _, own := range s.made {
		own.file.Close()
	}
}

func (s *sockets) answer(n *notification) (response, bool) {
	switch n.number {
	case unix.SYS_SOCKET:
		return s.socket(n), true
	case unix.SYS_CONNECT:
		return s.connect(n), true
	case unix.SYS_BIND:
		return s.bind(n), true
	case unix.SYS_LISTEN:
		link := n.link("fd/" + strconv.Itoa(n.arg(0)))
		if slices.ContainsFunc(s.made, func(own ownSocket) bool { return own.link == link }) {
			return succeed, true // it has listened since its bind
		}
		return s.refuse("listen on", "the network"), true
	case unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		return s.refuse("connect", "the network"), true
	}
	return response{}, false
}

func (s *sockets) refuse(op, target string) response {
	s.record(op, target)
	return failWith(unix.EACCES)
}

func (s *sockets) socket(n *notification) response {
	kind, protocol := n.arg(1), n.arg(2)
	if n.arg(0) != unix.AF_UNIX {
		// Programs make a TCP socket just to see whether there is IPv6. The attempt is its use.
		if kind&socketTypeBits == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP) {
			return goOn
		}
		return s.refuse("connect", "the network")
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|kind&unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return outcome(err)
	}
	unix.Close(pair[1])
	defer unix.Close(pair[0])
	return n.give(pair[0], kind&unix.SOCK_CLOEXEC != 0)
}

// A socketAddress is the argument of a bind or a connect.
type socketAddress struct {
	family uint16 // AF_UNSPEC if it could not be read
	rest   []byte
}

func (n *notification) socketAddress() socketAddress {
	data, _ := n.memory(n.args[1], min(max(n.arg(2), 0), unix.SizeofSockaddrUnix))
	if len(data) < 2 {
		return socketAddress{}
	}
	return socketAddress{binary.NativeEndian.Uint16(data), data[2:]}
}

const abstract = "an abstract socket"

// unixPath returns the absolute path in an address of AF_UNIX, or [abstract].
func (n *notification) unixPath(a socketAddress, follow bool) string {
	path, _, _ := bytes.Cut(a.rest, []byte{0})
	if len(path) == 0 {
		return abstract
	}
	return n.resolve(n.link("cwd"), string(path), follow)
}

func (s *sockets) connect(n *notification) response {
	address := n.socketAddress()
	switch {
	case address.family == unix.AF_UNIX:
		return s.connectOwn(n, n.unixPath(address, true))
	case s.rules.Network.Mode == OpenNetwork:
		return goOn
	}
	return s.refuse("connect", "the network")
}

func (s *sockets) bind(n *notification) response {
	address := n.socketAddress()
	switch {
	case address.family == unix.AF_UNIX:
		return s.bindOwn(n, n.unixPath(address, false))
	case s.rules.Network.Mode == OpenNetwork:
		return goOn
	case address.family == unix.AF_NETLINK:
		return outcome(replaceSocket(n, unix.AF_NETLINK, unix.SOCK_RAW, func(fd int) error {
			return unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
		}))
	case address.family == unix.AF_INET6 && bytes.HasPrefix(address.rest, []byte{0, 0}):
		return failWith(unix.EADDRNOTAVAIL) // no port is named: it is asking whether there is IPv6
	}
	return s.refuse("listen on", "the network")
}

func (s *sockets) inScratch(path string) bool {
	return s.rules.Scratch != "" && disk.Within(path, s.rules.Scratch)
}

// connectOwn connects to a socket that bindOwn made, and to no other.
func (s *sockets) connectOwn(n *notification, path string) response {
	if !s.inScratch(path) {
		return s.refuse("connect", path)
	}
	info, err := os.Lstat(path)
	if err != nil {
		return outcome(err)
	}
	for _, own := range s.made {
		if its, err := own.file.Stat(); err == nil && os.SameFile(info, its) {
			return outcome(replaceSocket(n, unix.AF_UNIX, unix.SOCK_STREAM, func(fd int) error {
				return own.connect(fd, s.family)
			}))
		}
	}
	return s.refuse("connect", path)
}

// connect also checks who listens, since another socket may have been moved to the name
// just after the bind.
func (own ownSocket) connect(fd int, f *family) error {
	err := unix.Connect(fd, &unix.SockaddrUnix{Name: ownPath(int(own.file.Fd()))})
	if err != nil {
		return err
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return unix.EACCES
	}
	// The peer is whoever called listen: the tool, or the host on its behalf. Any other is a stranger's service.
	if int(peer.Pid) != os.Getpid() && f.kinOf(int(peer.Pid)) != member {
		return unix.EACCES
	}
	return nil
}

// bindOwn makes a socket in the scratch folder. It listens at once, so that it can't connect.
func (s *sockets) bindOwn(n *notification, path string) response {
	if !s.inScratch(path) {
		return s.refuse("listen on", path)
	}
	s.forgetRemoved()
	if len(s.made) == maxOwnSockets {
		return failWith(unix.ENOBUFS)
	}
	return outcome(replaceSocket(n, unix.AF_UNIX, unix.SOCK_STREAM, func(fd int) error {
		err := bindBeneath(s.rules.Scratch, fd, path)
		if err != nil {
			return err
		}
		name, err := openExact(path, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		link, _ := os.Readlink(ownPath(fd)) // without it, the process's listen is refused
		s.made = append(s.made, ownSocket{os.NewFile(uintptr(name), path), link})
		return unix.Listen(fd, unix.SOMAXCONN)
	}))
}

func (s *sockets) forgetRemoved() {
	s.made = slices.DeleteFunc(s.made, func(own ownSocket) bool {
		var st unix.Stat_t
		removed := unix.Fstat(int(own.file.Fd()), &st) == nil && st.Nlink == 0
		if removed {
			own.file.Close()
		}
		return removed
	})
}

// bindBeneath binds from a thread that Landlock lets make sockets only under dir, since
// bind follows links, and the process can put one in the path at any moment.
func bindBeneath(dir string, fd int, path string) error {
	r := newRuleset(unix.LandlockRulesetAttr{Handled_access_fs: makeSocket})
	r.grant(dir, makeSocket)
	layer, err := r.finish()
	if err != nil {
		return err
	}
	defer unix.Close(layer)
	result := make(chan error)
	go doom(func() {
		err := noNewPrivileges()
		if err == nil {
			err = enter(layer)
		}
		if err == nil {
			err = unix.Bind(fd, &unix.SockaddrUnix{Name: path})
		}
		result <- err
	}, func() {})
	return <-result
}

// replaceSocket makes a socket, prepares it without blocking, and puts it in the place of
// the one that the call names. Programs poll a socket only after its bind or connect.
func replaceSocket(n *notification, family, kind int, prepare func(fd int) error) error {
	flags, err := n.descriptorFlags(n.arg(0))
	if err != nil {
		return unix.EBADF
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	err = prepare(fd)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0)
	if err != nil {
		return fmt.Errorf("restoring a socket's flags: %w", err)
	}
	return n.replace(n.arg(0), fd, flags&unix.O_CLOEXEC != 0)
}
