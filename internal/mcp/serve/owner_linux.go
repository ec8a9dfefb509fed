package serve

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// knowsOwners says that the system can tell whose process is at the other end of a loopback connection.
const knowsOwners = true

// These are the structures of sock_diag(7) for TCP, as linux/inet_diag.h has them.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte // big-endian
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      [2]uint32
	}
	diagRequest struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	diagAnswer struct {
		Family, State, Timer, Retransmits uint8
		ID                                socketID
		Expires, ReadQueue, WriteQueue    uint32
		UID, Inode                        uint32
	}
)

// ownerOf returns the user who made the socket at peer, which is connected to local.
func ownerOf(peer, local netip.AddrPort) (uid int, err error) {
	const noCookie = ^uint32(0)
	id := socketID{Cookie: [2]uint32{noCookie, noCookie}}
	binary.BigEndian.PutUint16(id.SourcePort[:], peer.Port())
	binary.BigEndian.PutUint16(id.DestinationPort[:], local.Port())
	copy(id.Source[:], peer.Addr().Unmap().AsSlice())
	copy(id.Destination[:], local.Addr().Unmap().AsSlice())
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: id}
	if peer.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	request.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	answer, err := askKernel(request)
	if err != nil {
		return 0, fmt.Errorf("sock_diag: %w", err)
	}
	// A socket that was closed is reported as root's. And for a connection that has gone, the kernel
	// offers a listener on that port, which has no destination.
	if answer.Inode == 0 || answer.ID.DestinationPort != id.DestinationPort {
		return 0, errors.New("no process holds the other end")
	}
	return int(answer.UID), nil
}

func askKernel(request diagRequest) (answer diagAnswer, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, err
	}
	defer unix.Close(fd)
	data, _ := binary.Append(nil, binary.NativeEndian, request) // it has a fixed size
	if err := unix.Sendto(fd, data, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return answer, err
	}
	// The kernel has answered by now. No other user can write to a socket of this protocol.
	data = make([]byte, 8192)
	n, _, err := unix.Recvfrom(fd, data, unix.MSG_DONTWAIT)
	if err != nil {
		return answer, err
	}
	messages, err := syscall.ParseNetlinkMessage(data[:n])
	switch {
	case err != nil:
		return answer, err
	case len(messages) == 0 || len(messages[0].Data) < 4:
		return answer, errors.New("the answer is empty")
	case messages[0].Header.Type == unix.NLMSG_ERROR:
		return answer, syscall.Errno(-int32(binary.NativeEndian.Uint32(messages[0].Data)))
	}
	_, err = binary.Decode(messages[0].Data, binary.NativeEndian, &answer)
	return answer, err
}
