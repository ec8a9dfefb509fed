package mcptest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// A Protected is a remote server behind OAuth, with its authorization server, on loopback.
// Its user agrees to every login. A refresh token is good for one use, and every token starts with "secret-".
type Protected struct {
	URL      string // of the MCP endpoint
	Resource string // the name that its metadata gives it. It is URL, unless it is set before a login

	mu        sync.Mutex
	life      int                   // of a token, in seconds
	scope     string                // that a request needs
	codes     map[string]url.Values // the request behind each code
	access    map[string]string     // the scopes of each token
	refresh   map[string]string
	refreshes int
}

// Protect serves an MCP endpoint to those who have logged in.
func Protect(t testing.TB, endpoint http.Handler) *Protected {
	p := &Protected{life: 3600, codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{}}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	base := server.URL
	p.URL = base + "/mcp"
	p.Resource = p.URL
	mux.HandleFunc("/resource", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{
			"resource":              p.Resource,
			"authorization_servers": []string{base},
			"scopes_supported":      []string{"read"},
		})
	})
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{
			"issuer":                           base,
			"authorization_endpoint":           base + "/authorize",
			"token_endpoint":                   base + "/token",
			"registration_endpoint":            base + "/register",
			"code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusCreated, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	mux.HandleFunc("/authorize", p.authorize)
	mux.HandleFunc("/token", p.token)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		scopes, known := p.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		needed := p.scope
		p.mu.Unlock()
		switch {
		case !known:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/resource"`, base))
			http.Error(w, "unknown: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case needed != "" && !slices.Contains(strings.Fields(scopes), needed):
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, needed))
			w.WriteHeader(http.StatusForbidden)
		default:
			endpoint.ServeHTTP(w, r)
		}
	})
	return p
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func (p *Protected) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, code := r.URL.Query(), rand.Text()
	p.codes[code] = asked
	query := url.Values{"code": {code}, "state": asked["state"]}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+query.Encode(), http.StatusFound)
}

func (p *Protected) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	scopes, good := p.refresh[r.FormValue("refresh_token")]
	delete(p.refresh, r.FormValue("refresh_token"))
	if good {
		p.refreshes++
	} else if asked := p.codes[r.FormValue("code")]; asked != nil {
		scopes = asked.Get("scope")
		good = asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
	}
	if !good || r.FormValue("resource") != p.Resource || r.FormValue("client_id") != "registered" {
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": r.Form.Encode()})
		return
	}
	access, refresh := "secret-"+rand.Text(), "secret-"+rand.Text()
	p.access[access], p.refresh[refresh] = scopes, scopes
	reply(w, http.StatusOK, map[string]any{
		"access_token":  access,
		"refresh_token": refresh,
		"token_type":    "Bearer",
		"expires_in":    p.life,
	})
}

// SetLife sets the seconds for which later tokens say that they are good.
func (p *Protected) SetLife(seconds int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.life = seconds
}

// Need makes every request need a scope.
func (p *Protected) Need(scope string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scope = scope
}

// Expire ends every access token.
func (p *Protected) Expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
}

// Revoke ends every token.
func (p *Protected) Revoke() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
	clear(p.refresh)
}

// Refreshes counts the refresh tokens that were used.
func (p *Protected) Refreshes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refreshes
}

// Scopes returns those of an access token, sorted: a client may ask for them in any order.
func (p *Protected) Scopes(token string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(p.access[token]))), " ")
}
