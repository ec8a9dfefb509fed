package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
)

// A scope is the addresses that a request may be sent to.
type scope uint8

const (
	publicOnly scope = iota
	loopbackOnly
	anywhere
)

// The refusals of an address.
var (
	errPrivate   = errors.New("its host has a loopback or private address; if that is meant, add `private_network = true`")
	errNotLocal  = errors.New("its host does not have a loopback address")
	errCleartext = errors.New("it holds a secret, which is sent only over TLS or to loopback")
)

func (s scope) check(address netip.Addr) error {
	address = address.Unmap().WithZone("")
	switch {
	case s == publicOnly && !isPublic(address):
		return errPrivate
	case s == loopbackOnly && !address.IsLoopback():
		return errNotLocal
	}
	return nil
}

// scope returns where the rule's host may be.
func (r *rule) scope() scope {
	_, isAddress := r.host.Address()
	switch {
	case isAddress || r.PrivateNetwork:
		return anywhere
	case r.host.Name == "localhost" && !r.host.Wildcard:
		return loopbackOnly
	}
	return publicOnly
}

var (
	// notPublic has the ranges that lead inside a network, beside those that package netip knows.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"),
		netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// HasPrivateAddress reports whether the host of an entry would be refused without private_network. It
// looks the name up, which tells a name server of it, so it is only for a host that a person has allowed.
func HasPrivateAddress(ctx context.Context, written string) bool {
	host, err := allow.ParseHost(written)
	if err != nil || host.Wildcard || (&rule{host: host}).scope() != publicOnly {
		return false
	}
	return errors.Is(lookUpPublic(ctx, host.Name), errPrivate)
}

// lookUpPublic refuses a name that has a private address. A failed lookup refuses nothing.
func lookUpPublic(ctx context.Context, name string) error {
	lookup, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(lookup, "ip", name)
	if err := ctx.Err(); err != nil {
		return err // a lookup that the tool cut short is no answer
	}
	for _, address := range addresses {
		if err := publicOnly.check(address); err != nil {
			return err
		}
	}
	return nil
}

// An upstream makes the proxy's own connections. It verifies certificates against the
// host's roots, and goes through the host's HTTPS_PROXY or HTTP_PROXY.
type upstream struct {
	proxyFor func(*url.URL) (*url.URL, error)

	// Each scope has its own connections, so that none is reused for a narrower one.
	direct  [anywhere + 1]*http.Transport
	proxied *http.Transport

	// checked has the names that were found public, for requests through the host's proxy.
	mu      sync.Mutex
	checked map[string]time.Time
}

func newUpstream() *upstream {
	u := &upstream{proxyFor: httpproxy.FromEnvironment().ProxyFunc(), checked: map[string]time.Time{}}
	for s := range u.direct {
		u.direct[s] = newTransport(scope(s))
	}
	u.proxied = newTransport(anywhere)
	u.proxied.Proxy = func(req *http.Request) (*url.URL, error) { return u.proxyFor(req.URL) }
	return u
}

func newTransport(s scope) *http.Transport {
	dialer := &net.Dialer{
		Timeout: 30 * time.Second,
		// The check is on the very address that is dialled, so a second lookup gains nothing.
		Control: func(_, address string, _ syscall.RawConn) error {
			parsed, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return s.check(parsed.Addr())
		},
	}
	return &http.Transport{
		DialContext:            dialer.DialContext,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // or it would unpack what is stored packed
		TLSHandshakeTimeout:    30 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// transport returns the way to a target that must be in a scope.
func (u *upstream) transport(ctx context.Context, target *url.URL, s scope) (*http.Transport, error) {
	via, err := u.proxyFor(target)
	if err != nil {
		return nil, errors.New("the host's proxy variable is not valid") // the error would show its password
	}
	if via == nil || s == loopbackOnly {
		return u.direct[s], nil
	}
	if s == publicOnly {
		return u.proxied, u.checkPublic(ctx, target.Hostname())
	}
	return u.proxied, nil
}

// checkPublic refuses a name that has a private address here. The host's proxy looks
// it up again, and may be the only one that can, so a failed lookup refuses nothing.
func (u *upstream) checkPublic(ctx context.Context, name string) error {
	u.mu.Lock()
	recent := time.Since(u.checked[name]) < time.Minute
	u.mu.Unlock()
	if recent {
		return nil
	}
	if err := lookUpPublic(ctx, name); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.checked) >= maxNames {
		clear(u.checked)
	}
	u.checked[name] = time.Now()
	return nil
}

func (u *upstream) close() {
	for _, t := range u.direct {
		t.CloseIdleConnections()
	}
	u.proxied.CloseIdleConnections()
}
