package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// Listen opens an address. With no host it is loopback, and with no token it must be:
// only this user's own processes are then served.
func Listen(address, token string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, hint.Wrap(err, "write it as 127.0.0.1:8808")
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if token == "" && !loopback(host) {
		err := fmt.Errorf("%q is not a loopback address, and there is no bearer token", host)
		return nil, hint.Command(err, "listen on 127.0.0.1, or require a token",
			"listen on 127.0.0.1, or set TOOLGRADE_HTTP_TOKEN")
	}
	if token == "" && !knowsOwners {
		err := errors.New("this system does not tell which of its users a client is, and there is no bearer token")
		return nil, hint.Command(err, "require a token", "set TOOLGRADE_HTTP_TOKEN")
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// An endpoint is the HTTP side of a server.
type endpoint struct {
	*Server
	token   string
	local   bool
	closing context.Context

	mu       sync.Mutex
	sessions map[string]*visit
}

// A visit is a session of the older revisions.
type visit struct {
	*session
	open   int // requests and streams
	used   time.Time
	stream context.CancelFunc
}

// Serve serves streamable HTTP until ctx ends, then lets requests in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener, token string) error {
	defer s.begin(ctx)()
	host, _, _ := net.SplitHostPort(listener.Addr().String())
	server := &http.Server{
		Handler: &endpoint{
			Server:   s,
			token:    token,
			local:    loopback(host),
			closing:  ctx,
			sessions: map[string]*visit{},
		},
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	bounded := bound(listener, proc.Connections())
	bounded.watch(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(bounded) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	limited, cancel := context.WithTimeout(s.ctx, drain)
	defer cancel()
	if server.Shutdown(limited) != nil {
		return server.Close()
	}
	return nil
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	respond(w, status, wire.Response(nil, nil, wire.Errorf(wire.CodeInvalidRequest, format, args...)))
}

func respond(w http.ResponseWriter, status int, m *wire.Message) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(m.Line()) // the client has gone
}

// foreign reports a request that a web page could have caused.
func (e *endpoint) foreign(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	named := func(allowed string) bool {
		return strings.EqualFold(allowed, host) || strings.EqualFold(allowed, r.Host)
	}
	if e.local && !loopback(host) && !slices.ContainsFunc(e.Hosts, named) {
		return true
	}
	// A browser names the page that makes a request. Other clients send no Origin.
	page := r.Header.Get("Origin")
	if page == "" {
		return false
	}
	origin, err := url.Parse(page)
	if err != nil {
		return true
	}
	localPage := e.local && loopback(origin.Hostname())
	return origin.Host != r.Host && !localPage
}

func (e *endpoint) authorized(r *http.Request) bool {
	if e.token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes are compared, so that the time taken does not tell the token's length.
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(e.token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if e.token == "" {
		if err := checkOwner(r); err != nil {
			refuse(w, http.StatusForbidden, "%v; to serve others, give serve a token in TOOLGRADE_HTTP_TOKEN", err)
			return
		}
	}
	switch {
	case e.foreign(r):
		refuse(w, http.StatusForbidden,
			"the Host or Origin is not this server's; behind a proxy, give serve its name with --http-host")
	case !e.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, "send the bearer token in Authorization")
	case r.URL.Path != "/" && strings.TrimSuffix(r.URL.Path, "/") != "/mcp":
		refuse(w, http.StatusNotFound, "the endpoint is /mcp")
	case r.Method == http.MethodPost:
		e.post(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodDelete, r.Header.Get(wire.HeaderSession) == "":
		w.Header().Set("Allow", "POST")
		refuse(w, http.StatusMethodNotAllowed, "send POST, or GET or DELETE with a session")
	default:
		e.inSession(w, r, nil)
	}
}

func (e *endpoint) post(w http.ResponseWriter, r *http.Request) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // a net/http server supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit.Message))
	_ = control.SetReadDeadline(time.Time{})
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		refuse(w, http.StatusRequestEntityTooLarge, "%v", wire.ErrTooLarge)
		return
	}
	m, bad := wire.Parse(body)
	header, stated := r.Header.Get(wire.HeaderVersion), rawjson.Unquote(rawjson.Field(m.Params, "_meta", wire.MetaVersion))
	switch {
	case bad != nil:
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, bad))
	case header != "" && !slices.Contains(wire.Revisions(), header):
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, unsupported(header)))
	case m.Method == "initialize" && stated == "":
		e.initialize(w, r, m)
	case header != wire.Modern && stated != wire.Modern:
		e.inSession(w, r, m)
	case !m.IsRequest():
		w.WriteHeader(http.StatusAccepted)
	default:
		e.alone(w, r, m)
	}
}

// alone serves a Modern request, which needs no session.
func (e *endpoint) alone(w http.ResponseWriter, r *http.Request, m *wire.Message) {
	if err := e.checkModern(r, m); err != nil {
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, err))
		return
	}
	c := e.newSession()
	c.dispatcher = e.sessionless
	defer c.end()
	defer context.AfterFunc(r.Context(), c.end)() // closing the stream cancels
	defer context.AfterFunc(e.closing, c.hangUp)()
	e.answer(w, r, c, m, true)
}

// checkModern refuses a request that lacks part of its _meta, or whose headers, by which an
// intermediary may have routed or admitted it, differ from its body.
func (e *endpoint) checkModern(r *http.Request, m *wire.Message) error {
	params, _ := rawjson.Members(m.Params)
	meta := params.Child("_meta")
	if _, err := modernPeer(meta); err != nil {
		return err
	}
	if meta.TextOf(wire.MetaVersion) != r.Header.Get(wire.HeaderVersion) {
		return wire.Errorf(wire.CodeHeader, "the header %s is missing, or differs from the body", wire.HeaderVersion)
	}
	var marked []wire.Param
	if m.Method == "tools/call" {
		call := dispatch.Call{Name: toolname.Join(e.only, params.TextOf("name"))}
		q, _ := e.Dispatcher.Preview(r.Context(), call) // the call itself reports a failure
		var err error
		marked, err = marksOf(q.Contract)
		if err != nil {
			return invalid("%v", err)
		}
	}
	if err := wire.CheckMirror(r.Header, m.Method, params, marked); err != nil {
		return wire.Errorf(wire.CodeHeader, "%v", err)
	}
	return nil
}

const (
	maxSessions = 1024
	idleSession = time.Minute // after which a session makes room for a new one
)

func (e *endpoint) initialize(w http.ResponseWriter, r *http.Request, m *wire.Message) {
	e.mu.Lock()
	if len(e.sessions) >= maxSessions {
		for id, v := range e.sessions {
			if v.open == 0 && time.Since(v.used) > idleSession {
				v.end()
				delete(e.sessions, id)
			}
		}
	}
	var v *visit
	if len(e.sessions) < maxSessions {
		v = &visit{session: e.newSession(), used: time.Now()}
		e.sessions[v.id] = v
	}
	e.mu.Unlock()
	if v == nil {
		w.Header().Set("Retry-After", "60")
		refuse(w, http.StatusServiceUnavailable, "the limit of %d sessions are open", maxSessions)
		return
	}
	w.Header().Set(wire.HeaderSession, v.id)
	e.answer(w, r, v.session, m, false)
}

// inSession serves a GET, a DELETE, or the POST of m.
func (e *endpoint) inSession(w http.ResponseWriter, r *http.Request, m *wire.Message) {
	id := r.Header.Get(wire.HeaderSession)
	e.mu.Lock()
	v := e.sessions[id]
	if v != nil {
		v.open++
		defer func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			v.open--
			v.used = time.Now()
		}()
	}
	if r.Method == http.MethodDelete {
		delete(e.sessions, id)
	}
	e.mu.Unlock()
	switch {
	case id == "":
		refuse(w, http.StatusBadRequest, "send initialize first, and then its %s", wire.HeaderSession)
	case v == nil:
		refuse(w, http.StatusNotFound, "the session is unknown; send initialize again")
	case r.Method == http.MethodDelete:
		v.end()
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet:
		e.listenOn(w, r, v)
	case m.IsRequest():
		e.answer(w, r, v.session, m, false)
	default:
		v.receive(m)
		w.WriteHeader(http.StatusAccepted)
	}
}
