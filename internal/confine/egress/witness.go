package egress

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/text"
)

// This file has what a witness shares with its proxies, and learns from them.

// A Budget is a number of requests that several proxies may share. The zero value has no limit.
type Budget struct {
	limited atomic.Bool
	left    atomic.Int64
	cut     atomic.Bool
}

// Limit lets n more requests be sent.
func (b *Budget) Limit(n int) {
	b.left.Store(int64(n))
	b.limited.Store(true)
}

// Lift removes the limit.
func (b *Budget) Lift() { b.limited.Store(false) }

// Cut makes the proxy refuse every later request, as if no host were listed. Nothing lifts that.
func (b *Budget) Cut() { b.cut.Store(true) }

func (b *Budget) isCut() bool { return b != nil && b.cut.Load() }

// Spent reports whether no more may be sent.
func (b *Budget) Spent() bool { return b != nil && b.limited.Load() && b.left.Load() <= 0 }

// take uses up one request, and reports whether there was one.
func (b *Budget) take() bool { return b == nil || !b.limited.Load() || b.left.Add(-1) >= 0 }

// A Reply is a service's own answer to a request that was sent. What a proxy answers itself is none.
type Reply struct {
	Status  int
	GraphQL bool // the request was a GraphQL query, whose failures have the status 200 too
}

// Replies collects those of several proxies. A nil one keeps nothing.
type Replies struct {
	mu   sync.Mutex
	list []Reply // each once, so that a tool can't make it grow
}

func (r *Replies) add(reply Reply) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.list, reply) {
		r.list = append(r.list, reply)
	}
}

// Take returns the replies since the last Take. Each is there before the tool has it.
func (r *Replies) Take() []Reply {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	list := r.list
	r.list = nil
	return list
}

// A Kind says which key of an entry could count a refused request as a read.
type Kind uint8

const (
	// NoRead is for a request that a witness offers no key for.
	NoRead Kind = iota
	// Search is a POST that may only read, which takes an approver's word in read_requests.
	Search
	// Query is a POST of GraphQL queries, which graphql checks at each request.
	Query
)

// describe adds to the refusal of a request what a witness needs to offer an entry for it.
func (x *exchange) describe(r Refusal) Refusal {
	escaped := x.req.URL.EscapedPath()
	r.EntryHost = allow.HostFor(x.name, x.port)
	r.Request = text.Clip(x.req.Method, 20) + " " + text.Clip(escaped, 300)
	if !x.proxy.learn {
		return r
	}
	r.Query = text.Clip(x.req.URL.RawQuery, 300)
	// A tool can put anything in a path, and must not have a wildcard offered for it.
	if x.req.Method != http.MethodPost || len(escaped) > 300 || strings.Contains(x.req.URL.Path, "*") {
		return r
	}
	for _, secrets := range x.proxy.rules.secrets {
		for _, s := range secrets {
			r.Request = strings.ReplaceAll(r.Request, s.Placeholder, "*")
		}
	}
	err := checkGraphQLPost(x.req, parseFields(x.req.URL.RawQuery))
	isEndpoint := slices.Contains([]string{"graphql", "gql"}, bare(path.Base(x.req.URL.Path)))
	switch {
	case err == nil:
		r.Kind = Query
	case !errors.Is(err, errNotAQuery) && !isEndpoint: // a word for that path would let each mutation through
		r.Kind = Search
	}
	return r
}
