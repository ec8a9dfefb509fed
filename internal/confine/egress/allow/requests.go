package allow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Request is an item of read_requests with its host, as a person allows one: "POST HOST/PATH".
type Request struct {
	Method  string
	Host    Host
	Pattern string
}

// ParseRequestTo reads "METHOD HOST/PATH". The host may have a scheme, as when it is copied from a message.
func ParseRequestTo(written string) (Request, error) {
	verb, target, _ := strings.Cut(strings.TrimSpace(written), " ")
	target = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(target), "https://"), "http://")
	name, path, hasPath := strings.Cut(target, "/")
	host, err := ParseHost(name)
	if err != nil || !hasPath {
		err := fmt.Errorf("%q is not a request", text.Clip(written, 80))
		return Request{}, hint.Wrap(err, `write a method, a host and a path, as in "POST api.example.com/v1/search"`)
	}
	verb, pattern, err := ParseRequest(verb + " /" + path)
	return Request{Method: verb, Host: host, Pattern: pattern}, err
}

// Covers reports whether the request allows all that an item of read_requests does for a host.
func (r Request) Covers(host, item string) bool {
	verb, pattern, err := ParseRequest(item)
	// A last * covers all that follows, so only another covers it.
	isWider := strings.HasSuffix(pattern, "*") && !strings.HasSuffix(r.Pattern, "*")
	return err == nil && verb == r.Method && Hosts{r.Host}.Cover(host) && MatchPath(r.Pattern, pattern) && !isWider
}

// IsIn reports whether some entry has an item that the request covers.
func (r Request) IsIn(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool {
		return slices.ContainsFunc(e.ReadRequests, func(item string) bool { return r.Covers(e.Host, item) })
	})
}
