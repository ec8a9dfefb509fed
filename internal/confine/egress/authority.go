package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// An authority signs the certificates with which the proxy answers a tool's TLS. It is
// made for one process, its key never leaves memory, and it is valid only for the
// listed hosts, so it is worth nothing to anyone who comes to trust it by mistake. Under
// [Config.TakesAll] it is valid for any host, since a request to one that is not listed is read too.
type authority struct {
	key      *ecdsa.PrivateKey
	template *x509.Certificate
	der      []byte

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

// maxIssued bounds what a tool can make the host keep, under a wildcard.
const maxIssued = 256

func newAuthority(rs rules, anyHost bool) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:      pkix.Name{CommonName: "toolgrade egress"},
		SubjectKeyId: []byte(rand.Text()[:20]),
		NotBefore:    time.Now().AddDate(0, 0, -1),
		NotAfter:     time.Now().AddDate(10, 0, 0), // it ends with the process
		KeyUsage:     x509.KeyUsageCertSign,

		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	if !anyHost {
		constrain(template, rs)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return &authority{key: key, template: template, der: der, issued: map[string]*tls.Certificate{}}, err
}

// constrain makes an authority valid only for the listed hosts.
func constrain(template *x509.Certificate, rs rules) {
	template.PermittedDNSDomainsCritical = true
	for _, r := range rs.list {
		if address, ok := r.host.Address(); ok {
			template.PermittedIPRanges = append(template.PermittedIPRanges, only(address))
		} else {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, r.host.Name)
		}
	}
	// One certificate may have to be for both localhost and its address; see [Proxy.hostsMeant].
	isLoopback := func(n *net.IPNet) bool { return n.IP.IsLoopback() }
	isLocal := slices.ContainsFunc(template.PermittedIPRanges, isLoopback)
	if isLocal || slices.Contains(template.PermittedDNSDomains, "localhost") {
		loopback := &net.IPNet{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}
		template.PermittedIPRanges = append(template.PermittedIPRanges, loopback, only(netip.IPv6Loopback()))
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, "localhost")
	}
	// A kind of name for which nothing is permitted would have no constraint at all.
	if template.PermittedDNSDomains == nil {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if template.PermittedIPRanges == nil {
		template.PermittedIPRanges = []*net.IPNet{only(netip.IPv4Unspecified())}
	}
}

func only(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())}
}

// certificate returns one for some names and addresses.
func (a *authority) certificate(names []string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := strings.Join(names, " ")
	if known := a.issued[all]; known != nil {
		return known, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"toolgrade egress"}},
		NotBefore:   a.template.NotBefore,
		NotAfter:    a.template.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.template, &key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	if len(a.issued) >= maxIssued {
		clear(a.issued)
	}
	a.issued[all] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.issued[all], nil
}
