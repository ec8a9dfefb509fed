package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A rule is an entry, parsed.
type rule struct {
	allow.Entry
	host    allow.Host
	reads   []readRequest
	secrets []Secret
}

// A readRequest is an item of read_requests.
type readRequest struct{ method, pattern string }

// rules decide on requests. They do no I/O, beyond reading a body that they must judge.
type rules struct {
	list      []*rule
	anyMethod bool
	secrets   map[string][]Secret
}

func parseRules(c Config) (rules, error) {
	parsed := rules{anyMethod: c.AnyMethod, secrets: c.Secrets}
	for _, entry := range c.Entries {
		host, err := allow.ParseHost(entry.Host)
		if err != nil {
			return rules{}, err
		}
		r := &rule{Entry: entry, host: host}
		for _, written := range entry.ReadRequests {
			method, pattern, err := allow.ParseRequest(written)
			if err != nil {
				return rules{}, err
			}
			r.reads = append(r.reads, readRequest{method, pattern})
		}
		for _, key := range entry.Secrets {
			r.secrets = append(r.secrets, c.Secrets[key]...)
		}
		parsed.list = append(parsed.list, r)
	}
	return parsed, nil
}

func (rs rules) hasName(name string) bool {
	return slices.ContainsFunc(rs.list, func(r *rule) bool { return r.host.HasName(name) })
}

func (rs rules) hasPort(port uint16) bool {
	return slices.ContainsFunc(rs.list, func(r *rule) bool { return r.host.HasPort(port) })
}

func (rs rules) hasHost(name string, port uint16) bool {
	return slices.ContainsFunc(rs.list, func(r *rule) bool { return r.covers(name, port) })
}

func (r *rule) covers(name string, port uint16) bool {
	return r.host.HasName(name) && r.host.HasPort(port)
}

// The refusals that have a remedy of their own.
var (
	errUnlisted = errors.New("egress does not list this host")
	errNotARead = errors.New("this tool may only read; if this only reads, add it to `read_requests`")
)

// errOnlyForWriters marks each refusal that [Config.AnyMethod] would lift.
var errOnlyForWriters = errors.New("the request does not count as a read")

// decide returns the first rule that allows a request to a name and a port, or why none does.
func (rs rules) decide(req *http.Request, name string, port uint16) (*rule, error) {
	if !rs.hasHost(name, port) {
		return nil, errUnlisted
	}
	if err := checkForm(req); err != nil {
		return nil, err
	}
	refusal := errors.New("`paths` does not list this path")
	for _, r := range rs.list {
		if !r.covers(name, port) {
			continue
		}
		if len(r.Paths) > 0 {
			if err := checkPath(req); err != nil {
				return nil, err
			}
			if !matchesAny(r.Paths, req.URL.Path) {
				continue
			}
		}
		if rs.anyMethod {
			return r, nil
		}
		refusal = r.checkRead(req)
		if refusal == nil {
			return r, nil
		}
		refusal = hint.Mark(refusal, errOnlyForWriters)
		if !errors.Is(refusal, errNotARead) {
			break // the body may be used up
		}
	}
	return nil, refusal
}

func matchesAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return allow.MatchPath(pattern, path) })
}

// checkForm refuses a request after which the proxy could not see, or would not send, what it judged.
func checkForm(req *http.Request) error {
	if req.Method == http.MethodConnect {
		return errors.New("a tunnel can't be checked; the tool needs no proxy variable, so take it out of env")
	}
	if !strings.HasPrefix(req.URL.Path, "/") || req.URL.Opaque != "" || req.URL.User != nil {
		return errors.New("its target is not a path")
	}
	for _, protocol := range req.Header["Upgrade"] {
		if protocol != "h2c" { // an offer, which the proxy leaves out
			return errors.New("an upgrade, such as to WebSocket, can't be checked")
		}
	}
	// A header that Connection names is dropped on the way, after it was judged.
	for _, value := range req.Header["Connection"] {
		for option := range strings.SplitSeq(strings.ToLower(value), ",") {
			if !slices.Contains(connectionOptions, strings.TrimSpace(option)) {
				return errors.New("its Connection header names another header")
			}
		}
	}
	for name := range req.Header {
		if slices.Contains(targetOverrides, bare(name)) {
			return fmt.Errorf("the header %s can send it elsewhere", name)
		}
	}
	return nil
}

// connectionOptions are all that a Connection header may say. None is a header by which a request is judged.
var connectionOptions = []string{"", "keep-alive", "close", "upgrade", "http2-settings", "te"}

// What servers and frameworks take in place of a request's target or method, as [bare] spells it.
var (
	targetOverrides = []string{
		"xoriginalurl", "xoriginaluri", "xrewriteurl", "xforwardedurl", "xforwardeduri",
		"xhost", "xhttphostoverride", "xforwardedhost",
	}
	methodOverrides = []string{
		"xhttpmethodoverride", "xhttpmethod", "xmethodoverride", "xoriginalmethod", "xforwardedmethod", "httpmethod",
	}
)

// bare drops letter case and punctuation, which many servers do not tell apart in a name.
func bare(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= 'A' && r <= 'Z':
			return r + 'a' - 'A'
		case r >= 'a' && r <= 'z':
			return r
		}
		return -1
	}, name)
}

// checkPath refuses a path that a server may read as another. It is called only where a
// pattern decides: some APIs, such as GitLab's, do have an escaped slash in a name.
func checkPath(req *http.Request) error {
	if !allow.PlainPath(req.URL.Path) || strings.Contains(strings.ToLower(req.URL.EscapedPath()), "%2f") {
		return errors.New("its path has a dot segment, an escaped slash or another part that servers read in different ways")
	}
	return nil
}

// checkRead returns nil for a request that only reads.
func (r *rule) checkRead(req *http.Request) error {
	for name := range req.Header {
		if slices.Contains(methodOverrides, bare(name)) {
			return fmt.Errorf("the header %s can change its method", name)
		}
	}
	query := parseFields(req.URL.RawQuery)
	if err := checkFields(query); err != nil {
		return err
	}
	safe := req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions
	// A server that expects no body may take one for a second request.
	plain := safe && req.ContentLength == 0
	switch {
	case plain && len(r.GraphQL) > 0:
		path := req.URL.Path
		listed := matchesAny(r.GraphQL, path) || matchesAny(r.GraphQL, strings.TrimSuffix(path, "/"))
		return checkGraphQLFields(query, listed)
	case plain:
		return nil
	case req.Method == http.MethodPost && matchesAny(r.GraphQL, req.URL.Path):
		if err := checkPath(req); err != nil {
			return err
		}
		return checkGraphQLPost(req, query)
	case slices.ContainsFunc(r.reads, func(read readRequest) bool { return read.matches(req) }):
		if err := checkPath(req); err != nil {
			return err
		}
		return checkBody(req)
	case slices.ContainsFunc(r.reads, func(read readRequest) bool { return read.matchesAsWritten(req) }):
		return cmp.Or(checkPath(req), errNotARead) // so that no one is told to add what is there already
	}
	return errNotARead
}

func (r readRequest) matches(req *http.Request) bool {
	return r.method == req.Method && allow.MatchPath(r.pattern, req.URL.Path)
}

// matchesAsWritten is true also of a request whose path has an escaped slash in the place of a *.
func (r readRequest) matchesAsWritten(req *http.Request) bool {
	return r.method == req.Method && allow.MatchPath(r.pattern, req.URL.EscapedPath())
}

// A field is a parameter of a query or a form.
type field struct{ name, value string }

// parseFields finds every parameter that some server would: unlike [url.ParseQuery],
// it splits at a semicolon too, and keeps what is badly escaped.
func parseFields(encoded string) []field {
	var fields []field
	for part := range strings.FieldsFuncSeq(encoded, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(part, "=")
		fields = append(fields, field{unescape(name), unescape(value)})
	}
	return fields
}

// unescape decodes each valid escape, and leaves the others as they are.
func unescape(s string) string {
	s = strings.ReplaceAll(s, "+", " ")
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, "%")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		digits := after[:min(len(after), 2)]
		decoded, err := url.PathUnescape("%" + digits)
		if err != nil {
			decoded, digits = "%", ""
		}
		out.WriteString(decoded)
		s = after[len(digits):]
	}
}

// checkFields refuses a parameter that changes the method.
func checkFields(fields []field) error {
	for _, f := range fields {
		// PHP reads .method as _method, and Rack [_method]. A plain "method" is an ordinary name.
		marked := strings.ContainsAny(f.name, "_.$ ") && !strings.ContainsAny(f.name, "0123456789")
		disguised := marked && bare(f.name) == "method"
		if disguised || slices.Contains(methodOverrides, bare(f.name)) {
			return fmt.Errorf("the parameter %.40q can change its method", f.name)
		}
	}
	return nil
}

// checkBody looks for a changed method in each kind of body from which frameworks take
// parameters. Any other body is the approver's word, and streams through.
func checkBody(req *http.Request) error {
	parsers := fieldParsers(strings.ToLower(strings.Join(req.Header["Content-Type"], ",")))
	if req.ContentLength == 0 || parsers == nil {
		return nil
	}
	body, err := readBody(req)
	if err != nil {
		return err
	}
	var fields []field
	for _, parse := range parsers {
		fields = append(fields, parse(string(body))...)
	}
	return checkFields(fields)
}

// fieldParsers returns each way in which a server may find parameters in a body of these types.
func fieldParsers(types string) (parsers []func(body string) []field) {
	// A body with no clear type may be taken for a form.
	first, _, _ := strings.Cut(strings.ReplaceAll(types, ",", ";"), ";")
	isForm := strings.Contains(types, "x-www-form-urlencoded") || strings.Contains(types, "multipart/")
	if isForm || !strings.Contains(first, "/") {
		parsers = append(parsers, parseFields)
	}
	if strings.Contains(types, "multipart/") {
		parsers = append(parsers, partFields)
	}
	if strings.Contains(types, "/json") || strings.Contains(types, "+json") {
		parsers = append(parsers, jsonFields)
	}
	return parsers
}

// partName is looked for in all of a multipart body, since servers disagree on where a part begins.
var partName = lazy.Regexp(`(?i)(?:\bname\s*=|\bname\*\s*=[^';\n]*'[^';\n]*'|content-id:)\s*([^;\r\n]*)`)

// partFields returns the names of the parts of a multipart body.
func partFields(body string) (fields []field) {
	for _, match := range partName.FindAllStringSubmatch(body, -1) {
		name := strings.Trim(match[1], `"' `)
		name, _, _ = strings.Cut(name, `"`)
		fields = append(fields, field{name: unescape(name)})
	}
	return fields
}

// jsonFields returns the one member of a JSON object that is taken for the method, as Laravel does.
func jsonFields(body string) []field {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(body), &members) // what is no object has no members
	if members["_method"] == nil {
		return nil
	}
	return []field{{name: "_method"}}
}

// maxJudged bounds a body that must be read before it is sent.
const maxJudged = 1 << 20

// readBody returns the body, and leaves the same bytes in the request.
func readBody(req *http.Request) ([]byte, error) {
	if len(req.Header["Content-Encoding"]) > 0 {
		return nil, errors.New("its body is compressed, so it can't be checked")
	}
	body, err := io.ReadAll(io.LimitReader(req.Body, maxJudged+1))
	if err != nil {
		return nil, fmt.Errorf("its body could not be read: %w", err)
	}
	if len(body) > maxJudged {
		return nil, fmt.Errorf("its body must be checked, and is over the limit of %d MiB", maxJudged>>20)
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}
