package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// An authority signs the certificates with which the proxy answers a tool's TLS. It is
// made for one process, its key never leaves memory, and it is valid only for the
// listed hosts, so it is worth nothing to anyone who comes to trust it by mistake. A witness's
// is valid for any host, since it must read a request to learn which secrets are meant for that host.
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

// certificate returns one for a name or an address.
func (a *authority) certificate(name string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.issued[name]; known != nil {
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
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.template, &key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	if len(a.issued) >= maxIssued {
		clear(a.issued)
	}
	a.issued[name] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.issued[name], nil
}

// trustVariables are where programs look for the certificates to trust.
var trustVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
	"AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT",
}

// Trust writes the proxy's certificate into a folder that the tool can read, and returns
// the variables that make programs trust it.
func (p *Proxy) Trust(dir string) ([]string, error) {
	path := filepath.Join(dir, ".toolgrade-ca.pem")
	data := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.authority.der})
	env := make([]string, len(trustVariables))
	for i, name := range trustVariables {
		env[i] = name + "=" + path
	}
	return env, os.WriteFile(path, data, 0o400)
}
