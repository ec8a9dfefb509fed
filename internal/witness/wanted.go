package witness

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// Wanted is what a tool's egress lacks: an entry for each host, with just the secrets and the
// requests that it was seen to send there.
type Wanted []allow.Entry

// What one tool can have a person asked about.
const (
	maxHosts    = 20
	maxRequests = 20
)

// WantedFor returns what would allow some attempts of [Wants]. values are those of the call's
// arguments, for which a request's pattern has a * in their place.
func WantedFor(wants []confine.Attempt, values []string, vars *launch.Vars) (w Wanted) {
	for _, a := range wants {
		entry := allow.Entry{Host: a.Target, PrivateNetwork: a.Private}
		if !asksForAHost(a) {
			entry.Host = a.EntryHost
		}
		if a.Secret != "" {
			entry.Secrets = []string{a.Secret}
		}
		if a.Place != "" {
			entry.SecretsIn = []string{a.Place}
		}
		switch pattern := patternOf(a, values, vars); {
		case pattern == "":
		case a.Kind == egress.Query:
			entry.GraphQL = []string{pattern}
		default:
			entry.ReadRequests = []string{"POST " + pattern}
		}
		w = w.With(entry)
	}
	return w
}

var reference = lazy.Regexp(`\$\{\w+\}`)

// patternOf returns the path to offer for a request that may only read, or "". A value of the
// environment is not written into a file, so that is a * too.
func patternOf(a confine.Attempt, values []string, vars *launch.Vars) string {
	_, escaped, _ := strings.Cut(a.Request, " ")
	path, err := url.PathUnescape(escaped)
	if a.Kind == egress.NoRead || err != nil {
		return ""
	}
	pattern := reference.ReplaceAllString(vars.Redact(path), "*")
	for _, value := range values {
		segment := regexp.MustCompile(`/` + regexp.QuoteMeta(value) + `([/:.]|$)`)
		for segment.MatchString(pattern) && value != "*" { // two neighbours share a slash
			pattern = segment.ReplaceAllString(pattern, "/*$1")
		}
	}
	coversAll := pattern != "/" && strings.Trim(pattern, "/*") == ""
	if coversAll || allow.CheckPath(pattern) != nil {
		return ""
	}
	return pattern
}

// With returns w and more, with one entry for each host.
func (w Wanted) With(more ...allow.Entry) Wanted {
	w = slices.Clone(w)
	for _, entry := range more {
		i := slices.IndexFunc(w, func(known allow.Entry) bool { return known.Host == entry.Host })
		if i < 0 {
			i = len(w)
			w = append(w, allow.Entry{Host: entry.Host})
		}
		w[i].Paths = union(w[i].Paths, entry.Paths)
		w[i].Secrets = union(w[i].Secrets, entry.Secrets)
		w[i].SecretsIn = union(w[i].SecretsIn, entry.SecretsIn)
		w[i].GraphQL = union(w[i].GraphQL, entry.GraphQL)
		w[i].ReadRequests = widest(union(w[i].ReadRequests, entry.ReadRequests))
		w[i].PrivateNetwork = w[i].PrivateNetwork || entry.PrivateNetwork
	}
	return w
}

// bounded returns as much of w as one tool may ask for.
func (w Wanted) bounded() Wanted {
	w = slices.Clone(w[:min(len(w), maxHosts)])
	for i, entry := range w {
		w[i].ReadRequests = entry.ReadRequests[:min(len(entry.ReadRequests), maxRequests)]
		w[i].GraphQL = entry.GraphQL[:min(len(entry.GraphQL), maxRequests)]
	}
	return w
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// widest leaves out each request that is another with a value in place of a *.
func widest(requests []string) []string {
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool {
		return slices.ContainsFunc(requests, func(other string) bool {
			sameDepth := strings.Count(other, "/") == strings.Count(request, "/")
			return other != request && sameDepth && allow.MatchPath(other, request)
		})
	})
}

// Hosts returns the host of each.
func (w Wanted) Hosts() (hosts []string) {
	for _, entry := range w {
		hosts = append(hosts, entry.Host)
	}
	return hosts
}
