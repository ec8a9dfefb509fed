package egress

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/text"
)

// names gives each name that the tool looks up an address of its own. No packet goes to
// one. They are from a public range because a tool may have its own guard against private ones.
type names struct {
	mu   sync.Mutex
	list []string // the index is the last two bytes of the address, less one
}

// maxNames bounds what a tool can make the host remember. Later names share one address,
// which is enough, since a request names its host.
const maxNames = 1024

var standIns = netip.MustParsePrefix("11.254.0.0/16")

func (n *names) addressOf(name string) [4]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.Index(n.list, name)
	if i < 0 {
		i = len(n.list)
		if i < maxNames {
			n.list = append(n.list, name)
		}
	}
	address := standIns.Addr().As4()
	address[2], address[3] = byte((i+1)>>8), byte(i+1)
	return address
}

// nameOf returns the name that has an address, or else the address.
func (n *names) nameOf(address netip.Addr) string {
	address = address.Unmap()
	n.mu.Lock()
	defer n.mu.Unlock()
	if standIns.Contains(address) {
		bytes := address.As4()
		if i := int(bytes[2])<<8 + int(bytes[3]) - 1; i >= 0 && i < len(n.list) {
			return n.list[i]
		}
	}
	return address.String()
}

// AdmitsUDP reports whether a UDP socket may seem to connect to an address: only to a
// name server, for which [Proxy.Resolve] stands in. It records any other, unless it is
// how a resolver sorts a name's addresses, which sends nothing.
func (p *Proxy) AdmitsUDP(to netip.AddrPort) bool {
	const dns, discard = 53, 9
	if to.Port() == dns {
		return true
	}
	anyPort := p.takesAll && to.Addr().IsLoopback()
	toListen := to.Addr().IsUnspecified()
	sorting := to.Port() == 0 || to.Port() == discard || p.rules.hasPort(to.Port()) || anyPort || toListen
	if !sorting {
		p.refuseConnection(to, "egress carries no UDP")
	}
	return false
}

// Resolve takes over the proxy's end of what the tool takes for a UDP socket, and answers
// the DNS queries on it. It does not wait, and closes c in any case.
func (p *Proxy) Resolve(c net.Conn) error {
	return p.spawn(c, func() {
		packet := make([]byte, 1500)
		for {
			n, err := c.Read(packet)
			if err != nil {
				return
			}
			if reply := p.answer(packet[:n]); reply != nil {
				_, _ = c.Write(reply) // the tool may have gone, and left more to read
			}
		}
	})
}

// answer returns the reply to a packet, or nil if it is no query.
func (p *Proxy) answer(packet []byte) []byte {
	var parser dnsmessage.Parser
	var question dnsmessage.Question
	header, err := parser.Start(packet)
	if err == nil {
		question, err = parser.Question()
	}
	if err != nil || header.Response {
		p.refused(Refusal{Op: OpConnect, Target: "a UDP port (egress carries no UDP)"})
		return nil
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID:                 header.ID,
			Response:           true,
			RecursionDesired:   header.RecursionDesired,
			RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	name, exists := p.lookUp(question.Name.String())
	switch {
	case !exists:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: p.names.addressOf(name)},
		}}
	}
	packed, _ := reply.Pack() // a name that does not pack gets no reply
	return packed
}

// lookUp says whether a name exists for the tool, and records one that is not listed.
func (p *Proxy) lookUp(asked string) (name string, exists bool) {
	name, valid := allow.Name(asked)
	if !valid {
		p.refused(Refusal{Op: OpLookUp, Target: text.Line(strings.TrimSuffix(asked, "."))})
		return "", false
	}
	// A resolver also tries each name under the machine's search domains. Under a wildcard
	// that covers one, such a try must fail, or it would take the place of the name itself.
	meant := name
	for _, domain := range searchDomains() {
		if short, found := strings.CutSuffix(name, "."+domain); found && (!p.rules.hasName(name) || p.rules.hasName(short)) {
			meant = short
			break
		}
	}
	if meant == name && p.rules.hasName(name) {
		return name, true
	}
	// Honest programs look up the machine's own name, and the name of an address.
	own, _ := os.Hostname()
	reverse := strings.HasSuffix(meant, ".in-addr.arpa") || strings.HasSuffix(meant, ".ip6.arpa")
	if p.rules.hasName(meant) || strings.EqualFold(meant, own) || reverse {
		return name, false
	}
	p.refused(Refusal{Op: OpLookUp, Target: meant, Host: meant})
	return name, p.takesAll && meant == name
}

// searchDomains returns those of /etc/resolv.conf.
var searchDomains = sync.OnceValue(func() (domains []string) {
	data, _ := os.ReadFile("/etc/resolv.conf") // with no file there are none
	for line := range strings.Lines(strings.ToLower(string(data))) {
		if words := strings.Fields(line); len(words) > 1 && (words[0] == "search" || words[0] == "domain") {
			for _, word := range words[1:] {
				domains = append(domains, strings.TrimSuffix(word, "."))
			}
		}
	}
	return domains
})
