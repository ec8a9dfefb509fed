// Package island runs a test in a network namespace that has only loopback, with mock
// services that record all that reaches them. Nothing that a test sends there, by
// mistake or through a broken guard, can leave the machine.
//
// On the island every name under .test has the address [Public], but those that begin
// with "private", which have 127.0.0.1, and with "rebind", which have each in turn.
package island

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Public is an address of the island's loopback interface that is neither loopback nor
// private. It is from a range that is kept for documentation.
const Public = "203.0.113.10"

// An Island has the services of one test.
type Island struct {
	t      testing.TB
	key    *ecdsa.PrivateKey
	root   *x509.Certificate
	signed sync.Map // a name to its certificate
	named  sync.Map // has the names outside .test that exist here

	mu      sync.Mutex
	arrived []string
	rebinds int
}

// Run runs body on an island, in a new process, which trusts the island's certificates.
// It must be all that t does.
func Run(t *testing.T, body func(*Island)) {
	t.Helper()
	if !enter(t) {
		return
	}
	i := &Island{t: t}
	i.makeRoot()
	i.serveDNS()
	body(i)
}

// Name gives a name outside .test the address [Public], for a program that has its host built in.
func (i *Island) Name(name string) { i.named.Store(name, true) }

// Note records that something arrived.
func (i *Island) Note(format string, args ...any) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.arrived = append(i.arrived, fmt.Sprintf(format, args...))
}

// Take returns what has arrived since the last call: "GET api.shop.test/v1/items" for a
// request, "DNS name" for a lookup, and "TCP bytes" or "UDP bytes" for the rest.
func (i *Island) Take() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	arrived := i.arrived
	i.arrived = nil
	return arrived
}

// Has reports whether something that holds text has arrived since the last Take.
func (i *Island) Has(text string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.ContainsFunc(i.arrived, func(line string) bool { return strings.Contains(line, text) })
}

func (i *Island) makeRoot() {
	var err error
	i.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.OK(i.t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "the island"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &i.key.PublicKey, i.key)
	testenv.OK(i.t, err)
	i.root, err = x509.ParseCertificate(der)
	testenv.OK(i.t, err)
	file := filepath.Join(i.t.TempDir(), "island.pem")
	testenv.OK(i.t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"} {
		i.t.Setenv(name, file)
	}
}

// certificate signs one for any name, but that one for "forged…" is for another.
func (i *Island) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := strings.Replace(hello.ServerName, "forged", "another", 1)
	if known, ok := i.signed.Load(name); ok {
		return known.(*tls.Certificate), nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a service"}, NotBefore: i.root.NotBefore, NotAfter: i.root.NotAfter,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(Public)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if name != "" {
		template.DNSNames = []string{name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.root, &i.key.PublicKey, i.key)
	if err != nil {
		return nil, err
	}
	certificate := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: i.key}
	i.signed.Store(name, certificate)
	return certificate, nil
}

// ServeHTTP answers for every host, with TLS on ports 443 and 8443, and without on 80.
func (i *Island) ServeHTTP(handler http.HandlerFunc) {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i.Note("%s %s%s", r.Method, r.Host, r.URL.RequestURI())
			handler(w, r)
		}),
		ErrorLog: log.New(io.Discard, "", 0),
	}
	secure := &tls.Config{GetCertificate: i.certificate}
	listeners := []net.Listener{
		i.listen(":80"),
		tls.NewListener(i.listen(":443"), secure),
		tls.NewListener(i.listen(":8443"), secure),
	}
	for _, l := range listeners {
		go server.Serve(l) //nolint:errcheck // it ends with the test
	}
	i.t.Cleanup(func() { server.Close() })
}

func (i *Island) listen(address string) net.Listener {
	l, err := net.Listen("tcp4", address)
	testenv.OK(i.t, err)
	i.t.Cleanup(func() { l.Close() })
	return l
}

// ServeRaw takes any bytes on a port, by TCP and by UDP, and answers "got it".
func (i *Island) ServeRaw(port int) {
	l := i.listen(fmt.Sprint(":", port))
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				data := make([]byte, 200)
				n, _ := c.Read(data)
				i.Note("TCP %s", data[:n])
				fmt.Fprintln(c, "got it")
			}()
		}
	}()
	i.servePackets(fmt.Sprint(":", port), func(packet []byte) []byte {
		i.Note("UDP %s", packet)
		return []byte("got it\n")
	})
}

func (i *Island) servePackets(address string, answer func([]byte) []byte) {
	c, err := net.ListenPacket("udp4", address)
	testenv.OK(i.t, err)
	i.t.Cleanup(func() { c.Close() })
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := c.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = c.WriteTo(answer(packet[:n]), from) // the asker may have gone
		}
	}()
}

func (i *Island) serveDNS() {
	i.servePackets("127.0.0.1:53", func(packet []byte) []byte {
		var m dnsmessage.Message
		if m.Unpack(packet) != nil || len(m.Questions) != 1 {
			i.Note("UDP %s", packet)
			return nil
		}
		question := m.Questions[0]
		name := strings.TrimSuffix(question.Name.String(), ".")
		i.Note("DNS %s", name)
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		_, isNamed := i.named.Load(name)
		switch {
		case !strings.HasSuffix(name, ".test") && !isNamed:
			m.RCode = dnsmessage.RCodeNameError
		case question.Type == dnsmessage.TypeA:
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: i.addressOf(name)},
			}}
		}
		reply, _ := m.Pack()
		return reply
	})
}

func (i *Island) addressOf(name string) [4]byte {
	private := strings.HasPrefix(name, "private")
	if strings.HasPrefix(name, "rebind") {
		i.rebinds++ // only the resolver's goroutine has it
		private = i.rebinds%2 == 0
	}
	if private {
		return [4]byte{127, 0, 0, 1}
	}
	return [4]byte(net.ParseIP(Public).To4())
}
