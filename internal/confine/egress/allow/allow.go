// Package allow is the syntax of an egress entry: which hosts and paths it names. It
// is apart from the proxy so that reading a manifest links none of that.
package allow

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Entry is one [[egress]] table, as written. Its JSON is part of a tool's digest.
type Entry struct {
	Host           string   `json:"host" toml:"host"`
	Paths          []string `json:"paths,omitempty" toml:"paths"` // kept if empty, since none means all
	ReadRequests   []string `json:"read_requests,omitempty" toml:"read_requests,omitempty"`
	GraphQL        []string `json:"graphql,omitempty" toml:"graphql,omitempty"`
	Secrets        []string `json:"secrets,omitempty" toml:"secrets,omitempty"`
	SecretsIn      []string `json:"secrets_in,omitempty" toml:"secrets_in,omitempty"`
	PrivateNetwork bool     `json:"private_network,omitzero" toml:"private_network,omitempty"`
}

// Unsigned returns an entry less the keys that rest on an approver's word. It is what
// holds a tool that no one has enabled.
func Unsigned(e Entry) Entry {
	return Entry{Host: e.Host, Paths: e.Paths, Secrets: e.Secrets}
}

var place = lazy.Regexp(`^(path|(query|body|header) [\w.\[\]-]{1,60})$`)

// CheckPlace refuses an item of secrets_in that names no part of a request.
func CheckPlace(written string) error {
	if place.MatchString(written) {
		return nil
	}
	err := fmt.Errorf("secrets_in can't have %q", text.Clip(written, 80))
	return hint.Wrap(err, `write "path", or a part and a name, as in "query api_key", "body token" or "header X-Team"`)
}

// A Host is the parsed host of an entry.
type Host struct {
	Name     string // from [Name]; for a wildcard, the domain
	Wildcard bool   // it means every name below Name, and not Name itself
	Port     uint16 // zero for 443 and 80
}

var dnsName = lazy.Regexp(`^([a-z0-9_-]{1,63}\.)*[a-z_][a-z0-9_-]{0,62}$`)

// Name returns the one spelling of a host's name or address. It refuses what resolvers
// read in different ways, such as 0x7f.1, and an address with a zone.
func Name(s string) (name string, ok bool) {
	if address, err := netip.ParseAddr(s); err == nil {
		return address.Unmap().String(), address.Zone() == ""
	}
	// Lowering turns some letters outside ASCII, such as the Kelvin sign, into plain ones.
	name = strings.ToLower(strings.TrimSuffix(s, "."))
	ascii := len(name) == len(strings.TrimSuffix(s, "."))
	return name, ascii && len(name) <= 253 && dnsName.MatchString(name)
}

// Split reads NAME or NAME:PORT, with an IPv6 address in brackets. The port is zero if there is none.
func Split(s string) (name string, port uint16, ok bool) {
	host, digits, err := net.SplitHostPort(s)
	if err != nil {
		if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
			s = s[1 : len(s)-1]
		}
		name, ok = Name(s)
		return name, 0, ok
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	name, ok = Name(host)
	return name, uint16(number), ok && err == nil && number != 0
}

// ParseHost reads NAME, NAME:PORT or *.DOMAIN.
func ParseHost(written string) (Host, error) {
	rest, wildcard := strings.CutPrefix(strings.TrimSpace(written), "*.")
	name, port, ok := Split(rest)
	h := Host{name, wildcard, port}
	_, isAddress := h.Address()
	wildAddress := wildcard && isAddress // an address has no subdomains
	if !ok || wildAddress {
		return Host{}, hint.Wrap(fmt.Errorf("%q is not a host", text.Clip(written, 80)),
			"write NAME, NAME:PORT or *.DOMAIN, in ASCII, with no scheme, path or variable")
	}
	return h, nil
}

// Address returns the IP address that the host is, if it is one.
func (h Host) Address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(h.Name)
	return address, err == nil
}

// HasName reports whether the host covers a name from [Name], on any port.
func (h Host) HasName(name string) bool {
	if h.Wildcard {
		return strings.HasSuffix(name, "."+h.Name)
	}
	return name == h.Name
}

// HasPort reports whether the host covers a port.
func (h Host) HasPort(port uint16) bool {
	if h.Port == 0 {
		return IsWebPort(port)
	}
	return port == h.Port
}

// HostFor returns what an entry must say to cover a name and a port.
func HostFor(name string, port uint16) string {
	joined := net.JoinHostPort(name, strconv.Itoa(int(port)))
	if IsWebPort(port) {
		return joined[:strings.LastIndexByte(joined, ':')]
	}
	return joined
}

// IsWebPort reports whether a port is one of those that a host with none stands for.
func IsWebPort(port uint16) bool { return port == 443 || port == 80 }

// CheckPath refuses a pattern that could match no request.
func CheckPath(pattern string) error {
	if !strings.HasPrefix(pattern, "/") || strings.ContainsAny(pattern, "?#%") || !PlainPath(pattern) {
		return hint.Wrap(fmt.Errorf("%q is not a path", text.Clip(pattern, 80)),
			`write it from its first slash, with no query, escape or dot segment, as in "/v1/*"`)
	}
	return nil
}

var method = lazy.Regexp(`^[A-Z]+$`)

// ParseRequest reads an item of read_requests, such as "POST /v1/search".
func ParseRequest(written string) (verb, pattern string, err error) {
	verb, pattern, _ = strings.Cut(strings.TrimSpace(written), " ")
	verb = strings.ToUpper(verb)
	pattern = strings.TrimSpace(pattern)
	if !method.MatchString(verb) || verb == "CONNECT" || pattern == "" {
		err := fmt.Errorf("%q is not a request", text.Clip(written, 80))
		return "", "", hint.Wrap(err, `write a method and a path, as in "POST /v1/search"`)
	}
	return verb, pattern, CheckPath(pattern)
}
