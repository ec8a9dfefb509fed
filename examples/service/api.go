package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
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
	data    string
	replica string
	secret  string
	key     ssh.Signer // signs what a tenant's person has approved
	audit   io.Writer
	stores  []toolgrade.Option // none without a database

	mu      sync.Mutex
	tenants map[string]*toolgrade.Workspace // those that this replica has opened
}

// A caller is whoever holds one token. Only that names a tenant, so no request can name another's.
type caller struct {
	role   string
	tenant *toolgrade.Workspace // nil for the operator
}

func (s *service) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s.secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// token returns one that any replica can check. A real service has its own logins in place of this.
func (s *service) token(role, tenant string) string {
	who := role + "." + tenant + "."
	return who + hex.EncodeToString(s.derive(who))
}

// identify returns "" for a token that is not ours.
func (s *service) identify(token string) (role, tenant string) {
	role, rest, _ := strings.Cut(token, ".")
	tenant, _, _ = strings.Cut(rest, ".")
	if !hmac.Equal([]byte(token), []byte(s.token(role, tenant))) {
		return "", ""
	}
	return role, tenant
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /tenants/{name}", serve(s, s.addTenant, "operator"))
	mux.Handle("POST /turn", serve(s, turn, "worker", "verifier"))
	mux.Handle("POST /conversations/{id}", serve(s, converse, "worker", "verifier"))
	mux.Handle("POST /answer", serve(s, answer, "person"))
	mux.Handle("POST /tools/{name}/adopt", serve(s, adopt, "person"))
	mux.Handle("POST /tools/{name}/enable", serve(s, s.enable, "person"))
	mux.Handle("POST /tools/{name}/grant", serve(s, s.grant, "person"))
	return mux
}

// serve answers for the given roles, in JSON.
func serve[In, Out any](s *service, do func(*http.Request, caller, In) (Out, error), roles ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		role, tenant := s.identify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if !slices.Contains(roles, role) {
			reply(w, http.StatusForbidden, dispatch.Failure{Message: "this needs the token of a " + strings.Join(roles, " or ")})
			return
		}
		c := caller{role: role}
		if tenant != "" {
			var err error
			if c.tenant, err = s.workspace(r.Context(), tenant); err != nil {
				reply(w, http.StatusInternalServerError, dispatch.FailureOf(err))
				return
			}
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
	if !tenantName.MatchString(name) {
		return nil, errors.New("a tenant needs a name of lower-case letters, digits and -")
	}
	if _, err := s.workspace(r.Context(), name); err != nil {
		return nil, err
	}
	tokens = map[string]string{}
	for _, role := range []string{"person", "worker", "verifier"} {
		tokens[role] = s.token(role, name)
	}
	return tokens, nil
}

// A result is what a model is told of one call.
type result struct {
	Text    string
	IsError bool

	// Pending is set on the call that waits for a person, and the model is then told nothing yet.
	// Keep it anywhere until the answer comes: it can't be edited, or answered twice.
	Pending *dispatch.Pending `json:",omitempty"`
}

func resultsOf(outcomes []dispatch.Outcome) (results []result) {
	for _, outcome := range outcomes {
		results = append(results, result{Text: outcome.Text(), IsError: outcome.Err != nil})
	}
	if pending := dispatch.PendingOf(outcomes...); pending != nil {
		results[len(pending.Done())].Pending = pending
	}
	return results
}

// turn has one session for each role, and no one to ask.
func turn(r *http.Request, c caller, calls []dispatch.Call) ([]result, error) {
	return resultsOf(c.tenant.As(c.role).Session(c.role).Batch(r.Context(), calls)), nil
}

// converse keeps nothing between requests: the id is the session. So the program that
// runs the model chooses it. A model that could would have a new budget at will.
func converse(r *http.Request, c caller, calls []dispatch.Call) ([]result, error) {
	view := c.tenant.As(c.role).Session("conversation " + r.PathValue("id")).WithApprover(later)
	return resultsOf(view.Batch(r.Context(), calls)), nil
}

var later = dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
	return dispatch.Later, nil
})

type answered struct {
	Pending dispatch.Pending
	Answer  dispatch.Answer
}

func answer(r *http.Request, c caller, a answered) ([]result, error) {
	view := c.tenant.As("worker").Session(a.Pending.Question().Session).WithApprover(later)
	// What a person has approved goes on if the client hangs up. Each call has its own timeout.
	outcomes, err := view.Resume(context.WithoutCancel(r.Context()), &a.Pending, a.Answer, c.role)
	return resultsOf(outcomes), err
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
