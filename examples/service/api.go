package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
)

type service struct {
	data  string
	key   ssh.Signer // signs what a tenant's person has approved
	audit io.Writer

	mu      sync.Mutex
	tenants map[string]*toolgrade.Workspace
	callers map[string]caller // by token
}

// A caller is whoever holds one token. No request names a tenant, so none can name another's.
type caller struct {
	role    string
	tenant  *toolgrade.Workspace
	session *dispatch.Dispatcher // an agent's run
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /tenants/{name}", serve(s, s.addTenant, "operator"))
	mux.Handle("POST /turn", serve(s, turn, "worker", "verifier"))
	mux.Handle("POST /tools/{name}/adopt", serve(s, adopt, "person"))
	mux.Handle("POST /tools/{name}/enable", serve(s, s.enable, "person"))
	mux.Handle("POST /tools/{name}/grant", serve(s, s.grant, "person"))
	return mux
}

// serve answers for the given roles, in JSON.
func serve[In, Out any](s *service, do func(*http.Request, caller, In) (Out, error), roles ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		c := s.callers[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		s.mu.Unlock()
		if !slices.Contains(roles, c.role) {
			reply(w, http.StatusForbidden, dispatch.Failure{Message: "this needs the token of a " + strings.Join(roles, " or ")})
			return
		}
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			reply(w, http.StatusBadRequest, dispatch.FailureOf(err))
			return
		}
		out, err := do(r, c, in)
		if err != nil {
			reply(w, http.StatusUnprocessableEntity, dispatch.FailureOf(err))
			return
		}
		reply(w, http.StatusOK, out)
	}
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

type nothing struct{}

var tenantName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func (s *service) addTenant(r *http.Request, _ caller, _ nothing) (tokens map[string]string, err error) {
	name := r.PathValue("name")
	s.mu.Lock()
	defer s.mu.Unlock()
	if !tenantName.MatchString(name) || s.tenants[name] != nil {
		return nil, errors.New("a tenant needs a new name, of lower-case letters, digits and -")
	}
	w, err := openTenant(r.Context(), s.data, name, s.key.PublicKey(), s.audit)
	if err != nil {
		return nil, err
	}
	s.tenants[name] = w
	tokens = map[string]string{}
	for _, c := range []caller{
		{role: "person", tenant: w},
		{role: "worker", session: w.As("worker").Session("")},
		{role: "verifier", session: w.As("verifier").Session("")},
	} {
		tokens[c.role] = rand.Text()
		s.callers[tokens[c.role]] = c
	}
	return tokens, nil
}

// A result is what a model is told of one call.
type result struct {
	Text    string
	IsError bool
}

func turn(r *http.Request, c caller, calls []dispatch.Call) (results []result, _ error) {
	for _, outcome := range c.session.Batch(r.Context(), calls) {
		results = append(results, result{outcome.Text(), outcome.Err != nil})
	}
	return results, nil
}

func adopt(r *http.Request, c caller, _ nothing) (foundry.Review, error) {
	return c.tenant.Foundry().Adopt(r.Context(), r.PathValue("name"), foundry.AdoptOptions{})
}

// A consent names what a person has seen, since the agent may have changed the tool since.
type consent struct{ Digest string }

func (s *service) enable(r *http.Request, c caller, seen consent) (nothing, error) {
	terms := foundry.Terms{Digest: seen.Digest}
	return nothing{}, c.tenant.Foundry().Enable(r.Context(), r.PathValue("name"), s.key, terms)
}

func (s *service) grant(r *http.Request, c caller, seen consent) (nothing, error) {
	tool, err := c.tenant.Foundry().Lookup(r.Context(), r.PathValue("name"), false)
	if err != nil {
		return nothing{}, err
	}
	if tool.Contract().Provenance().Digest() != seen.Digest {
		return nothing{}, errors.New("the tool is not what was reviewed")
	}
	return nothing{}, c.tenant.Foundry().Grant(r.Context(), tool.Contract(), "default", s.key, time.Time{})
}

func (s *service) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.tenants {
		w.Close()
	}
}
