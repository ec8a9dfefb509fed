package trips

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync/atomic"
)

// A wire relays connections to PostgreSQL, and counts their round trips: the messages after
// which a client waits for the server, which are Query, Sync and Flush. A login has none of those.
type wire struct {
	net.Listener
	url string // of the database, through the wire

	ledger atomic.Int64 // those that read the ledger, or listen for it
	others atomic.Int64
}

func newWire(database string) (*wire, error) {
	u, err := url.Parse(database)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := u.Host
	u.Host = listener.Addr().String()
	u.RawQuery = "sslmode=disable"
	w := &wire{Listener: listener, url: u.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.relay(client, server)
		}
	}()
	return w, nil
}

func (w *wire) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server) // until either side hangs up
	}()
	counter := &w.others
	for kindSize := 0; ; kindSize = 1 { // only the first message has no byte for its kind
		message, err := readMessage(client, kindSize)
		if err != nil {
			return
		}
		if bytes.Contains(message, []byte("toolgrade.entries")) || bytes.Contains(message, []byte("LISTEN ")) {
			counter = &w.ledger
		}
		if kindSize == 1 && bytes.ContainsAny(message[:1], "QSH") {
			counter.Add(1)
			counter = &w.others
		}
		if _, err := server.Write(message); err != nil {
			return
		}
	}
}

func readMessage(r io.Reader, kindSize int) ([]byte, error) {
	const lengthSize = 4 // which the length includes
	head := make([]byte, kindSize+lengthSize)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(head[kindSize:])-lengthSize)
	_, err := io.ReadFull(r, body)
	return append(head, body...), err
}
