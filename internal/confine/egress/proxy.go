package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
)

// A Proxy serves one confined process and its descendants. It listens on no address.
type Proxy struct {
	rules     rules
	takesAll  bool
	learn     bool
	budget    *Budget
	replies   *Replies
	refused   func(Refusal)
	authority *authority
	scrubber  scrubber
	names     names
	upstream  *upstream

	server   http.Server
	incoming *handoff
	start    sync.Once // of the server, at the first connection

	mu     sync.Mutex
	open   map[net.Conn]bool
	closed bool
	served sync.WaitGroup // one for each that is open
}

// New returns a proxy that tells refused of each thing that it refuses, from any goroutine.
func New(c Config, refused func(Refusal)) (*Proxy, error) {
	rs, err := parseRules(c)
	if err != nil {
		return nil, err
	}
	ca, err := newAuthority(rs, c.TakesAll || c.Learn)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		rules: rs, takesAll: c.TakesAll || c.Learn, learn: c.Learn, budget: c.Budget, replies: c.Replies,
		refused: refused, authority: ca, scrubber: newScrubber(rs),
		upstream: newUpstream(), incoming: newHandoff(), open: map[net.Conn]bool{},
	}
	p.server = http.Server{
		Handler: http.HandlerFunc(p.handle), ErrorLog: silent, MaxHeaderBytes: 64 << 10, DisableGeneralOptionsHandler: true,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, c)
		},
	}
	return p, nil
}

// Admits reports whether a connection to an address is worth serving, and records one that is not.
// Which host it is for is known only once the tool speaks.
func (p *Proxy) Admits(to netip.AddrPort) bool {
	if p.takesAll || p.rules.hasPort(to.Port()) {
		return true
	}
	p.refuseConnection(to, "")
	return false
}

// refuseConnection records a connection by the name that the tool had looked up. why may be empty.
func (p *Proxy) refuseConnection(to netip.AddrPort, why string) { p.refused(p.connectionTo(to, why)) }

func (p *Proxy) connectionTo(to netip.AddrPort, why string) Refusal {
	name := p.names.nameOf(to.Addr())
	target := fmt.Sprintf("%s, port %d", name, to.Port())
	if why != "" {
		target += " (" + why + ")"
	}
	return Refusal{Op: OpConnect, Target: target, Host: name}
}

// refuseHost records HTTP to a host that no entry lists.
func (p *Proxy) refuseHost(name string, port uint16) {
	p.refused(Refusal{Op: OpContact, Target: allow.HostFor(name, port), Host: name})
}

// MaxConnections bounds the descriptors that one tool can make the host hold.
const MaxConnections = 256

// ErrBusy means that the proxy has [MaxConnections] open, or is closed.
var ErrBusy = errors.New("the tool has too many connections")

// Serve takes over the proxy's end of a TCP connection that the tool meant for an
// address. It does not wait, and closes c in any case.
func (p *Proxy) Serve(c net.Conn, to netip.AddrPort) error {
	return p.spawn(c, func() { p.serve(c, to) })
}

// RefuseTooMany records that the tool has met [MaxConnections]. It gets only an error number.
func (p *Proxy) RefuseTooMany() {
	target := fmt.Sprintf("one more host (egress has a limit of %d open connections and lookups)", MaxConnections)
	p.refused(Refusal{Op: OpConnect, Target: target})
}

// spawn runs serve in the background, and closes c after it.
func (p *Proxy) spawn(c net.Conn, serve func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	isFull := len(p.open) >= MaxConnections
	if isFull {
		p.RefuseTooMany()
	}
	if p.closed || isFull {
		c.Close()
		return ErrBusy
	}
	p.open[c] = true
	p.served.Go(func() {
		serve()
		c.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, c)
	})
	return nil
}

// A connection is the tool's, with any TLS taken off.
type connection struct {
	net.Conn
	to        netip.AddrPort
	tlsNames  []string // those that its certificate is for; nil for plain HTTP
	spokeHTTP atomic.Bool

	closing sync.Once
	done    chan struct{}
}

type connectionKey struct{}

func (c *connection) Close() error {
	defer c.closing.Do(func() { close(c.done) })
	return c.Conn.Close()
}

// A peeked is a connection whose first bytes were looked at, and are still to be read.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }

// peek returns the first byte of c, and a connection that still has it.
func peek(c net.Conn) (byte, net.Conn, error) {
	reader := bufio.NewReaderSize(c, 16) // longer reads pass the buffer by
	first, err := reader.Peek(1)
	if err != nil {
		return 0, nil, err
	}
	return first[0], peeked{c, reader}, nil
}

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// serve returns when the connection has ended.
func (p *Proxy) serve(raw net.Conn, to netip.AddrPort) {
	notHTTP := func() {
		refusal := p.connectionTo(to, "egress carries only HTTP")
		refusal.NotHTTP = p.learn
		p.refused(refusal)
	}
	if !p.rules.hasPort(to.Port()) {
		// This takes [Config.TakesAll]. A client that waits to be greeted would hang.
		_ = raw.SetReadDeadline(time.Now().Add(2 * time.Second)) // a failure shows in the read
	}
	first, plain, err := peek(raw)
	if err != nil {
		switch {
		case p.rules.hasPort(to.Port()):
		case allow.IsWebPort(to.Port()): // the tool was slow to speak, or connected ahead of need
			p.refuseHost(p.names.nameOf(to.Addr()), to.Port())
		default:
			notHTTP()
		}
		return
	}
	_ = raw.SetReadDeadline(time.Time{}) // it has spoken
	c := &connection{to: to, done: make(chan struct{})}
	if first == tlsHandshake {
		plain, c.tlsNames, err = p.endTLS(plain, to)
		if err == nil {
			first, plain, err = peek(plain)
		}
		if err != nil {
			return
		}
	}
	c.Conn = plain
	if isLetter := first|0x20 >= 'a' && first|0x20 <= 'z'; isLetter {
		p.start.Do(func() { go p.server.Serve(p.incoming) }) //nolint:errcheck // it ends with Close
		if !p.incoming.give(c) {
			return
		}
		<-c.done
	}
	reported := len(c.tlsNames) == 1 && !p.rules.hasHost(c.tlsNames[0], to.Port()) // at its handshake
	if !c.spokeHTTP.Load() && !reported {
		notHTTP()
	}
}

// endTLS answers the tool's handshake as the host that it asks for, if that is listed or the proxy takes all.
func (p *Proxy) endTLS(c net.Conn, to netip.AddrPort) (_ net.Conn, names []string, err error) {
	unlisted := false
	server := tls.Server(c, &tls.Config{
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			names = p.hostsMeant(hello, to)
			unlisted = !slices.ContainsFunc(names, func(name string) bool { return p.rules.hasHost(name, to.Port()) })
			if unlisted && (!p.takesAll || len(names) == 1) { // of several, a witness learns which from the request
				p.refuseHost(names[0], to.Port())
			}
			if unlisted && !p.takesAll {
				return nil, errUnlisted
			}
			return p.authority.certificate(names)
		},
	})
	err = server.Handshake()
	alert, isAlert := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
	case unlisted && p.takesAll && len(names) > 1: // no request will come
		p.refuseHost(names[0], to.Port())
	case unlisted:
	case names == nil:
		p.refuseConnection(to, "egress carries only HTTP/1.1, over TLS 1.2 or later")
	case isAlert && alert.Op == "remote error":
		p.refuseConnection(to, "the tool does not trust the proxy's certificate, which is in $SSL_CERT_FILE")
	}
	return server, names, err
}

// hostsMeant returns those that a handshake may be for. A client sends no name for an address, and
// Java sends none that has no dot, so loopback with no name may be either.
func (p *Proxy) hostsMeant(hello *tls.ClientHelloInfo, to netip.AddrPort) []string {
	if name, valid := allow.Name(hello.ServerName); valid {
		return []string{name}
	}
	meant := []string{p.names.nameOf(to.Addr())}
	if to.Addr().IsLoopback() {
		meant = append(meant, "localhost")
	}
	return meant
}

// grace is how long Close lets the proxy read what a tool sent just before it ended.
const grace = 250 * time.Millisecond

// Close ends every connection. Call it once the tool is dead: all that the tool
// attempted has been reported when it returns.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	late := time.AfterFunc(grace, func() {
		p.server.Close() // which cancels the requests under way
		p.mu.Lock()
		defer p.mu.Unlock()
		for c := range p.open {
			c.Close()
		}
	})
	p.served.Wait()
	late.Stop()
	p.incoming.Close()
	p.upstream.close()
}

// A handoff is a listener for connections that are already made.
type handoff struct {
	connections chan net.Conn
	closing     sync.Once
	closed      chan struct{}
}

func newHandoff() *handoff {
	return &handoff{connections: make(chan net.Conn), closed: make(chan struct{})}
}

// give reports whether the server took c.
func (h *handoff) give(c net.Conn) bool {
	select {
	case h.connections <- c:
		return true
	case <-h.closed:
		return false
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case c := <-h.connections:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.closing.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
