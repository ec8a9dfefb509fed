package egress

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A carrier is a part of a request in which a tool may have put a placeholder.
type carrier struct {
	kind   string // "header", "path", "query" or "body"
	header string // its name, if it is one
	text   string
	encode func(string) string // how a value is spelled in text
	set    func(text string)
}

func asItIs(value string) string { return value }

func inJSON(value string) string {
	quoted := rawjson.Quote(value)
	return string(quoted[1 : len(quoted)-1])
}

// parts returns each text of the request that the proxy can put a secret into. Of bodies, that
// is a form or JSON of a stated length. Any other streams, and keeps its placeholders.
func (x *exchange) parts() ([]carrier, error) {
	req := x.req
	setPath := func(escaped string) {
		x.filled.RawPath = escaped
		x.filled.Path, _ = url.PathUnescape(escaped) // it was valid, and so is what was put in
	}
	setQuery := func(query string) { x.filled.RawQuery = query }
	parts := []carrier{
		{kind: "path", text: req.URL.EscapedPath(), encode: url.PathEscape, set: setPath},
		{kind: "query", text: req.URL.RawQuery, encode: url.QueryEscape, set: setQuery},
	}
	for name, values := range req.Header {
		for i, written := range values {
			p := carrier{kind: "header", header: name, text: written, encode: asItIs}
			p.set = func(text string) {
				values[i] = text
				if strings.Contains(text, " ") { // with its scheme, even an ordinary word can be told in an echo
					x.scrubber.Scrubber = x.scrubber.With(text, written)
				}
			}
			scheme, encoded, _ := strings.Cut(written, " ")
			plain, err := base64.StdEncoding.DecodeString(encoded)
			if strings.EqualFold(scheme, "Basic") && err == nil && !x.proxy.rules.hasPlaceholder(written) {
				p.text = string(plain)
				p.set = func(text string) {
					sent := base64.StdEncoding.EncodeToString([]byte(text))
					values[i] = scheme + " " + sent
					x.scrubber.Scrubber = x.scrubber.With(strings.TrimRight(sent, "="), strings.TrimRight(encoded, "="))
				}
			}
			parts = append(parts, p)
		}
	}

	body := carrier{kind: "body"}
	switch kind := strings.ToLower(req.Header.Get("Content-Type")); {
	case req.ContentLength <= 0 || req.ContentLength > maxJudged || len(req.Header["Content-Encoding"]) > 0:
		return parts, nil
	case strings.Contains(kind, "json"):
		body.encode = inJSON
	case strings.Contains(kind, "x-www-form-urlencoded"):
		body.encode = url.QueryEscape
	default:
		return parts, nil
	}
	data, err := readBody(req)
	body.text = string(data)
	body.set = func(text string) {
		req.Body = io.NopCloser(strings.NewReader(text))
		req.ContentLength = int64(len(text))
	}
	return append(parts, body), err
}

func (rs rules) hasPlaceholder(text string) bool {
	for _, secrets := range rs.secrets {
		if slices.ContainsFunc(secrets, func(s Secret) bool { return strings.Contains(text, s.Placeholder) }) {
			return true
		}
	}
	return false
}

// credentialWords are those of which the name of a header for credentials has one.
var credentialWords = []string{
	"auth", "token", "key", "secret", "pass", "credential", "cookie", "session", "jwt", "bearer",
}

// forCredentials reports whether a header may be given a secret. Services send others, such as
// X-Request-Id and Origin, back cut short or in another letter case, which no scrubber would find.
func forCredentials(name string) bool {
	name = bare(name)
	if strings.Contains(name, "idempoten") { // a key that is meant to be sent back
		return false
	}
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
}

// fieldBefore matches the end of a query, a form or JSON that is inside the value of a field.
var fieldBefore = lazy.Regexp(`(?:^|[&;])([\w.\[\]-]+)=[^&;]*$|"([\w.\[\]-]+)"\s*:\s*\[?\s*"(?:[^"\\]|\\.)*$`)

// places returns each place in the part that has a secret's placeholder, as secrets_in names it.
// A header for credentials needs no name there, and is "".
func (p carrier) places(s Secret) (places []string) {
	const longestField = 500
	spelled := p.encode(s.Placeholder)
	for from := 0; ; from += len(spelled) {
		i := strings.Index(p.text[from:], spelled)
		if i < 0 {
			return places
		}
		from += i
		place := p.kind
		switch p.kind {
		case "header":
			place += " " + p.header
			isMeant := strings.EqualFold(s.Header, p.header) && p.text == s.Placeholder
			if isMeant || forCredentials(p.header) {
				place = ""
			}
		case "query", "body":
			if m := fieldBefore.FindStringSubmatch(p.text[max(0, from-longestField):from]); m != nil {
				place += " " + m[1] + m[2]
			}
		}
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
}

// A use is one secret in one place of a request.
type use struct {
	Secret
	key   string // the first of those that have the secret
	part  *carrier
	place string
}

// uses finds the secrets in the request.
func (x *exchange) uses() (uses []use, err error) {
	secrets := x.proxy.rules.secrets
	x.filled = new(*x.req.URL)
	if len(secrets) == 0 {
		return nil, nil
	}
	parts, err := x.parts()
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(secrets)) {
		for _, s := range secrets[key] {
			if seen[s.Placeholder] {
				continue
			}
			seen[s.Placeholder] = true
			for i := range parts {
				for _, place := range parts[i].places(s) {
					uses = append(uses, use{Secret: s, key: key, part: &parts[i], place: place})
				}
			}
		}
	}
	return uses, err
}

// note records that an entry would have to give a secret to the request's host. It reports
// false, and records nothing, if no entry could name the place.
func (x *exchange) note(u use) bool {
	if u.place != "" && allow.CheckPlace(u.place) != nil {
		return false
	}
	host := allow.HostFor(x.name, x.port)
	x.proxy.refused(Refusal{Op: OpOffer, Target: host, Host: x.name, Secret: u.key, Place: u.place})
	return true
}

// noteSecrets tells a witness which secrets are in a request to a host that is not listed.
func (x *exchange) noteSecrets() {
	uses, _ := x.uses() // a body that can't be read has none
	for _, u := range uses {
		x.note(u)
	}
}

func (r *rule) has(s Secret) bool {
	return slices.ContainsFunc(r.secrets, func(given Secret) bool { return given.Placeholder == s.Placeholder })
}

// gives reports whether an entry for the request's host and path has the secret, and whether for that place.
func (x *exchange) gives(u use) (toHost, inPlace bool) {
	for _, r := range x.applying() {
		if !r.has(u.Secret) {
			continue
		}
		toHost = true
		isListed := slices.ContainsFunc(r.SecretsIn, func(place string) bool { return strings.EqualFold(place, u.place) })
		if u.place == "" || u.Anywhere || isListed {
			return true, true
		}
	}
	return toHost, false
}

var errNotGiven = errors.New("`secrets` and `secrets_in` do not give it to this host in that place")

// putSecrets puts the secrets in place of their placeholders, and returns where it did.
// After an error the request must not be sent.
//
// A request with a secret that it may not have is refused, since a service may answer a
// placeholder as it does a stranger, and that would pass for the answer. But once an approver has
// given a secret to other hosts and not to this one, this one gets the placeholder.
func (x *exchange) putSecrets() (given []use, err error) {
	uses, err := x.uses()
	if err != nil {
		return nil, err
	}
	for _, u := range uses {
		toHost, inPlace := x.gives(u)
		isForOthers := !toHost && slices.ContainsFunc(x.proxy.rules.list, func(r *rule) bool { return r.has(u.Secret) })
		switch {
		case u.held() || (isForOthers && !x.proxy.learn):
		case inPlace:
			given = append(given, u)
		case toHost && !x.proxy.learn:
			return nil, fmt.Errorf("it has the secret %s in its %.70s, which `secrets_in` does not list", u.key, u.place)
		case x.note(u):
			err = fmt.Errorf("it has the secret %s, and %w", u.key, errNotGiven)
		default:
			return nil, fmt.Errorf("it has the secret %s in a part of its %s that has no name; "+
				"if it belongs there, list it in `holds`", u.key, u.part.kind)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, u := range given {
		u.part.text = strings.ReplaceAll(u.part.text, u.part.encode(u.Placeholder), u.part.encode(u.value))
		u.part.set(u.part.text)
	}
	return given, nil
}
