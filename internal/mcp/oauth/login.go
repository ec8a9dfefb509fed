package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Options are the choices for one login.
type Options struct {
	// ClientID is of a client that is registered already, or the URL of its metadata. With none, one is registered.
	ClientID     string
	ClientSecret string      // may be empty
	Scopes       []string    // beside those that the server names, and those of the last login
	Port         int         // of the redirect on loopback; 0 for any
	Header       http.Header // the entry's, which go to the server and nowhere else

	// Show gives the person the page at which to log in.
	Show func(page string)
	// Pasted has the lines that the person types: the address at which their browser ended,
	// if it runs on another machine. It may be nil.
	Pasted <-chan string
}

// Login has a person authorize this program, and saves the tokens. If it fails, an earlier login stays.
func (a Account) Login(ctx context.Context, o Options) error {
	resource, err := canonical(a.URL)
	if err != nil {
		return err
	}
	challenge, private, err := a.challenge(ctx, o.Header)
	if err != nil {
		return err
	}
	back, err := listenForRedirect(o)
	if err != nil {
		return err
	}
	defer back.close()

	earlier, _ := a.load() // a damaged file is about to be replaced
	r := record{Version: version, Endpoint: a.endpoint()}
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back.url, Client: authorizationClient(private), RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		ScopeFilter: func(named []string) []string {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(named, earlier.Scopes, o.Scopes))))
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil || !secure(page) {
				return nil, errors.New("its login page is not an https URL")
			}
			r.Resource = page.Query().Get("resource")
			return back.await(ctx, page)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			r.TokenURL = c.Endpoint.TokenURL
			r.ClientID, r.ClientSecret = c.ClientID, c.ClientSecret
			r.Scopes = c.Scopes
			r.SecretInBody = c.Endpoint.AuthStyle == oauth2.AuthStyleInParams || c.ClientSecret == ""
			r.take(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	identify(config, o)
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	refusal := &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{}, Body: http.NoBody}
	if wider, metadata := findResource(ctx, config.Client, resource, challenge); wider != nil {
		resource = wider
		refusal.Header.Add(authenticate, fmt.Sprintf("Bearer resource_metadata=%q", metadata))
	}
	for _, value := range challenge.Values(authenticate) {
		refusal.Header.Add(authenticate, value)
	}
	if err := handler.Authorize(ctx, &http.Request{URL: resource}, refusal); err != nil {
		return explain(err, challenge != nil, r.Resource != "")
	}
	lock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return a.save(r)
}

// identify chooses among the specification's three ways to be known to an authorization server.
func identify(config *auth.AuthorizationCodeHandlerConfig, o Options) {
	isDocument := strings.HasPrefix(o.ClientID, "https://")
	if o.ClientID != "" && !isDocument {
		config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
		if o.ClientSecret != "" {
			config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
		}
		return
	}
	if isDocument {
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: o.ClientID}
	}
	metadata := &oauthex.ClientRegistrationMetadata{
		ClientName:              "toolgrade",
		RedirectURIs:            []string{config.RedirectURL},
		TokenEndpointAuthMethod: "none",
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		ResponseTypes:           []string{"code"},
	}
	config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: metadata}
}

// explain words the failure of a login. asked says that the server wanted one,
// and shown that it got as far as the person.
func explain(err error, asked, shown bool) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // whose own text may quote the request
		err = fmt.Errorf("the authorization server gave no token (HTTP status %d, %.40q)",
			refusal.Response.StatusCode, refusal.ErrorCode)
	}
	switch {
	case shown:
		return hint.Wrap(err, "try again")
	case !asked:
		err = fmt.Errorf("it asks for no login, and offers none: %s", text.Clip(err.Error(), 300))
		return hint.Wrap(err, "check its url, or give it a token in headers")
	}
	const register = "if it registers no clients, register one with its provider"
	return hint.Command(err, register, register+", and give --client-id and --port")
}

// canonical returns the URL by which an authorization server knows an endpoint: without the parts that may be secret.
func canonical(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil || !secure(u) {
		err := errors.New("its url is neither https nor on this machine, so a token would travel in the clear")
		return nil, hint.Wrap(err, "use its https url")
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: u.Path, RawPath: u.RawPath}, nil
}

func secure(u *url.URL) bool {
	local := strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
	if u.Scheme == "http" {
		return local
	}
	return u.Scheme == "https"
}

// challenge asks the server for its tools with no token, and returns the headers of its
// refusal, or nil if it does not refuse. private says that it is on a private network.
func (a Account) challenge(ctx context.Context, header http.Header) (refusal http.Header, private bool, err error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
		address, ok := c.Conn.RemoteAddr().(*net.TCPAddr)
		private = ok && address.IP.IsPrivate()
	}})
	client := &http.Client{Timeout: requestTime, CheckRedirect: noRedirect}
	for _, probe := range []struct{ method, body string }{
		{http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`},
		{http.MethodGet, ""}, // where the older transport begins
	} {
		req, err := http.NewRequestWithContext(ctx, probe.method, a.URL, strings.NewReader(probe.body))
		if err != nil {
			return nil, false, errors.New("its url is not valid")
		}
		maps.Copy(req.Header, header)
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		resp, err := client.Do(req)
		if err != nil {
			return nil, false, hint.Wrap(errors.Unwrap(err), "check its url") // the cause, less the URL
		}
		resp.Body.Close()
		if resp.StatusCode == http.StatusUnauthorized {
			return resp.Header, private, nil
		}
	}
	return nil, private, nil
}

// authorizationClient returns the client for discovery. The SDK keeps a public server from
// sending it to a private address, unless the client has a dialer of its own.
func authorizationClient(private bool) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if private {
		transport.DialContext = new(net.Dialer).DialContext
	}
	return &http.Client{Transport: transport, Timeout: requestTime}
}

// Refusal returns the error for a response of 401 or 403, with the login that would mend it.
func (a Account) Refusal(resp *http.Response) error {
	var scope string
	// A challenge that is malformed names no scope.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values(authenticate))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			scope = text.Clip(c.Params["scope"], 1000)
		}
	}
	command := "toolgrade login " + text.Word(a.Server)
	if scope != "" {
		command += " --scope=" + text.Word(scope)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		return hint.Command(errors.New("it needs a login (HTTP status 401)"),
			"log in to it, or give it a token in headers", "run `%s`, or give it a token in headers", command)
	}
	return hint.Command(errors.New("it does not allow this (HTTP status 403)"),
		"log in to it with more rights", "for more rights, run `%s`", command)
}
