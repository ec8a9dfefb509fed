// Package egress is all the network that a confined tool with egress has: an HTTP proxy
// that sends on only the requests that the tool's entries allow, and a resolver that
// asks no one.
//
// The package takes connections, and does not catch them. The sandbox hands it each one
// that the tool makes, whatever the address; see [Proxy.Serve]. The address is never
// dialled. A request goes to the host that it names, which the proxy looks up itself.
package egress

import (
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// A Config is what one process may do on the network. The zero value allows nothing.
type Config struct {
	Entries []allow.Entry

	// AnyMethod is for a writer. Without it, only reads are sent.
	AnyMethod bool

	// Secrets has all that the tool was given, by the keys that an entry's Secrets may name.
	Secrets map[string][]Secret

	// TakesAll makes every lookup and connection seem to succeed, so that a request to a host that is
	// not listed gets its 403. No more is sent than without it.
	TakesAll bool

	// Learn is for a witness. It implies TakesAll, and reports the secrets and the kind of each refused request.
	Learn bool

	Budget  *Budget  // if not nil, it bounds the requests that are sent
	Replies *Replies // if not nil, it is told how the services answer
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
	// OpOffer is a request with a secret that no entry gives to its host, or not in that place. The target
	// is what an entry's host must say.
	OpOffer = "send a secret to"
	// OpConnect is traffic that is not HTTP, or a port that no entry lists.
	OpConnect = "connect to"
)

// A Refusal is something that a proxy did not let the tool do.
type Refusal struct {
	Op     string
	Target string // in words, for a person; a program reads the fields below
	Why    string // a remedy, where Target has none and no entry would help

	Host string // the name or address that the tool wanted, with no port; "" if it named none

	// OnlyNoRead says that an entry lists the request, which was refused only because it does not count as a read.
	OnlyNoRead bool

	// These are what an entry must say of a request: for OpSend, for a private address and, under Learn, for OpContact.
	EntryHost string // such as "api.example.com:8443"
	Request   string // such as "POST /v1/search"
	Private   bool   // it was refused for its host's address

	// These are set only under Learn.
	Kind  Kind
	Query string // as it was written. It is in no record, since it may be private

	NotHTTP bool // for OpConnect: the tool spoke another protocol, or waited to be greeted

	// For OpOffer, these are what an entry must have in its secrets, and in its secrets_in unless it is "".
	Secret string
	Place  string
}

// A Secret is a value that a tool was given, with what it holds in its place.
type Secret struct {
	Placeholder string
	Header      string // one that it is meant for, beside those for credentials; or ""
	Anywhere    bool   // the tool was signed to hold it, so a request to a host that gets it is sent as it was made
	value       string
}

// NewSecret makes a placeholder for a value.
func NewSecret(value string) Secret {
	return Secret{Placeholder: secret.Placeholder(value), value: value}
}

// HeldSecret is a value that the tool holds itself. The proxy only tells a witness which unlisted hosts it is for.
func HeldSecret(value string) Secret { return Secret{Placeholder: value, value: value} }

func (s Secret) held() bool { return s.Placeholder == s.value }
