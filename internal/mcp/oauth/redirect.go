package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// A redirect is the address on loopback to which the browser brings the outcome of a login.
type redirect struct {
	url      string
	listener net.Listener
	show     func(page string)
	pasted   <-chan string
}

func listenForRedirect(o Options) (*redirect, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.Port)))
	if err != nil {
		return nil, hint.Command(err, "choose another port", "give another --port")
	}
	return &redirect{"http://" + listener.Addr().String() + "/callback", listener, o.Show, o.Pasted}, nil
}

func (r *redirect) close() { r.listener.Close() }

// loginTime is how long a person has to log in.
const loginTime = 10 * time.Minute

// await shows the page, and returns what the browser brings back or the person pastes.
func (r *redirect) await(ctx context.Context, page *url.URL) (*auth.AuthorizationResult, error) {
	state := page.Query().Get("state")
	brought := make(chan url.Values, 1)
	receive := func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Query().Get("state") != state { // any web page can send a request here
			http.Error(w, "This is not the login that toolgrade is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You may close this page. The terminal says whether you are logged in.")
		select {
		case brought <- req.URL.Query():
		default:
		}
	}
	server := &http.Server{ReadHeaderTimeout: requestTime, Handler: http.HandlerFunc(receive)}
	go server.Serve(r.listener) //nolint:errcheck // it ends with the Shutdown below
	defer func() {
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(soon) // a browser may hold a connection open
	}()

	r.show(page.String())
	late := time.After(loginTime)
	for pasted := r.pasted; ; {
		select {
		case query := <-brought:
			return outcome(query)
		case line, open := <-pasted:
			if !open {
				pasted = nil
			} else if strings.TrimSpace(line) != "" {
				return pastedOutcome(line, state)
			}
		case <-late:
			return nil, fmt.Errorf("no one logged in within %v", loginTime)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func pastedOutcome(line, state string) (*auth.AuthorizationResult, error) {
	address, err := url.Parse(strings.Trim(line, " \t\r\n\"'<>"))
	if err != nil || address.Query().Get("state") != state || address.Query().Has("code_challenge") {
		return nil, errors.New("that is not the address at which this login ended, which starts with http://127.0.0.1")
	}
	return outcome(address.Query())
}

// outcome leaves the issuer for the SDK to check. A refusal's own words are not shown,
// since nothing has checked who sent it.
func outcome(query url.Values) (*auth.AuthorizationResult, error) {
	if query.Get("code") == "" {
		return nil, errors.New("the login was declined, or the authorization server refused it")
	}
	return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
}
