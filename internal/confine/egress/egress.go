// Package egress is all the network that a confined tool with egress has: an HTTP proxy
// that sends on only the requests that the tool's entries allow, and a resolver that
// asks no one.
//
// The package takes connections, and does not catch them. The sandbox hands it each one
// that the tool makes, whatever the address; see [Proxy.Serve]. The address is never
// dialled. A request goes to the host that it names, which the proxy looks up itself.
package egress

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Config is what one process may do on the network. The zero value allows nothing.
type Config struct {
	Entries []allow.Entry

	// AnyMethod is for a writer. Without it, only reads are sent.
	AnyMethod bool

	// Secrets has the secrets of each key that an entry's Secrets names.
	Secrets map[string][]Secret

	// Learn is for a witness. Every lookup and connection then seems to succeed, so
	// that the tool says which host and port it wants. No more is sent than without it.
	Learn bool

	// Budget, if not nil, bounds the requests that are sent.
	Budget *Budget
}

// The operations that a proxy reports as refused, each with its target.
const (
	// OpLookUp is the lookup of a name that no entry lists.
	OpLookUp = "look up"
	// OpContact is HTTP to a host that no entry lists. The target is what an entry's host must say.
	OpContact = "contact"
	// OpSend is a request to a listed host that does not count as a read. The target is a method and a URL.
	OpSend = "send"
	// OpRequest is a request that another rule refuses. The target is a method, a URL and the reason.
	OpRequest = "request"
	// OpConnect is traffic that is not HTTP, or a port that no entry lists.
	OpConnect = "connect to"
)

// A Refusal is something that a proxy did not let the tool do.
type Refusal struct {
	Op     string
	Target string // in words, for a person; a program reads the fields below

	Host string // the name or address that the tool wanted, with no port; "" if it named none

	// For OpSend, these are what an entry must say to count the request as a read.
	EntryHost string // such as "api.example.com:8443"
	Request   string // such as "POST /v1/search"
}

// A Secret is a value that a tool must not hold, with what it holds in its place.
type Secret struct {
	Placeholder string
	Header      string // one that it is meant for, beside those for credentials; or ""
	value       string
}

// minSecret is the shortest value that can be taken out of responses without wrecking them.
const minSecret = 4

// tokenPrefixes are public, and some clients refuse a token that lacks its own.
var tokenPrefixes = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "ntn_", "secret_", "lin_api_", "hf_",
	"sk-ant-", "sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_",
}

// NewSecret makes a placeholder for a value. The name is for messages.
func NewSecret(name, value string) (Secret, error) {
	value = strings.TrimSpace(value) // as a header would lose it
	if len(value) < minSecret {
		err := fmt.Errorf("the secret %s is shorter than %d bytes, so it can't be found in a response", name, minSecret)
		return Secret{}, hint.Wrap(err, "set it to the real value, or take it out of secrets")
	}
	placeholder := "placeholder" + rand.Text()
	if i := slices.IndexFunc(tokenPrefixes, func(p string) bool { return strings.HasPrefix(value, p) }); i >= 0 {
		placeholder = tokenPrefixes[i] + placeholder
	}
	return Secret{Placeholder: placeholder, value: value}, nil
}

// A Budget is a number of requests that several proxies may share. The zero value has no limit.
type Budget struct {
	limited atomic.Bool
	left    atomic.Int64
}

// Limit lets n more requests be sent.
func (b *Budget) Limit(n int) {
	b.left.Store(int64(n))
	b.limited.Store(true)
}

// Lift removes the limit.
func (b *Budget) Lift() { b.limited.Store(false) }

// Spent reports whether no more may be sent.
func (b *Budget) Spent() bool { return b != nil && b.limited.Load() && b.left.Load() <= 0 }

// take uses up one request, and reports whether there was one.
func (b *Budget) take() bool { return b == nil || !b.limited.Load() || b.left.Add(-1) >= 0 }
