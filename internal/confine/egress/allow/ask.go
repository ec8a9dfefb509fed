package allow

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/text"
)

// An Ask is one thing to ask a person, with the entry that gives just that.
type Ask struct{ Entry Entry }

// About says what an [Ask] is about.
type About uint8

// Each has a flag that says yes.
const (
	AHost           About = iota // with its secrets and its GraphQL paths
	APrivateAddress              // of a host that is listed
	ARequest                     // that is to count as a read
)

// About returns that.
func (a Ask) About() About {
	switch {
	case len(a.Entry.ReadRequests) > 0:
		return ARequest
	case a.Entry.PrivateNetwork:
		return APrivateAddress
	}
	return AHost
}

// Flag returns the flag that says yes, with its value.
func (a Ask) Flag() string {
	switch a.About() {
	case APrivateAddress:
		return "--allow-private " + text.Word(a.Entry.Host)
	case ARequest:
		return "--allow-request " + text.Word(a.Request())
	}
	return "--allow-host " + text.Word(a.Entry.Host)
}

// Request returns that of an ask about one, as in "POST api.example.com/v1/search".
func (a Ask) Request() string {
	method, path, _ := strings.Cut(a.Entry.ReadRequests[0], " ")
	return method + " " + a.Entry.Host + path
}

// Allowed is what a person has said yes to beforehand.
type Allowed struct {
	Hosts    Hosts
	Private  Hosts
	Requests []Request
}

// ParseAllowed reads the values of the three flags of [Ask.Flag].
func ParseAllowed(hosts, private, requests []string) (a Allowed, err error) {
	if a.Hosts, err = ParseHosts(hosts); err != nil {
		return Allowed{}, err
	}
	if a.Private, err = ParseHosts(private); err != nil {
		return Allowed{}, err
	}
	for _, written := range requests {
		request, err := ParseRequestTo(written)
		if err != nil {
			return Allowed{}, err
		}
		a.Requests = append(a.Requests, request)
	}
	return a, nil
}

// Cover reports whether that answers an ask.
func (a Allowed) Cover(ask Ask) bool {
	switch ask.About() {
	case APrivateAddress:
		return a.Private.Cover(ask.Entry.Host)
	case ARequest:
		return slices.ContainsFunc(a.Requests, func(r Request) bool { return r.IsIn([]Entry{ask.Entry}) })
	}
	return a.Hosts.Cover(ask.Entry.Host)
}
