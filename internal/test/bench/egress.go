package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
)

const gigabyte = 1 << 30

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// egressGroup measures against a service on loopback, over TLS.
func egressGroup() {
	page := strings.Repeat(`{"id": 1, "name": "an item"} `, 35)
	service := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/download":
			must(io.CopyN(w, zeros{}, gigabyte))
		case "/upload":
			fmt.Fprint(w, must(io.Copy(io.Discard, r.Body)))
		default:
			fmt.Fprint(w, page)
		}
	}))
	defer service.Close()
	roots := filepath.Join(tmp, "service.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: service.Certificate().Raw})
	check(os.WriteFile(roots, certificate, 0o644))
	check(os.Setenv("SSL_CERT_FILE", roots))
	host := service.Listener.Addr().String()
	startWithEgress(host)
	keptConnection(service, host)
	streaming(host)
}

func startWithEgress(host string) {
	const echo = "command = [\"echo\", \"found\"]\nread_only = true\n"
	s := newSpace("egress", map[string]string{
		"tools/offline.toml": "name = \"offline\"\n" + echo,
		"tools/online.toml":  "name = \"online\"\n" + echo + fmt.Sprintf("egress = [{ host = %q }]\n", host),
	})
	s.trust("offline")
	s.trust("online")
	w := s.open()
	defer w.Close()

	null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))
	defer null.Close()
	var starter confine.Starter
	program := must(exec.LookPath("echo"))
	starting := func(p confine.Profile) func() {
		p.State, p.Scratch = s.home, must(os.MkdirTemp(tmp, ""))
		return func() {
			cmd := exec.Command(program, "found")
			cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = null, null, null, []string{}
			supervisor := must(starter.Start(cmd, p))
			check(cmd.Wait())
			supervisor.Close()
			os.Remove(filepath.Join(p.Scratch, ".toolgrade-ca.pem"))
		}
	}
	t := measure(
		starting(confine.Profile{}),
		starting(confine.Profile{
			Network: confine.NetworkEgress,
			Egress:  egress.Config{Entries: []allow.Entry{{Host: host}}},
		}),
		calling(w.ReadOnly(), dispatch.Call{Name: "offline"}),
		calling(w.ReadOnly(), dispatch.Call{Name: "online"}),
	)
	report("a confined start with egress / without", t[1], t[0], "at most 2")
	report("the whole governed call with egress / without", t[3], t[2], "")

	if lacks("srt") {
		return
	}
	settings := filepath.Join(tmp, "srt.json")
	check(os.WriteFile(settings, []byte(`{"network": {"allowedDomains": ["api.shop.test"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`), 0o644))
	defer fewRounds()()
	t = measure(
		func() { must(s.command("call", "online").Output()) },
		func() {
			cmd := exec.Command("srt", "--settings", settings, "echo", "found")
			cmd.Dir, cmd.Stderr = s.dir, os.Stderr
			must(cmd.Output())
		},
	)
	report("toolgrade call, with egress / sandbox-runtime's srt", t[0], t[1], "")
}

// keptConnection has TLS on both sides of each proxy. Ours also puts a secret in, and looks for it in the answer.
func keptConnection(service *httptest.Server, host string) {
	reverse := &httputil.ReverseProxy{Transport: service.Client().Transport}
	target := must(url.Parse(service.URL))
	reverse.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(target) }
	plain := httptest.NewTLSServer(reverse)
	defer plain.Close()

	secret := egress.NewSecret("made-up-token-0123456789")
	proxy := must(egress.New(egress.Config{
		Entries: []allow.Entry{{Host: host, Paths: []string{"/v1/*"}, Secrets: []string{"TOKEN"}}},
		Secrets: map[string][]egress.Secret{"TOKEN": {secret}},
	}, func(r egress.Refusal) { panic(r.Op + " " + r.Target) }))
	defer proxy.Close()
	dir := must(os.MkdirTemp(tmp, ""))
	must(proxy.Trust(dir, nil))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, ".toolgrade-ca.pem"))))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	// The supervisor has no part in a connection once it is made.
	tool := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			c := must(net.Dial("tcp", listener.Addr().String()))
			return c, proxy.Serve(must(listener.Accept()), netip.MustParseAddrPort(host))
		},
	}}
	defer tool.CloseIdleConnections()

	getting := func(client *http.Client, base string) func() {
		return func() {
			req := must(http.NewRequest(http.MethodGet, base+"/v1/items?page=2", nil))
			req.Header.Set("Authorization", "Bearer "+secret.Placeholder)
			res := must(client.Do(req))
			defer res.Body.Close()
			if size := must(io.Copy(io.Discard, res.Body)); res.StatusCode != http.StatusOK || size < 1000 {
				panic(res.Status)
			}
		}
	}
	t := measure(getting(plain.Client(), plain.URL), getting(tool, service.URL))
	report("a request on a kept connection / a plain ReverseProxy", t[1], t[0], "at most 1.3")
}

// streaming has curl move a gigabyte each way under `toolgrade call`, and then read that process's peak memory.
func streaming(host string) {
	if lacks("curl") {
		return
	}
	script := fmt.Sprintf(`set -e
curl -sSf -H "Authorization: Bearer $TOKEN" -o /dev/null -w '%%{size_download} ' https://%[1]s/download
head -c %[2]d /dev/zero | curl -sSf -T - https://%[1]s/upload
grep VmHWM /proc/$PPID/status`, host, gigabyte)
	s := newSpace("streaming", map[string]string{"tools/move.toml": fmt.Sprintf(`name = "move"
command = ["sh", "-c", %q]
timeout_ms = 300000
writes = []
env = { TOKEN = "made-up-token-0123456789" }
egress = [{ host = %q, secrets = ["TOKEN"] }]
`, script, host)})
	var down, up, kilobytes int
	must(fmt.Sscanf(string(must(s.command("call", "move").Output())), "%d %dVmHWM: %d kB", &down, &up, &kilobytes))
	if down != gigabyte || up != gigabyte {
		panic(fmt.Sprint("bytes were lost: ", down, up))
	}
	report("peak memory of the host, for 1 GB each way / 50 MB", megabytes(kilobytes)/1024, 50, "under 1")
}
