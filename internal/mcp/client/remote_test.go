package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func dial(t *testing.T, url string) *client.Client {
	return newClient(t, client.Config{Endpoint: func() (string, http.Header, error) { return url, http.Header{"X-Key": {"sesame"}}, nil }})
}

func session(t *testing.T, c *client.Client) *client.Session {
	t.Helper()
	s, err := c.Session(t.Context(), nil)
	OK(t, err)
	return s
}

// on returns a server with a script for one method.
func on(method string, script func(*mcptest.Request)) *mcptest.Scripted {
	return &mcptest.Scripted{Script: func(r *mcptest.Request) {
		if r.Method == method {
			script(r)
		}
	}}
}

func call(t *testing.T, c *client.Client) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	result, err := session(t, c).Call(ctx, work, []byte("{}"), true)
	return result.Text, err
}

func works(t *testing.T, c *client.Client) {
	t.Helper()
	if text, err := call(t, c); text != "done" || err != nil {
		t.Fatalf("got %q, %v", text, err)
	}
}

func names(t *testing.T, s *client.Session) string {
	t.Helper()
	l, err := s.Tools(t.Context())
	OK(t, err)
	var names []string
	for _, c := range l.Tools {
		names = append(names, c.LocalName())
	}
	return strings.Join(names, " ")
}

func tool(name string) string { return strings.Replace(mcptest.Work, "work", name, 1) }

func TestAForgottenSessionIsReplaced(t *testing.T) {
	for _, c := range []struct {
		status          int
		body            string
		notSent, renews bool
	}{
		{404, "", true, true},
		{400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`, true, true},
		{400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: Server not initialized"}}`, true, true},
		{400, "Invalid session", true, true},
		{400, "Bad Request", false, true},
		{400, `{"jsonrpc":"2.0","id":3,"error":{"code":-32603,"message":"the tool's own session has failed"}}`, false, false},
	} {
		server := on("tools/call", func(r *mcptest.Request) {
			if r.Count == 1 {
				r.Reply(c.status, c.body)
			}
		})
		shop := dial(t, server.Start(t))
		_, err := call(t, shop)
		works(t, shop)
		if err == nil || errors.Is(err, client.ErrNotSent) != c.notSent || (server.Count("initialize") == 2) != c.renews {
			t.Errorf("%d %s: %v, and %d sessions", c.status, c.body, err, server.Count("initialize"))
		}
	}
}

func TestACallInFlightOutlastsItsForgottenSession(t *testing.T) {
	refused := make(chan struct{})
	server := on("tools/call", func(r *mcptest.Request) {
		if r.Count == 1 {
			<-refused
		} else {
			r.Reply(http.StatusNotFound, "")
		}
	})
	c := dial(t, server.Start(t))
	go func() {
		defer close(refused)
		Eventually(t, "the first is in flight", func() bool { return server.Count("tools/call") == 1 })
		_, _ = call(t, c)
	}()
	works(t, c)
}

func TestABadResponseEndsItsCallWithTheCause(t *testing.T) {
	for cause, script := range map[string]func(*mcptest.Request){
		"not valid JSON":  func(r *mcptest.Request) { r.Reply(200, "<html>") },
		"empty":           func(r *mcptest.Request) { r.Reply(202, "") },
		"a notification":  func(r *mcptest.Request) { r.Reply(200, `{"jsonrpc":"2.0","method":"notifications/message"}`) },
		"HTTP status 502": func(r *mcptest.Request) { r.Reply(502, "<html>") },
		"no result":       func(r *mcptest.Request) { r.Stream(": bye\n\n") },
		"oops ${KEY}":     func(r *mcptest.Request) { r.Stream("data: oops sesame\n\n") },
		"not be resumed":  func(r *mcptest.Request) { r.Stream("id: 1\ndata:\n\n") },
		"invalid character 'N'": func(r *mcptest.Request) {
			r.Send(`"id":` + r.ID + `,"result":NaN`)
			r.Hold()
		},
		"no request had": func(r *mcptest.Request) {
			r.Send(`"id":999,"result":{}`)
			r.Hold()
		},
	} {
		server := on("tools/call", script)
		_, err := call(t, dial(t, server.Start(t)))
		if !errors.Is(err, contract.ErrLost) || !strings.Contains(err.Error(), cause) || server.Count("tools/call") != 1 {
			t.Errorf("got %v after %d calls; want %q", err, server.Count("tools/call"), cause)
		}
	}
}

func TestEveryPageIsListed(t *testing.T) {
	for want, pages := range map[string]map[string]string{
		"a b":   {``: `[` + tool("a") + `],"nextCursor":""`, `""`: `[` + tool("b") + `]`},
		"a b c": {``: `[` + tool("a") + `],"nextCursor":0`, `0`: `[` + tool("b") + `],"nextCursor":"0"`, `"0"`: `[` + tool("c") + `],"nextCursor":0`},
		"same":  {``: `[` + tool("same") + `],"nextCursor":""`, `""`: `[` + tool("same") + `],"nextCursor":""`},
		"only":  {``: `[` + tool("only") + `],"nextCursor":""`},
	} {
		server := on("tools/list", func(r *mcptest.Request) {
			if page, known := pages[r.Param("cursor")]; known {
				r.Result(`{"tools":` + page + `}`)
			} else {
				r.Fail(200, `{"code":-32602,"message":"invalid cursor"}`)
			}
		})
		if got := names(t, session(t, dial(t, server.Start(t)))); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

func TestAListLastsForItsTimeToLive(t *testing.T) {
	for _, c := range []struct {
		ttl, capabilities string
		lists             int
	}{
		{"0", "", 2}, {"-5", "", 2}, {"1", `{"tools":{"listChanged":true}}`, 2}, {"600000", "", 1}, {"1e99", "", 1}, {"0", `{"tools":{"listChanged":true}}`, 1},
	} {
		server := on("tools/list", func(r *mcptest.Request) { r.Result(`{"tools":[],"ttlMs":` + c.ttl + `}`) })
		server.Capabilities = c.capabilities
		s := session(t, dial(t, server.Start(t)))
		for range 5 { // watching is no reason to ask
			names(t, s)
			time.Sleep(time.Millisecond)
		}
		s.Expire(0)
		names(t, s)
		if got := server.Count("tools/list"); got != c.lists {
			t.Errorf("ttlMs %s with %s: %d listings", c.ttl, c.capabilities, got)
		}
	}
}

func TestAToolWithABadHeaderMarkIsLeftOut(t *testing.T) {
	server := on("tools/list", func(r *mcptest.Request) {
		r.Result(`{"tools":[` + mcptest.Work + `,{"name":"bad","inputSchema":{"type":"object","properties":{"a":{"type":"number","x-mcp-header":"A"}}}}]}`)
	})
	server.Modern = true
	s := session(t, dial(t, server.Start(t)))
	if got := names(t, s); got != "work" || len(s.Listed().Problems) != 1 {
		t.Errorf("it lists %q, with %v", got, s.Listed().Problems)
	}
}

func TestTheStreamForNoticesIsKeptOpen(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	var mu sync.Mutex
	var times []time.Time
	resumedAt := make(chan string, 1)
	server := on("GET", func(r *mcptest.Request) {
		mu.Lock()
		times = append(times, time.Now())
		mu.Unlock()
		switch r.Count {
		case 1:
			r.Header.Set("Retry-After", "1")
			r.Reply(http.StatusServiceUnavailable, "")
		case 2:
			r.Stream("retry: 1500\rid: é 7\rdata: \r\r")
		default:
			resumedAt <- r.HTTP.Header.Get("Last-Event-Id") + r.Ask("ping", "{}")
		}
	})
	session(t, dial(t, server.Start(t)))
	Eventually(t, "it has connected again", func() bool { return len(resumedAt) > 0 })
	mu.Lock()
	defer mu.Unlock()
	if got := <-resumedAt; !strings.HasPrefix(got, `é 7{"jsonrpc":"2.0","id":"asked","result"`) || times[1].Sub(times[0]) < time.Second || times[2].Sub(times[1]) < 1500*time.Millisecond {
		t.Errorf("it resumed with %s, at %v", got, times)
	}
}

func TestACallsStreamIsResumed(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	var id atomic.Value
	server := &mcptest.Scripted{Script: func(r *mcptest.Request) {
		switch resumes := r.HTTP.Header.Get("Last-Event-Id") == "1"; {
		case r.Method == "tools/call":
			id.Store(r.ID)
			r.Stream("id: 1\ndata:\n\n")
		case resumes && r.Count == 2:
			r.Reply(http.StatusServiceUnavailable, "")
		case resumes:
			r.Stream("data: " + strings.Replace(answer(done), "@", id.Load().(string), 1) + "\r\r")
			r.Hold()
		}
	}}
	works(t, dial(t, server.Start(t)))
}

func TestRetryAfterIsKept(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	server := on("tools/call", func(r *mcptest.Request) {
		if wait := map[int]string{1: "1", 3: "120"}[r.Count]; wait != "" {
			r.Header.Set("Retry-After", wait)
			r.Reply(http.StatusTooManyRequests, "")
		}
	})
	c, began := dial(t, server.Start(t)), time.Now()
	works(t, c)
	if took := time.Since(began); took < time.Second {
		t.Errorf("it waited %v", took)
	}
	for range 2 {
		_, err := call(t, c)
		Says(t, err, "429", "try again in")
		if errors.Is(err, contract.ErrLost) || server.Count("tools/call") != 3 {
			t.Errorf("%v, after %d calls", err, server.Count("tools/call"))
		}
	}
}

func TestASlowRemoteIsNotTakenForAnOlderOne(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	server := on("server/discover", func(*mcptest.Request) { time.Sleep(1500 * time.Millisecond) })
	server.Modern = true
	if s := session(t, dial(t, server.Start(t))); !s.Modern() || server.Count("initialize") > 0 {
		t.Error("it sent initialize")
	}
}

func TestTheOlderTransport(t *testing.T) {
	server := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return mcptest.SDK() }, nil))
	t.Cleanup(server.Close)
	c := dial(t, server.URL+"/sse")
	for range 2 {
		s := session(t, c)
		l, err := s.Tools(t.Context())
		OK(t, err)
		grow, _ := l.Find("shop__grow")
		result, err := s.Call(t.Context(), grow, []byte(`{"name":"you"}`), true)
		if err != nil || !strings.Contains(result.Text, "hello you") {
			t.Fatalf("got %q, %v", result.Text, err)
		}
		Eventually(t, "the notice has come", func() bool { return strings.Contains(names(t, s), "grown") })
		server.CloseClientConnections()
		Eventually(t, "the session has ended", func() bool { return c.Running() == nil })
	}
}

func TestHeadersGoToNoOtherOrigin(t *testing.T) {
	other := new(mcptest.Scripted)
	elsewhere := other.Start(t)
	for says, script := range map[string]func(*mcptest.Request){
		"another origin": func(r *mcptest.Request) {
			if r.Method != "GET" {
				r.Reply(http.StatusMethodNotAllowed, "")
				return
			}
			r.Stream("event: endpoint\ndata: " + elsewhere + "\n\n")
			Eventually(t, "the client has left, or gone there", func() bool { return r.HTTP.Context().Err() != nil || other.Count("initialize") > 0 })
		},
		"307": func(r *mcptest.Request) {
			r.Header.Set("Location", elsewhere)
			r.Reply(http.StatusTemporaryRedirect, "")
		},
	} {
		_, err := dial(t, (&mcptest.Scripted{Script: script}).Start(t)).Session(t.Context(), nil)
		if other.Count("initialize") > 0 {
			t.Fatal("the other origin was reached")
		}
		Says(t, err, says)
	}
}

func TestASubscriptionOutlastsItsSession(t *testing.T) {
	server := on("resources/subscribe", func(r *mcptest.Request) { r.Result("{}") })
	c := dial(t, server.Start(t))
	_, err := session(t, c).Request(t.Context(), "resources/subscribe", rawjson.Object{}.With("uri", []byte(`"test://a"`)))
	OK(t, err)
	c.Stop()
	session(t, c)
	if n := server.Count("resources/subscribe"); n != 2 {
		t.Errorf("it subscribed %d times", n)
	}
}

func TestALoginIsUsedRefreshedAndKeptOutOfErrors(t *testing.T) {
	echo := on("tools/call", func(r *mcptest.Request) {
		if r.Count == 3 {
			r.Fail(200, fmt.Sprintf(`{"code":-32603,"message":%q}`, r.HTTP.Header.Get("Authorization")))
		}
	})
	server := mcptest.Protect(t, echo)
	account := oauth.Account{Server: "shop", URL: server.URL, File: filepath.Join(t.TempDir(), "login")}
	login := func(scopes ...string) {
		OK(t, account.Login(t.Context(), oauth.Options{Scopes: scopes, Show: func(page string) {
			resp, err := http.Get(page)
			OK(t, err)
			resp.Body.Close()
		}}))
	}
	c := newClient(t, client.Config{LoginFile: account.File, Endpoint: func() (string, http.Header, error) { return server.URL, nil, nil }})
	for range 4 { // into a long back-off, which a login ends
		_, err := c.Session(t.Context(), nil)
		Says(t, err, "needs a login", "`toolgrade login shop`")
	}
	login()
	works(t, c)
	server.Expire()
	works(t, c)
	_, err := call(t, c)
	Says(t, err, "Bearer [token]")

	server.Need("write")
	_, err = call(t, c)
	Says(t, err, "`toolgrade login shop --scope=write`")
	login("write")
	works(t, c)

	server.Revoke()
	_, err = call(t, c)
	Says(t, err, "has ended", "`toolgrade login shop`")
	if errors.Is(err, contract.ErrLost) {
		t.Error("a refused call has an unknown outcome")
	}
}

func TestOnlyASilentServerGivesErrSilent(t *testing.T) {
	connect := func(script func(*mcptest.Request), patience time.Duration) error {
		c := dial(t, (&mcptest.Scripted{Script: script}).Start(t))
		c.Patience = patience
		_, err := c.Session(t.Context(), nil)
		return err
	}
	if err := connect((*mcptest.Request).Hold, 10*time.Millisecond); !errors.Is(err, client.ErrSilent) {
		t.Errorf("a silent server gave %v", err)
	}
	quotes := func(r *mcptest.Request) { r.Reply(http.StatusBadGateway, "it did not answer within 1s") }
	if err := connect(quotes, time.Hour); err == nil || errors.Is(err, client.ErrSilent) {
		t.Errorf("a server that answered gave %v", err)
	}
}
