package egress_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A tool is an HTTP client whose every connection is handed to a proxy, as the sandbox would.
type tool struct {
	t     *testing.T
	roots *x509.CertPool
	http.Client

	mu      sync.Mutex
	refused []string
}

func newTool(t *testing.T, c egress.Config) *tool {
	x := &tool{t: t, roots: x509.NewCertPool()}
	proxy, err := egress.New(c, func(r egress.Refusal) {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.refused = append(x.refused, r.Op+" "+r.Target)
	})
	testenv.OK(t, err)
	t.Cleanup(proxy.Close)
	env, err := proxy.Trust(t.TempDir(), nil)
	testenv.OK(t, err)
	certificate, err := os.ReadFile(strings.TrimPrefix(env[0], "SSL_CERT_FILE="))
	testenv.OK(t, err)
	x.roots.AppendCertsFromPEM(certificate)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.OK(t, err)
	t.Cleanup(func() { l.Close() })
	x.Transport = &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: x.roots}, DisableCompression: true, DisableKeepAlives: true,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			to, err := netip.ParseAddrPort(address)
			if err != nil {
				_, port, _ := allow.Split(address)
				to = netip.AddrPortFrom(netip.MustParseAddr(island.Public), port)
			}
			ours, err := net.Dial("tcp", l.Addr().String())
			testenv.OK(t, err)
			theirs, err := l.Accept()
			testenv.OK(t, err)
			return ours, proxy.Serve(theirs, to)
		},
	}
	return x
}

// do returns all that the tool can see of the response, or its error. Headers come in pairs.
func (x *tool) do(method, url string, headers ...string) string {
	var seen strings.Builder
	ctx := httptrace.WithClientTrace(x.t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, h textproto.MIMEHeader) error {
		fmt.Fprintln(&seen, h)
		return nil
	}})
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	testenv.OK(x.t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	res, err := x.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	fmt.Fprintln(&seen, res.Status, res.Header, string(body), res.Trailer, err)
	return seen.String()
}

func (x *tool) lastRefusal() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	refused := strings.Join(x.refused, "\n")
	x.refused = nil
	return refused
}

func requestsOn(i *island.Island) []string {
	return slices.DeleteFunc(i.Take(), func(line string) bool { return strings.HasPrefix(line, "DNS ") })
}

func TestOnlyWhatIsAllowedArrives(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close") // so that each request is looked up anew
			if r.URL.Path == "/away" {
				http.Redirect(w, r, "https://evil.test/", http.StatusFound)
			}
		})
		x := newTool(t, egress.Config{Entries: []allow.Entry{
			{Host: "*.shop.test"}, {Host: "private.db.test:8443", PrivateNetwork: true}, {Host: "127.0.0.1:8443"}, {Host: "localhost"},
		}})
		for _, test := range []struct{ method, url, host, sees, arrives, refused string }{
			{method: "GET", url: "https://api.shop.test/a?b=1;c", sees: "200 OK", arrives: "GET api.shop.test/a?b=1;c"},
			{method: "GET", url: "http://api.shop.test/a", sees: "200 OK", arrives: "GET api.shop.test/a"},
			{method: "GET", url: "https://private.db.test:8443/", sees: "200 OK", arrives: "GET private.db.test:8443/"},
			{method: "GET", url: "https://127.0.0.1:8443/", sees: "200 OK", arrives: "GET 127.0.0.1:8443/"},
			{method: "GET", url: "https://localhost/", sees: "200 OK", arrives: "GET localhost/"},
			{method: "POST", url: "https://api.shop.test/a?q", sees: "add it to `read_requests`", refused: "send POST https://api.shop.test/a"},
			{method: "GET", url: "https://evil.test/", sees: "tls:", refused: "contact evil.test"},
			{method: "GET", url: "http://evil.test/", sees: "403 Forbidden", refused: "contact evil.test"},
			{method: "GET", url: "https://api.shop.test:8443/", sees: "tls:", refused: "contact api.shop.test:8443"},
			{method: "GET", url: "https://127.0.0.1/", sees: "403 Forbidden", refused: "contact 127.0.0.1"},
			{method: "GET", url: "https://127.0.0.1/", host: "localhost", sees: "200 OK", arrives: "GET localhost/"},
			{method: "GET", url: "https://127.0.0.1/", host: "api.shop.test", sees: "403 Forbidden", refused: "differs from its TLS name"},
			{method: "GET", url: "https://api.shop.test/away", sees: "tls:", arrives: "GET api.shop.test/away", refused: "contact evil.test"},
			{method: "GET", url: "https://api.shop.test/", host: "www.shop.test", sees: "403 Forbidden", refused: "differs from its TLS name"},
			{method: "GET", url: "https://api.shop.test/", host: "api.shop.test:8443", sees: "403 Forbidden", refused: "differs from its port"},
			{method: "GET", url: "https://private.shop.test/", sees: "403 Forbidden", refused: "private_network"},
			{method: "GET", url: "https://forged.shop.test/", sees: "502 Bad Gateway"},
			{method: "GET", url: "https://rebind.shop.test/", sees: "200 OK", arrives: "GET rebind.shop.test/"},
			{method: "GET", url: "https://rebind.shop.test/", sees: "403 Forbidden", refused: "private_network"},
		} {
			sees := x.do(test.method, test.url, "Host", test.host)
			arrived, refused := strings.Join(requestsOn(i), "\n"), x.lastRefusal()
			if !strings.Contains(sees, test.sees) || arrived != test.arrives || !strings.Contains(refused, test.refused) || refused != "" && test.refused == "" {
				t.Errorf("%+v:\nsees %s\narrived %q\nrefused %q", test, sees, arrived, refused)
			}
		}
	})
}

const token = "made-up/token+0123456789"

func TestASecretGoesToItsHostAndNeverComesBack(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			got := r.Header.Get("Authorization")
			i.Note("with %s", got)
			w.Header().Set("Echo", got)
			switch r.URL.Path {
			case "/early":
				w.WriteHeader(http.StatusEarlyHints)
			case "/trailer":
				w.Header().Set("Trailer", "Late")
				defer w.Header().Set("Late", got)
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				z := gzip.NewWriter(w)
				fmt.Fprint(z, got)
				z.Close()
				return
			case "/brotli":
				w.Header().Set("Content-Encoding", "br")
			case "/pieces":
				for _, letter := range got {
					fmt.Fprintf(w, "%c", letter)
					w.(http.Flusher).Flush()
				}
			case "/large":
				w.Header().Set("Content-Length", strconv.Itoa(100_000+len(got)))
				fmt.Fprint(w, strings.Repeat(" ", 100_000))
			case "/escaped":
				fmt.Fprint(w, strings.ReplaceAll(got, "/", `\/`))
			}
			fmt.Fprint(w, got)
		})
		secret := egress.NewSecret(token)
		bearer := "Bearer " + secret.Placeholder
		x := newTool(t, egress.Config{Secrets: map[string][]egress.Secret{"TOKEN": {secret}}, Entries: []allow.Entry{
			{Host: "api.shop.test", Secrets: []string{"TOKEN"}}, {Host: "cdn.shop.test"}, {Host: "localhost", Secrets: []string{"TOKEN"}},
			{Host: "lan.shop.test", Secrets: []string{"TOKEN"}, PrivateNetwork: true},
		}})
		for _, path := range []string{"/", "/early", "/trailer", "/gzip", "/pieces", "/large", "/escaped"} {
			sees := x.do("GET", "https://api.shop.test"+path, "Authorization", bearer, "Accept-Encoding", "gzip, br", "Range", "bytes=0-20")
			if !i.Has("with Bearer "+token) || strings.Contains(sees, "made-up") || !strings.Contains(sees, bearer+" map[") {
				t.Errorf("%s: %q arrived, and the tool sees %.600s", path, i.Take(), strings.Join(strings.Fields(sees), " "))
			}
			i.Take()
		}
		if sees := x.do("GET", "https://api.shop.test/brotli", "Authorization", bearer); !strings.Contains(sees, "502") || strings.Contains(sees, "made-up") {
			t.Errorf("a body that can't be read: %s", sees)
		}
		encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte("me:" + s)) }
		sees := x.do("GET", "https://api.shop.test/", "Authorization", "Basic "+encode(secret.Placeholder))
		if !i.Has("with Basic "+encode(token)) || strings.Contains(sees, encode(token)[:20]) {
			t.Errorf("Basic: %q arrived, and the tool sees %s", i.Take(), sees)
		}
		i.Take()

		for url, want := range map[string]string{
			"https://cdn.shop.test/": "200 OK", "http://api.shop.test/": "only over TLS", "http://lan.shop.test/": "only over TLS",
		} {
			if sees := x.do("GET", url, "Authorization", bearer); !strings.Contains(sees, want) || i.Has(token) {
				t.Errorf("%s: %q arrived, and the tool sees %s", url, i.Take(), sees)
			}
		}
		x.do("GET", "https://api.shop.test/?key="+secret.Placeholder)
		if i.Has("made-up") {
			t.Errorf("the secret went into a URL: %q", i.Take())
		}
		if sees := x.do("GET", "http://localhost/", "Authorization", bearer); !i.Has(token) {
			t.Errorf("loopback needs no TLS: %s", sees)
		}
	})
}

func TestStreamsPassAsTheyCome(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); w.(http.Flusher).Flush() {
				fmt.Fprintf(w, "data: %s\n", lines.Text())
			}
		})
		secret := egress.NewSecret(token)
		x := newTool(t, egress.Config{
			AnyMethod: true, Secrets: map[string][]egress.Secret{"TOKEN": {secret}}, Entries: []allow.Entry{{Host: "api.shop.test", Secrets: []string{"TOKEN"}}},
		})
		body, send := io.Pipe()
		defer send.Close()
		go fmt.Fprintln(send, 0)
		res, err := x.Post("https://api.shop.test/", "text/plain", body)
		testenv.OK(t, err)
		defer res.Body.Close()
		// Each line is sent only once the one before has come back, so a proxy that buffers would hang.
		lines := bufio.NewScanner(res.Body)
		for n := range 3 {
			if !lines.Scan() || lines.Text() != fmt.Sprint("data: ", n) {
				t.Fatalf("line %d is %q (%v)", n, lines.Text(), lines.Err())
			}
			fmt.Fprintln(send, n+1)
		}
	})
}

func TestTheHostsOwnProxyIsUsed(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(http.ResponseWriter, *http.Request) {})
		company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i.Note("%s %s", r.Method, r.Host)
			far, err := net.Dial("tcp", "127.0.0.1:443")
			testenv.OK(t, err)
			defer far.Close()
			near, _, err := http.NewResponseController(w).Hijack()
			testenv.OK(t, err)
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go io.Copy(far, near) //nolint:errcheck // it ends with the connection
			_, _ = io.Copy(near, far)
		}))
		defer company.Close()
		t.Setenv("HTTPS_PROXY", company.URL)
		x := newTool(t, egress.Config{Entries: []allow.Entry{{Host: "*.shop.test"}}})
		x.do("GET", "https://api.shop.test/")
		x.do("GET", "https://private.shop.test/")
		if got, want := requestsOn(i), []string{"CONNECT api.shop.test:443", "GET api.shop.test/"}; !slices.Equal(got, want) {
			t.Errorf("%q arrived, want %q", got, want)
		}
	})
}

func TestABudgetBoundsWhatIsSent(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(http.ResponseWriter, *http.Request) {})
		var budget egress.Budget
		budget.Limit(2)
		x := newTool(t, egress.Config{Entries: []allow.Entry{{Host: "api.shop.test"}}, Budget: &budget})
		var sees string
		for range 4 {
			sees = x.do("GET", "https://api.shop.test/")
		}
		if arrived := requestsOn(i); len(arrived) != 2 || !budget.Spent() || !strings.Contains(sees, "429") || x.lastRefusal() != "" {
			t.Errorf("%q arrived, and the tool sees %s", arrived, sees)
		}
	})
}

// No connection leaves the test: the proxy gets one end of a pipe.
func TestAWebClientThatSaysNothingHasAskedForItsHost(t *testing.T) {
	for address, want := range map[string]string{
		island.Public + ":443":  egress.OpContact + " " + island.Public,
		island.Public + ":80":   egress.OpContact + " " + island.Public,
		island.Public + ":5432": egress.OpConnect + " " + island.Public + ", port 5432 (egress carries only HTTP)",
	} {
		var got string
		proxy, err := egress.New(egress.Config{Learn: true}, func(r egress.Refusal) { got = r.Op + " " + r.Target })
		testenv.OK(t, err)
		near, far := net.Pipe()
		testenv.OK(t, proxy.Serve(far, netip.MustParseAddrPort(address)))
		near.Close()
		proxy.Close()
		if got != want {
			t.Errorf("%s: %q", address, got)
		}
	}
}

// Each request is refused, so none leaves the test.
func TestARefusalHasItsPartsInFields(t *testing.T) {
	for request, want := range map[string]egress.Refusal{
		"GET / HTTP/1.1\r\nHost: other.test:8080\r\n\r\n": {
			Op: egress.OpContact, Target: "other.test:8080", Host: "other.test",
		},
		"DELETE /v1/cart?id=1 HTTP/1.1\r\nHost: shop.test:8080\r\n\r\n": {
			Op: egress.OpSend, Target: "DELETE http://shop.test:8080/v1/cart",
			Host: "shop.test", EntryHost: "shop.test:8080", Request: "DELETE /v1/cart", OnlyNoRead: true,
		},
		"\x00": {
			Op: egress.OpConnect, Target: "127.0.0.1, port 8080 (egress carries only HTTP)", Host: "127.0.0.1",
		},
	} {
		refusals := make(chan egress.Refusal, 8)
		config := egress.Config{Entries: []allow.Entry{{Host: "shop.test:8080"}}}
		proxy, err := egress.New(config, func(r egress.Refusal) { refusals <- r })
		testenv.OK(t, err)
		near, far := net.Pipe()
		testenv.OK(t, proxy.Serve(far, netip.MustParseAddrPort("127.0.0.1:8080")))
		_, err = near.Write([]byte(request))
		testenv.OK(t, err)
		if got := <-refusals; got != want {
			t.Errorf("%q: %+v", request, got)
		}
		near.Close()
		proxy.Close()
	}
}
