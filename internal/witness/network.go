package witness

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// NeedsHost is the verdict on a tool that was refused nothing but hosts that its egress does not list.
const NeedsHost = "needs a host"

// ProbeRequests is how many requests all the probes of one tool may send.
const ProbeRequests = 30

// theNetwork, in tolerate, covers every attempt on the network.
const theNetwork = "the network"

func onTheNetwork(a confine.Attempt) bool {
	switch a.Op {
	case egress.OpLookUp, egress.OpContact, egress.OpSend, egress.OpRequest, egress.OpConnect:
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
	if a.Op != egress.OpLookUp && a.Op != egress.OpContact && a.Op != egress.OpConnect {
		return false
	}
	host, err := allow.ParseHost(pattern)
	name, valid := allow.Name(a.Host)
	return err == nil && valid && host.HasName(name)
}

// Hosts splits attempts into the unlisted hosts that were asked for, less the tolerated ones, and the rest.
func Hosts(attempts []confine.Attempt, tolerate []string, vars *launch.Vars) (hosts []string, rest []confine.Attempt) {
	connected := map[string]bool{}
	for _, a := range attempts {
		if a.Host != "" && (a.Op == egress.OpContact || a.Op == egress.OpConnect) {
			connected[a.Host] = true
		}
	}
	for _, a := range attempts {
		switch {
		case a.Op == egress.OpLookUp && connected[a.Host]: // it says less than the connection that followed it
		case !asksForAHost(a) || Tolerates(tolerate, vars, a):
			rest = append(rest, a)
		case !slices.Contains(hosts, a.Target):
			hosts = append(hosts, a.Target)
		}
	}
	return hosts, rest
}

// asksForAHost reports whether an egress entry for the attempt's target is what the tool lacks.
func asksForAHost(a confine.Attempt) bool {
	if a.Op != egress.OpLookUp && a.Op != egress.OpContact {
		return false
	}
	// A tool can put anything in a lookup, and must not have a wildcard offered for it.
	_, err := allow.ParseHost(a.Target)
	return err == nil && !strings.HasPrefix(a.Target, "*")
}

// learn notes the hosts that the tool asked for, and returns its other attempts.
func (r *run) learn(attempts []confine.Attempt) []confine.Attempt {
	hosts, rest := Hosts(attempts, r.Process.Tolerate, r.Vars)
	for _, host := range hosts {
		if !slices.Contains(r.Hosts, host) && len(r.Hosts) < maxHosts {
			r.Hosts = append(r.Hosts, host)
		}
	}
	return rest
}

const maxHosts = 20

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

// forService returns samples with no slash in them. A tool may put one into the path of a
// request, where the proxy would rightly refuse it, and the service need not learn where
// the workspace is.
func (s samples) forService() samples {
	name := func(sample []byte) []byte { return rawjson.Quote(path.Base(rawjson.Unquote(sample))) }
	return samples{file: name(s.file), folder: s.word, absent: name(s.absent), word: s.word}
}
