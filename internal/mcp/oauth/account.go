// Package oauth logs in to a remote MCP server, and keeps the login's token fresh.
//
// [Account.Login] is the one step that needs a person. The official SDK does its discovery,
// registration and PKCE. What it yields is kept in a file, from which any process takes the
// token for each request, so a login or a logout holds at once in a running proxy.
package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Account is the place of one server's login, whether or not there is one.
type Account struct {
	Server string // its name, for messages
	URL    string // its endpoint. A login that was made for another is never used
	File   string
}

const version = 1

// A record is what an Account's file holds.
type record struct {
	Version      int       `json:"version"`
	Endpoint     string    `json:"endpoint"` // a digest, since a URL may hold a secret
	Resource     string    `json:"resource"`
	Scopes       []string  `json:"scopes,omitempty"` // those that were asked for
	TokenURL     string    `json:"token_url"`
	ClientID     string    `json:"client_id"`
	ClientSecret string    `json:"client_secret,omitempty"`
	SecretInBody bool      `json:"secret_in_body,omitempty"`
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RefreshAt    time.Time `json:"refresh_at,omitzero"`
}

// take notes a new token, which is to be refreshed when nine tenths of its life have passed.
func (r *record) take(token *oauth2.Token) {
	r.AccessToken, r.RefreshToken = token.AccessToken, token.RefreshToken
	r.RefreshAt = time.Time{}
	if !token.Expiry.IsZero() {
		r.RefreshAt = token.Expiry.Add(-time.Until(token.Expiry) / 10)
	}
}

func (r *record) due() bool { return !r.RefreshAt.IsZero() && time.Now().After(r.RefreshAt) }

func (a Account) endpoint() string {
	sum := sha256.Sum256([]byte(a.URL))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// load returns the login, or an empty one if there is none for this URL.
func (a Account) load() (record, error) {
	data, err := limit.ReadFile(a.File, limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	var r record
	if err == nil && json.Unmarshal(data, &r) != nil {
		err = fmt.Errorf("%s is damaged", a.File) // the decoder's own error could quote a token
	} else if err == nil && r.Version != version {
		err = fmt.Errorf("%s has the unknown version %d", a.File, r.Version)
	}
	if err != nil || r.Endpoint != a.endpoint() {
		return record{}, a.again(err)
	}
	return r, nil
}

func (a Account) save(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return disk.Replace(a.File, data, 0o600)
}

// lock makes processes take turns at the file. A refresh token may be good for one use only.
func (a Account) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(a.File), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(a.File + ".lock")
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	return lock, err
}

func (a Account) again(err error) error {
	return hint.Command(err, "log in to it again", "run `toolgrade login %s`", text.Word(a.Server))
}

// Logout forgets the login, and reports whether there was one.
func (a Account) Logout(ctx context.Context) (bool, error) {
	lock, err := a.lock(ctx)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	err = os.Remove(a.File)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Token returns the access token to send, or "" if there is no login.
func (a Account) Token(ctx context.Context) (string, error) {
	r, err := a.load()
	if err != nil || !r.due() {
		return r.AccessToken, err
	}
	if fresh, err := a.Renew(ctx, r.AccessToken); err == nil {
		return fresh, nil
	}
	return r.AccessToken, nil // it may still be good. If it is not, the caller's Renew gives the cause
}

// Renew returns a token in place of one that is stale. Another process may have fetched it already.
func (a Account) Renew(ctx context.Context, stale string) (string, error) {
	lock, err := a.lock(ctx)
	if err != nil {
		return "", fmt.Errorf("its login can't be refreshed: %w", err)
	}
	defer lock.Close()
	r, err := a.load()
	switch {
	case err != nil || r.AccessToken != stale:
		return r.AccessToken, err
	case r.RefreshToken == "":
		return "", a.again(errors.New("its login has expired"))
	}
	token, err := r.refresh(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Not the refusal's own text, which may quote the request.
		status := refusal.Response.StatusCode
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			const cause = "its login can't be refreshed now: the authorization server answered with HTTP status %d"
			return "", hint.Wrap(fmt.Errorf(cause, status), "try again later")
		}
		const cause = "its login has ended: the authorization server would not refresh it (HTTP status %d)"
		return "", a.again(fmt.Errorf(cause, status))
	}
	if err != nil {
		return "", hint.Wrap(fmt.Errorf("its login can't be refreshed now: %w", err), "try again later")
	}
	r.take(token)
	return r.AccessToken, a.save(r)
}

// requestTime bounds one request to an authorization server.
const requestTime = 20 * time.Second

// refresh is not cancelled with its caller: an answer that is lost takes the login with it.
func (r *record) refresh(ctx context.Context) (*oauth2.Token, error) {
	// The oauth2 package's own refresh can't name the resource, as MCP requires.
	request := clientcredentials.Config{
		ClientID: r.ClientID, ClientSecret: r.ClientSecret, TokenURL: r.TokenURL,
		EndpointParams: url.Values{
			"grant_type":    {"refresh_token"},
			"refresh_token": {r.RefreshToken},
			"resource":      {r.Resource},
		},
	}
	if r.SecretInBody {
		request.AuthStyle = oauth2.AuthStyleInParams
	}
	client := &http.Client{Timeout: requestTime, CheckRedirect: noRedirect}
	return request.Token(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client))
}

// noRedirect keeps a secret from following a redirect to another host.
func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
