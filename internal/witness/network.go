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

// Wanted are the entries that a tool's egress lacks: one for each host that it asked for, with
// just the secrets that it was seen to send there.
type Wanted []allow.Entry

// With returns w and more, with one entry for each host.
func (w Wanted) With(more ...allow.Entry) Wanted {
	w = slices.Clone(w)
	for _, entry := range more {
		i := slices.IndexFunc(w, func(known allow.Entry) bool { return known.Host == entry.Host })
		if i < 0 {
			i = len(w)
			w = append(w, allow.Entry{Host: entry.Host})
		}
		w[i].Secrets = union(w[i].Secrets, entry.Secrets)
		w[i].SecretsIn = union(w[i].SecretsIn, entry.SecretsIn)
	}
	return w
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Hosts returns the host of each.
func (w Wanted) Hosts() (hosts []string) {
	for _, entry := range w {
		hosts = append(hosts, entry.Host)
	}
	return hosts
}

// For returns the entries to add to a process's egress. One for a host that is listed already adds
// only its secrets, so it has the paths of the entries that are there.
func (w Wanted) For(p launch.Process) (entries []allow.Entry) {
	for _, entry := range w {
		anyPath := false
		for _, listed := range p.Egress {
			if host, _ := allow.ParseHosts([]string{listed.Host}); host.Cover(entry.Host) {
				entry.Paths = union(entry.Paths, listed.Paths)
				anyPath = anyPath || len(listed.Paths) == 0
			}
		}
		if anyPath {
			entry.Paths = nil
		}
		entries = append(entries, entry)
	}
	return entries
}

// Hosts splits attempts into the entries that were asked for, less those of tolerated hosts, and the rest.
func Hosts(attempts []confine.Attempt, tolerate []string, vars *launch.Vars) (wanted Wanted, rest []confine.Attempt) {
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
		default:
			wanted = wanted.With(entryFor(a))
		}
	}
	return wanted, rest
}

func entryFor(a confine.Attempt) allow.Entry {
	entry := allow.Entry{Host: a.Target}
	if a.Secret != "" {
		entry.Secrets = []string{a.Secret}
	}
	if a.Place != "" {
		entry.SecretsIn = []string{a.Place}
	}
	return entry
}

// asksForAHost reports whether an egress entry for the attempt's target is what the tool lacks.
func asksForAHost(a confine.Attempt) bool {
	if a.Op != egress.OpLookUp && a.Op != egress.OpContact && a.Op != egress.OpOffer {
		return false
	}
	// A tool can put anything in a lookup, and must not have a wildcard offered for it.
	_, err := allow.ParseHost(a.Target)
	return err == nil && !strings.HasPrefix(a.Target, "*")
}

// learn notes the hosts that the tool asked for, and returns its other attempts.
func (r *run) learn(attempts []confine.Attempt) []confine.Attempt {
	wanted, rest := Hosts(attempts, r.Process.Tolerate, r.Vars)
	r.Wanted = r.Wanted.With(wanted...)
	r.Wanted = r.Wanted[:min(len(r.Wanted), maxHosts)]
	r.Hosts = r.Wanted.Hosts()
	return rest
}

const maxHosts = 20

// Unlisted returns the hosts that a process may not reach. Each of the others is listed, and lacks only a secret.
func (w Wanted) Unlisted(p launch.Process) (hosts []string) {
	var written []string
	for _, entry := range p.Egress {
		written = append(written, entry.Host)
	}
	listed, _ := allow.ParseHosts(written) // they were checked as they were read
	for _, entry := range w {
		if !listed.Cover(entry.Host) || len(entry.Secrets) == 0 {
			hosts = append(hosts, entry.Host)
		}
	}
	return hosts
}

// needs says what a tool was refused, for the verdict [NeedsHost].
func (w Wanted) needs(p launch.Process) string {
	var reasons []string
	unlisted := w.Unlisted(p)
	for _, entry := range w {
		if !slices.Contains(unlisted, entry.Host) {
			const form = "it tried to send %s to %s, which its egress does not allow"
			reasons = append(reasons, fmt.Sprintf(form, strings.Join(entry.Secrets, ", "), entry.Host))
		}
	}
	if len(unlisted) > 0 {
		const form = "it asked for %s, which its egress does not list; nothing was sent there"
		reasons = append(reasons, fmt.Sprintf(form, strings.Join(unlisted, ", ")))
	}
	return strings.Join(reasons, "; ")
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

// forService returns samples with no slash in them. A tool may put one into the path of a
// request, where the proxy would rightly refuse it, and the service need not learn where
// the workspace is.
func (s samples) forService() samples {
	name := func(sample []byte) []byte { return rawjson.Quote(path.Base(rawjson.Unquote(sample))) }
	return samples{file: name(s.file), folder: s.word, absent: name(s.absent), word: s.word}
}
