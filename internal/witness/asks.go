package witness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// Has reports whether w has what an ask is about, or a part of it.
func (w Wanted) Has(ask allow.Ask) bool {
	return slices.ContainsFunc(w, func(entry allow.Entry) bool {
		isAsked := func(request string) bool { return allow.MatchPath(ask.Entry.ReadRequests[0], request) }
		if ask.About() == allow.ARequest && !slices.ContainsFunc(entry.ReadRequests, isAsked) {
			return false
		}
		return entry.Host == ask.Entry.Host
	})
}

// Asks splits w into what a process would have to be given, with a host before its requests.
func (w Wanted) Asks(p launch.Process) (asks []allow.Ask) {
	for _, entry := range w {
		base := allow.Entry{Host: entry.Host, Paths: listedPaths(p, entry.Host)}
		if !Lists(p, entry.Host) || len(entry.Secrets)+len(entry.GraphQL) > 0 {
			host := base
			host.Secrets = entry.Secrets
			host.SecretsIn = entry.SecretsIn
			host.GraphQL = entry.GraphQL
			asks = append(asks, allow.Ask{Entry: host})
		}
		if entry.PrivateNetwork {
			private := base
			private.PrivateNetwork = true
			asks = append(asks, allow.Ask{Entry: private})
		}
		for _, request := range entry.ReadRequests {
			one := base
			one.ReadRequests = []string{request}
			asks = append(asks, allow.Ask{Entry: one})
		}
	}
	return asks
}

// Lists reports whether a process's egress has an entry that covers a host.
func Lists(p launch.Process, host string) bool {
	return slices.ContainsFunc(p.Egress, func(entry allow.Entry) bool { return covers(entry, host) })
}

func covers(entry allow.Entry, host string) bool {
	listed, _ := allow.ParseHosts([]string{entry.Host}) // it was checked as it was read
	return listed.Cover(host)
}

// listedPaths returns the only paths that a process may ask a host for, or nil. What is added
// for a host that is listed already keeps to them.
func listedPaths(p launch.Process, host string) (paths []string) {
	for _, entry := range p.Egress {
		if covers(entry, host) && len(entry.Paths) == 0 {
			return nil
		}
		if covers(entry, host) {
			paths = union(paths, entry.Paths)
		}
	}
	return paths
}

// Needs says what a process was refused.
func (w Wanted) Needs(p launch.Process) string {
	var reasons, unlisted, requests []string
	for _, ask := range w.Asks(p) {
		switch entry := ask.Entry; {
		case !Lists(p, entry.Host):
			unlisted = append(unlisted, entry.Host)
		case ask.About() == allow.ARequest:
			requests = append(requests, ask.Request())
		case ask.About() == allow.APrivateAddress:
			reasons = append(reasons, entry.Host+" has a loopback or private address, which its egress does not allow")
		case len(entry.Secrets) > 0:
			const form = "it tried to send %s to %s, which its egress does not allow"
			reasons = append(reasons, fmt.Sprintf(form, strings.Join(entry.Secrets, ", "), entry.Host))
		default:
			reasons = append(reasons, "it tried to send a GraphQL query to "+entry.Host+", which its egress does not allow")
		}
	}
	if len(requests) > 0 {
		reasons = append(reasons, "it tried to send "+strings.Join(requests, ", ")+", which does not count as a read")
	}
	if len(unlisted) > 0 {
		const form = "it asked for %s, which its egress does not list; nothing was sent there"
		reasons = append(reasons, fmt.Sprintf(form, strings.Join(text.Distinct(unlisted), ", ")))
	}
	return strings.Join(reasons, "; ")
}
