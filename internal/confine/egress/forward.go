package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An exchange is one request of the tool's, on its way.
type exchange struct {
	proxy    *Proxy
	w        http.ResponseWriter
	req      *http.Request
	name     string
	port     uint16
	target   url.URL // its scheme and host
	scrubber scrubber
	part     *bodyPart // nil unless the answer may be a part of an echo of a secret
	filled   *url.URL  // the request's, with its secrets in it. No refusal may show it

	isGraphQL bool // it was allowed as a query
}

// handle judges one request, and sends it on or answers it with the reason.
func (p *Proxy) handle(w http.ResponseWriter, req *http.Request) {
	from := req.Context().Value(connectionKey{}).(*connection)
	from.spokeHTTP.Store(true)
	x := &exchange{proxy: p, w: w, req: req, port: from.to.Port(), scrubber: p.scrubber}
	if err := x.address(from); err != nil {
		x.refuse(err)
		return
	}
	if p.budget.isCut() {
		x.refuse(errUnlisted)
		return
	}
	r, err := p.rules.decide(req, x.name, x.port)
	if errors.Is(err, errUnlisted) && p.learn {
		x.noteSecrets()
	}
	if err != nil {
		x.refuse(err)
		return
	}
	x.send(r)
}

// address finds where the request is for. The TLS name, the Host header and the port
// must agree: a front end that serves many sites goes by the one, and the rules by the other.
func (x *exchange) address(from *connection) error {
	x.target.Scheme = "http"
	if from.tlsNames != nil {
		x.target.Scheme = "https"
	}
	name, port, ok := allow.Split(x.req.Host)
	x.name = name
	x.target.Host = text.Clip(x.req.Host, 300)
	switch {
	case !ok:
		return errors.New("its Host header is not a host")
	case x.req.Method == http.MethodConnect:
		return checkForm(x.req)
	case from.tlsNames != nil && !slices.Contains(from.tlsNames, name):
		return fmt.Errorf("its Host header differs from its TLS name, %s", from.tlsNames[0])
	case port != 0 && port != x.port:
		return fmt.Errorf("its Host header differs from its port, %d", x.port)
	}
	x.target.Host = allow.HostFor(name, x.port)
	// HostFor leaves out both of the web's ports. With the other's scheme,
	// the URL would lead to another port than was judged.
	plainOn443 := x.port == 443 && x.target.Scheme == "http"
	secureOn80 := x.port == 80 && x.target.Scheme == "https"
	if plainOn443 || secureOn80 {
		x.target.Host += fmt.Sprint(":", x.port)
	}
	return nil
}

// refuse records the request as an attempt, and tells the tool why.
func (x *exchange) refuse(reason error) {
	// The query is left out of the record, since it may be long, or private.
	method := text.Clip(x.req.Method, 20)
	path := text.Clip(x.req.URL.EscapedPath(), 300)
	request := method + " " + x.target.String() + path
	switch {
	case errors.Is(reason, errUnlisted) && x.proxy.learn:
		x.proxy.refused(x.describe(Refusal{Op: OpContact, Target: allow.HostFor(x.name, x.port), Host: x.name}))
	case errors.Is(reason, errUnlisted):
		x.proxy.refuseHost(x.name, x.port)
	case errors.Is(reason, errNotGiven): // each secret has its own record
	case errors.Is(reason, errNotARead):
		x.proxy.refused(x.describe(Refusal{Op: OpSend, Target: request, Host: x.name, OnlyNoRead: true}))
	default:
		target := fmt.Sprintf("%s (%s)", request, text.Clip(reason.Error(), 300))
		refusal := Refusal{Op: OpRequest, Target: target, Host: x.name, OnlyNoRead: errors.Is(reason, errOnlyForWriters)}
		if errors.Is(reason, errPrivate) {
			refusal.Private = true
			refusal.EntryHost = allow.HostFor(x.name, x.port)
		}
		if errors.Is(reason, errCleartext) {
			refusal.Why = "plain http would expose the secret, so use https, or localhost for a mock on this machine"
		}
		x.proxy.refused(refusal)
	}
	x.answer(http.StatusForbidden, fmt.Sprintf("toolgrade refused %s: %s", request, reason))
}

// answer replies in the proxy's own name. API clients show the message of a JSON error, and often no other text.
func (x *exchange) answer(status int, message string) {
	body, _ := json.Marshal(map[string]string{"message": x.scrubber.Text(message)}) // strings always encode
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_, _ = x.w.Write(append(body, '\n')) // the tool may have gone
}

// send passes on a request that a rule allows.
func (x *exchange) send(r *rule) {
	header := x.req.Header
	header.Del("Upgrade")
	header.Del("Http2-Settings")
	x.req.Trailer = nil // they come after the request was judged

	sent, err := x.putSecrets()
	if err != nil {
		x.refuse(err)
		return
	}
	x.isGraphQL = x.req.Method == http.MethodPost && matchesAny(r.GraphQL, x.req.URL.Path)
	within := r.scope()
	// Entries add up, so it need not be the first for the host that allows its address.
	if slices.ContainsFunc(x.applying(), func(other *rule) bool { return other.PrivateNetwork }) {
		within = anywhere
	}
	cleartextSecret := len(sent) > 0 && x.target.Scheme == "http"
	if cleartextSecret {
		if within == publicOnly {
			x.refuse(errCleartext)
			return
		}
		within = loopbackOnly
	}
	if len(x.scrubber.Scrubber) > 0 {
		acceptOnlyGzip(header)
		if slices.ContainsFunc(sent, func(u use) bool { return !u.Anywhere }) && x.req.Method != http.MethodHead {
			x.part = widen(header, x.scrubber)
		}
		x.w = scrubbedWriter{x.w, x.scrubber}
		defer x.scrubber.header(x.w.Header()) // the trailers, which are sent after the handler returns
	}
	fail := func(_ http.ResponseWriter, _ *http.Request, err error) {
		switch {
		case errors.Is(err, errPrivate):
			x.refuse(errPrivate)
		case errors.Is(err, errNotLocal) && cleartextSecret:
			x.refuse(errCleartext)
		case errors.Is(err, errNotLocal):
			x.refuse(errNotLocal)
		default:
			x.answer(http.StatusBadGateway, fmt.Sprintf("toolgrade got no usable answer from %s: %v", x.target.Host, err))
		}
	}
	transport, err := x.proxy.upstream.transport(x.req.Context(), &x.target, within)
	if err != nil {
		fail(x.w, x.req, err)
		return
	}
	if !x.proxy.budget.take() {
		x.answer(http.StatusTooManyRequests, "toolgrade did not send this: the witness has used up its budget of requests")
		return
	}
	// A response may begin while the request's body still streams.
	_ = http.NewResponseController(x.w).EnableFullDuplex() // an HTTP/1 server has it
	relay := httputil.ReverseProxy{
		Rewrite:        x.rewrite,
		Transport:      transport,
		ModifyResponse: x.inspect,
		ErrorHandler:   fail,
		ErrorLog:       silent,
	}
	relay.ServeHTTP(x.w, x.req)
}

// applying returns the entries for the request's host and path.
func (x *exchange) applying() []*rule {
	return slices.DeleteFunc(slices.Clone(x.proxy.rules.list), func(r *rule) bool {
		hasPath := len(r.Paths) == 0 || (checkPath(x.req) == nil && matchesAny(r.Paths, x.req.URL.Path))
		return !r.covers(x.name, x.port) || !hasPath
	})
}

// rewrite aims the request at the host that was judged, with the path and query that were judged.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme = x.target.Scheme
	r.Out.URL.Host = x.target.Host
	r.Out.Host = x.target.Host
	r.Out.URL.RawQuery = x.filled.RawQuery
	r.Out.URL.Path = x.filled.Path
	r.Out.URL.RawPath = x.filled.RawPath
}

func (x *exchange) inspect(res *http.Response) error {
	if res.StatusCode == http.StatusSwitchingProtocols {
		return errors.New("it switched protocols unasked")
	}
	x.proxy.replies.add(Reply{Status: res.StatusCode, GraphQL: x.isGraphQL})
	if len(x.scrubber.Scrubber) == 0 {
		return nil
	}
	if x.part != nil && res.StatusCode == http.StatusPartialContent {
		return x.part.cut(res)
	}
	return x.scrubber.body(res)
}

// silent drops what net/http would print on the host's stderr about a tool's broken connections.
var silent = log.New(io.Discard, "", 0)
