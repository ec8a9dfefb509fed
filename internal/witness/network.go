package witness

import (
	"fmt"
	"path"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ProbeRequests is how many requests all the probes of one tool may send.
const ProbeRequests = 30

// theNetwork, in tolerate, covers every attempt on the network.
const theNetwork = "the network"

// onTheNetwork reports whether the egress proxy refused an attempt.
func onTheNetwork(a confine.Attempt) bool {
	switch a.Op {
	case egress.OpLookUp, egress.OpContact, egress.OpSend, egress.OpRequest, egress.OpConnect, egress.OpOffer:
		return true
	}
	return false
}

// toleratesHost reports whether a pattern names the host of an attempt, on any port, or the whole network.
func toleratesHost(pattern string, a confine.Attempt) bool {
	if pattern == theNetwork {
		return onTheNetwork(a)
	}
	// Naming a host excuses reaching for it. It does not excuse a request that a rule of a listed host refused.
	if a.Op == egress.OpSend || a.Op == egress.OpRequest || !onTheNetwork(a) {
		return false
	}
	host, err := allow.ParseHost(pattern)
	name, valid := allow.Name(a.Host)
	return err == nil && valid && host.HasName(name)
}

// Wants splits attempts into those that a person could allow with an egress entry, less those of
// tolerated hosts, and the rest.
func Wants(attempts []confine.Attempt, tolerate []string, vars *launch.Vars) (wants, rest []confine.Attempt) {
	connected := map[string]bool{}
	for _, a := range attempts {
		if a.Host != "" && (a.Op == egress.OpContact || a.Op == egress.OpConnect) {
			connected[a.Host] = true
		}
	}
	for _, a := range attempts {
		canBeAllowed := asksForAHost(a) || a.Private || (a.Op == egress.OpSend && patternOf(a, nil, vars) != "")
		switch {
		case a.Op == egress.OpLookUp && connected[a.Host]: // it says less than the connection that followed it
		case canBeAllowed && !Tolerates(tolerate, vars, a):
			wants = append(wants, a)
		default:
			rest = append(rest, a)
		}
	}
	return wants, rest
}

// asksForAHost reports whether an egress entry for the attempt's target is what the tool lacks.
func asksForAHost(a confine.Attempt) bool {
	if a.Op != egress.OpLookUp && a.Op != egress.OpContact && a.Op != egress.OpOffer {
		return false
	}
	// A tool can put anything in a lookup, and must not have a wildcard offered for it.
	host, err := allow.ParseHost(a.Target)
	return err == nil && !host.Wildcard
}

// advise notes the remedy for the first refused attempt that has one.
func (r *run) advise(a confine.Attempt) {
	switch {
	case r.Advice != "":
	case a.Why != "":
		r.Advice = r.clean(a.Why)
	case a.Op == egress.OpSend:
		const advice = "if this only reads, add it to `read_requests` in the egress entry for %s:\n" +
			"read_requests = [%s]\n" +
			"that is your word, which nothing checks; a GraphQL path goes in `graphql`, which is checked"
		r.Advice = r.clean(fmt.Sprintf(advice, a.EntryHost, rawjson.Quote(a.Request)))
	case a.Op == egress.OpRequest:
		r.Advice = "the reason is beside the request; if that rule must stay, leave the tool Declared"
	case a.Op == egress.OpConnect:
		r.Advice = "egress can hold only HTTP to reading; " +
			"for a database, give the tool a role that can only read, and `network = true`"
	}
}

// NotHTTP returns why a tool that made some attempts can't be held to reading, if one of them was a
// connection in another protocol than HTTP; or else "".
func NotHTTP(attempts []confine.Attempt) string {
	i := slices.IndexFunc(attempts, func(a confine.Attempt) bool { return a.NotHTTP })
	if i < 0 {
		return ""
	}
	return "it connects to " + attempts[i].Host + " as to a database, and only HTTP can be held to reading"
}

// forService returns samples with no slash in them. A tool may put one into the path of a
// request, where the proxy would rightly refuse it, and the service need not learn where
// the workspace is.
func (s samples) forService() samples {
	name := func(sample []byte) []byte { return rawjson.Quote(path.Base(rawjson.Unquote(sample))) }
	return samples{file: name(s.file), folder: s.word, absent: name(s.absent), word: s.word}
}
