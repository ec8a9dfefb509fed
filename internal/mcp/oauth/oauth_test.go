package oauth_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func account(t *testing.T) (oauth.Account, *mcptest.Protected) {
	server := mcptest.Protect(t, http.NotFoundHandler())
	return oauth.Account{Server: "shop", URL: server.URL, File: filepath.Join(t.TempDir(), "logins", "shop.json")}, server
}

// visit returns the status and the Location of a page, and follows no redirect.
func visit(t *testing.T, page string) (int, string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page, nil)
	OK(t, err)
	resp, err := http.DefaultTransport.RoundTrip(req)
	OK(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header.Get("Location")
}

func browser(t *testing.T, scopes ...string) oauth.Options {
	return oauth.Options{Scopes: scopes, Show: func(page string) {
		_, back := visit(t, page)
		visit(t, back)
	}}
}

func token(t *testing.T, a oauth.Account) string {
	t.Helper()
	token, err := a.Token(t.Context())
	OK(t, err)
	return token
}

func TestALoginLastsUntilALogout(t *testing.T) {
	a, server := account(t)
	OK(t, a.Login(t.Context(), browser(t, "write")))
	OK(t, a.Login(t.Context(), browser(t, "admin")))
	if got := server.Scopes(token(t, a)); got != "admin read write" {
		t.Errorf("two logins have the scopes %q", got)
	}
	if info, err := os.Stat(a.File); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	for _, want := range []bool{true, false} {
		if had, err := a.Logout(t.Context()); err != nil || had != want || token(t, a) != "" {
			t.Errorf("logging out gave %v, %v", had, err)
		}
	}
}

func TestATokenGoesOnlyToItsOwnURL(t *testing.T) {
	a, _ := account(t)
	OK(t, a.Login(t.Context(), browser(t)))
	a.URL += "/elsewhere"
	if got := token(t, a); got != "" {
		t.Errorf("another URL gets %q", got)
	}
	a.URL = "http://shop.test/mcp"
	Says(t, a.Login(t.Context(), browser(t)), "in the clear")
}

func TestASecretInTheURLIsNeitherSentOnNorKept(t *testing.T) {
	a, _ := account(t)
	a.URL += "?key=sesame"
	o, shown := browser(t), ""
	follow := o.Show
	o.Show = func(page string) {
		shown = page
		follow(page)
	}
	OK(t, a.Login(t.Context(), o))
	kept, err := os.ReadFile(a.File)
	if err != nil || strings.Contains(shown+string(kept), "sesame") {
		t.Errorf("it showed %s, and kept %s, %v", shown, kept, err)
	}
}

func TestPastingWhereThereIsNoBrowser(t *testing.T) {
	for says, edit := range map[string]func(page, back string) string{
		"":                func(_, back string) string { return " '" + back + "'\r" },
		"not the address": func(page, _ string) string { return page },
		"ended":           func(_, back string) string { return strings.Replace(back, "state=", "state=x", 1) },
		"declined":        func(_, back string) string { return strings.Replace(back, "code=", "error=", 1) },
		"issuer":          func(_, back string) string { return back + "&iss=https://other.test" },
		"invalid_grant":   func(_, back string) string { return strings.Replace(back, "code=", "code=x", 1) },
	} {
		a, _ := account(t)
		pasted := make(chan string, 2)
		err := a.Login(t.Context(), oauth.Options{Pasted: pasted, Show: func(page string) {
			_, back := visit(t, page)
			pasted <- ""
			pasted <- edit(page, back)
		}})
		if says == "" {
			OK(t, err)
		} else {
			Says(t, err, says)
		}
		if (token(t, a) != "") != (says == "") || err != nil && strings.Contains(err.Error(), "code_verifier") {
			t.Errorf("%s: %v, and the token %q", says, err, token(t, a))
		}
	}
}

func TestAStrayRequestDoesNotEndALogin(t *testing.T) {
	a, _ := account(t)
	OK(t, a.Login(t.Context(), oauth.Options{Show: func(page string) {
		_, back := visit(t, page)
		address, _, _ := strings.Cut(back, "?")
		if status, _ := visit(t, address+"?code=planted&state=guessed"); status != http.StatusBadRequest {
			t.Errorf("a stray request got %d", status)
		}
		visit(t, back)
	}}))
}

func TestManyRenewalsRefreshOnce(t *testing.T) {
	a, server := account(t)
	OK(t, a.Login(t.Context(), browser(t)))
	stale := token(t, a)
	server.Expire()
	var renewing sync.WaitGroup
	for range 8 {
		renewing.Go(func() {
			if fresh, err := a.Renew(t.Context(), stale); err != nil || server.Scopes(fresh) != "read" {
				t.Errorf("got %q, %v", fresh, err)
			}
		})
	}
	renewing.Wait()
	if n := server.Refreshes(); n != 1 {
		t.Errorf("it refreshed %d times", n)
	}

	server.Revoke()
	_, err := a.Renew(t.Context(), token(t, a))
	Says(t, err, "has ended", "toolgrade login shop")
	if strings.Contains(err.Error(), "secret-") {
		t.Errorf("the error has a token: %v", err)
	}
}

func TestATokenIsRefreshedBeforeItExpires(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	a, server := account(t)
	server.SetLife(1)
	OK(t, a.Login(t.Context(), browser(t)))
	server.SetLife(3600)
	Eventually(t, "it is refreshed", func() bool { return token(t, a) != "" && server.Refreshes() == 1 })
}

func TestWhatALoginCannotDo(t *testing.T) {
	a, _ := account(t)
	OK(t, os.MkdirAll(filepath.Dir(a.File), 0o700))
	OK(t, os.WriteFile(a.File, []byte(`{"access_token":secret-1`), 0o600))
	_, err := a.Token(t.Context())
	Says(t, err, "damaged", "toolgrade login shop")
	OK(t, a.Login(t.Context(), browser(t)))

	open := httptest.NewServer(http.NotFoundHandler())
	defer open.Close()
	a.URL = open.URL
	Says(t, a.Login(t.Context(), browser(t)), "asks for no login")
}

// A server's challenge stays one word of the command that a person is told to run.
func FuzzRefusal(f *testing.F) {
	f.Add(`Bearer scope="a b'; rm x", error="insufficient_scope"`)
	f.Add(`Basic realm="\`)
	f.Fuzz(func(t *testing.T, challenge string) {
		resp := &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Www-Authenticate": {challenge}}}
		next := hint.Terminal.Next(oauth.Account{Server: "shop"}.Refusal(resp))
		_, scope, _ := strings.Cut(strings.TrimSuffix(next, "`"), " --scope=")
		bare := !strings.HasPrefix(scope, "'")
		if bare && strings.ContainsAny(scope, " ;$`'\"") || strings.ContainsAny(next, "\n\x1b") || !bare && strings.Count(strings.ReplaceAll(scope, `'\''`, ""), "'") != 2 {
			t.Errorf("%s gives %s", url.QueryEscape(challenge), next)
		}
	})
}

func TestAServerMayNameItselfByAPathAboveItsEndpoint(t *testing.T) {
	for name, covers := range map[string]bool{
		"ORIGIN/": true, "ORIGIN": true, "ORIGIN/mcp/": true,
		"ORIGIN/other": false, "ORIGIN/m": false, "ORIGIN/mcp/more": false, "https://other.test/": false,
	} {
		a, server := account(t)
		server.Resource = strings.Replace(name, "ORIGIN", strings.TrimSuffix(server.URL, "/mcp"), 1)
		err := a.Login(t.Context(), browser(t))
		if (err == nil) != covers {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil {
			_, err = a.Renew(t.Context(), token(t, a))
			OK(t, err)
		}
	}
}
