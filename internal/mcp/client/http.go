package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/oauth"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A remote is the link over HTTP. This file has what every request needs: the entry's
// headers, a login's token, and patience with a server that limits requests.
type remote struct {
	*Session
	url     string
	header  http.Header
	account *oauth.Account // nil if the entry has an Authorization of its own, or no place for a login
	http    *http.Client
	id      atomic.Pointer[string] // of the session, in the older revisions
	inbox   atomic.Pointer[string] // where messages go, if the server has only the HTTP+SSE transport
}

func (s *Session) dial() (err error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}
	r := &remote{Session: s, http: &http.Client{Transport: transport, CheckRedirect: sameOrigin}}
	r.url, r.header, err = s.client.Endpoint()
	if s.client.LoginFile != "" && r.header.Get("Authorization") == "" {
		r.account = &oauth.Account{Server: s.client.Name, URL: r.url, File: s.client.LoginFile}
	}
	s.link = r
	context.AfterFunc(s.ctx, transport.CloseIdleConnections)
	return err
}

// sameOrigin keeps the headers, which may be secret, from reaching a host that init did not show.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	same := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	if !same || next.Method != first.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// A request is what to send to the server over HTTP.
type request struct {
	method string
	body   []byte
	header http.Header
}

// maxLimited bounds how often one request is made again after a 429.
const maxLimited = 3

// do makes a request. It makes it again only after a 401 or a 429, which say that the server has not acted.
func (r *remote) do(ctx context.Context, req request) (*http.Response, error) {
	var token string
	var err error
	if r.account != nil {
		token, err = r.account.Token(ctx)
	}
	for renewed, limited := false, 0; err == nil; {
		if err := r.awaitTurn(ctx); err != nil {
			return nil, err
		}
		resp, failure := r.try(ctx, req, token)
		switch {
		case failure != nil:
			return nil, failure
		case resp.StatusCode == http.StatusUnauthorized && token != "" && !renewed:
			renewed = true
			token, err = r.account.Renew(ctx, token)
		case resp.StatusCode == http.StatusTooManyRequests && req.method == http.MethodPost:
			until := time.Now().Add(retryAfter(resp, time.Second<<limited))
			r.client.limitedUntil.Store(&until)
			limited++
			if limited > maxLimited {
				err = limitedFor(time.Until(until))
			}
		default:
			return resp, nil
		}
		resp.Body.Close()
	}
	return nil, r.failure(err)
}

// awaitTurn keeps to the server's last Retry-After. It fails at once where the wait would outlast the request.
func (r *remote) awaitTurn(ctx context.Context) error {
	until := r.client.limitedUntil.Load()
	if until == nil || time.Now().After(*until) {
		return nil
	}
	deadline, set := ctx.Deadline()
	tooLate := set && until.After(deadline)
	if tooLate || time.Until(*until) > limit.MaxTimeout {
		return r.failure(limitedFor(time.Until(*until)))
	}
	if !sleep(ctx, time.Until(*until)) {
		return r.failure(errWithdrawn)
	}
	return nil
}

func limitedFor(wait time.Duration) error {
	wait = max(wait, time.Second).Round(time.Second)
	return hint.Wrap(errors.New("it limits requests (HTTP status 429)"), "try again in %v", wait)
}

// retryAfter returns the wait that a response asks for, up to an hour.
func retryAfter(resp *http.Response, otherwise time.Duration) time.Duration {
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, time.Hour)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(time.Until(date), time.Hour)
	}
	return otherwise
}

func (r *remote) try(ctx context.Context, req request, token string) (*http.Response, error) {
	target := r.url
	if inbox := r.inbox.Load(); inbox != nil {
		target = *inbox
	}
	out, err := http.NewRequestWithContext(ctx, req.method, target, bytes.NewReader(req.body))
	if err != nil {
		return nil, r.failure(errors.New("its url is not valid"))
	}
	maps.Copy(out.Header, r.header)
	out.Header.Set("Accept", "text/event-stream")
	if req.method != http.MethodGet {
		out.Header.Set("Accept", "application/json, text/event-stream")
		out.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		r.token.Store(&token)
		out.Header.Set("Authorization", "Bearer "+token)
	}
	if v := r.revision(); v != "" {
		out.Header.Set(wire.HeaderVersion, v)
	}
	if id := r.id.Load(); id != nil {
		out.Header.Set(wire.HeaderSession, *id)
	}
	maps.Copy(out.Header, req.header)
	resp, err := r.http.Do(out)
	if err == nil {
		return resp, nil
	}
	cause := errors.New(r.redact(errors.Unwrap(err).Error())) // with no URL
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return nil, r.failure(cause)
	}
	return nil, r.lost(cause)
}

// unauthorized is the error for a response of 401 or 403.
func (r *remote) unauthorized(resp *http.Response) error {
	if r.account != nil {
		return r.failure(r.account.Refusal(resp))
	}
	err := fmt.Errorf("it refused the request (HTTP status %d)", resp.StatusCode)
	return r.failure(hint.Wrap(err, "check the Authorization in its headers"))
}

func isStream(resp *http.Response) bool {
	kind := strings.ToLower(resp.Header.Get("Content-Type"))
	return resp.StatusCode == http.StatusOK && strings.HasPrefix(kind, "text/event-stream")
}

func (r *remote) hangUp() {
	if r.id.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, grace)
	defer cancel()
	if resp, err := r.do(ctx, request{method: http.MethodDelete}); err == nil {
		resp.Body.Close()
	}
}
