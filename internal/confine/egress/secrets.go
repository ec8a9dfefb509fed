package egress

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A swap is a form that a secret may take in a response, and what the tool sees in its place.
type swap struct{ secret, placeholder []byte }

// A scrubber takes secrets out of what comes back. It finds a secret that is repeated,
// and not one that the service has transformed.
type scrubber []swap

func newScrubber(rs rules) scrubber {
	var s scrubber
	for _, r := range rs.list {
		for _, secret := range r.secrets {
			quoted, _ := json.Marshal(secret.value) // a string always encodes
			inJSON := string(quoted[1 : len(quoted)-1])
			forms := []string{
				secret.value,
				inJSON,
				strings.ReplaceAll(inJSON, "/", `\/`),
				url.QueryEscape(secret.value),
				url.PathEscape(secret.value),
				base64.RawStdEncoding.EncodeToString([]byte(secret.value)),
			}
			for _, form := range append(forms, insideBase64(secret.value)...) {
				s = s.with(form, secret.Placeholder)
			}
		}
	}
	return s
}

// insideBase64 returns what base64 holds of a value whatever stands around it, as in Basic
// credentials: one form for each place in a group of three bytes at which it can begin.
func insideBase64(value string) (forms []string) {
	const shortest = 8 // a shorter form would be found in other data by chance
	for before := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(" ", before) + value))
		// A letter stands for six bits. Those at the ends also depend on the neighbours.
		form := encoded[(before*8+5)/6 : (before+len(value))*8/6]
		if len(form) >= shortest {
			forms = append(forms, form)
		}
	}
	return forms
}

// with returns a copy that also swaps secret. The longest comes first, since one may begin with another.
func (s scrubber) with(secret, placeholder string) scrubber {
	if slices.ContainsFunc(s, func(known swap) bool { return string(known.secret) == secret }) {
		return s
	}
	more := append(slices.Clone(s), swap{[]byte(secret), []byte(placeholder)})
	slices.SortStableFunc(more, func(a, b swap) int { return cmp.Compare(len(b.secret), len(a.secret)) })
	return more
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

// insert puts the secrets in place of their placeholders in the headers. It returns the scrubber
// for the response, and whether the headers now hold a secret. After an error they must not be sent.
func (s scrubber) insert(header http.Header, secrets []Secret) (_ scrubber, inserted bool, err error) {
	fill := func(value string) string {
		for _, secret := range secrets {
			value = strings.ReplaceAll(value, secret.Placeholder, secret.value)
		}
		return value
	}
	for name, values := range header {
		for i, written := range values {
			values[i] = fill(written)
			if scheme, encoded, _ := strings.Cut(written, " "); strings.EqualFold(scheme, "Basic") {
				plain, err := base64.StdEncoding.DecodeString(encoded)
				if filled := fill(string(plain)); err == nil && filled != string(plain) {
					sent := base64.StdEncoding.EncodeToString([]byte(filled))
					values[i] = scheme + " " + sent
					s = s.with(strings.TrimRight(sent, "="), strings.TrimRight(encoded, "="))
				}
			}
			if values[i] == written {
				continue
			}
			meant := func(secret Secret) bool {
				return strings.EqualFold(secret.Header, name) && written == secret.Placeholder
			}
			if !forCredentials(name) && !slices.ContainsFunc(secrets, meant) {
				return s, false, fmt.Errorf("it has a secret in %.60s, which is no header for credentials; "+
					"if it belongs there, take it out of `secrets`", name)
			}
			inserted = true
		}
	}
	return s, inserted, nil
}

// scrub appends data to out with its secrets swapped. Unless data is the last of its
// stream, it returns the end that may be the start of a secret, to be given again.
func (s scrubber) scrub(out, data []byte, last bool) (scrubbed, held []byte) {
	// next has where each secret occurs, so that no stretch of data is searched twice.
	next := make([]int, len(s))
	for i := range next {
		next[i] = -1
	}
	done := 0
	for {
		first := -1
		for i, candidate := range s {
			if next[i] < done {
				next[i] = candidate.find(data, done, last)
			}
			if next[i] < len(data) && (first < 0 || next[i] < next[first]) {
				first = i
			}
		}
		if first < 0 {
			return append(out, data[done:]...), nil
		}
		at, found := next[first], s[first]
		out = append(out, data[done:at]...)
		if at+len(found.secret) > len(data) {
			return out, data[at:]
		}
		out = append(out, found.placeholder...)
		done = at + len(found.secret)
	}
}

// find returns where the secret first occurs from an offset on, or else where data ends
// in its beginning, or else len(data).
func (w swap) find(data []byte, from int, last bool) int {
	if at := bytes.Index(data[from:], w.secret); at >= 0 {
		return from + at
	}
	for at := max(from, len(data)-len(w.secret)+1); at < len(data) && !last; at++ {
		if bytes.HasPrefix(w.secret, data[at:]) {
			return at
		}
	}
	return len(data)
}

func (s scrubber) text(value string) string {
	if !slices.ContainsFunc(s, func(w swap) bool { return strings.Contains(value, string(w.secret)) }) {
		return value
	}
	scrubbed, _ := s.scrub(nil, []byte(value), true)
	return string(scrubbed)
}

func (s scrubber) header(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = s.text(value)
		}
		// A header's name has had its letter case changed.
		lower := strings.ToLower(name)
		if slices.ContainsFunc(s, func(w swap) bool {
			return len(w.secret) <= len(name) && strings.Contains(lower, strings.ToLower(string(w.secret)))
		}) {
			delete(header, name)
		}
	}
}

// maxWhole is the largest body that is scrubbed in one piece, and so keeps a stated length.
const maxWhole = 32 << 10

// body makes a response's body pass through the scrubber.
func (s scrubber) body(res *http.Response) error {
	if res.Request.Method == http.MethodHead || res.ContentLength == 0 {
		return nil
	}
	// The transport has undone the one encoding that it asked for.
	encoding := strings.Join(res.Header["Content-Encoding"], ",")
	if encoding != "" && !strings.EqualFold(encoding, "identity") {
		return errors.New("the response has an encoding that was not asked for, so secrets can't be taken out of it")
	}
	if res.ContentLength < 0 || res.ContentLength > maxWhole {
		res.Body = &scrubbedBody{ReadCloser: res.Body, scrubber: s}
		res.ContentLength = -1
		res.Header.Del("Content-Length")
		return nil
	}
	whole := make([]byte, res.ContentLength)
	if _, err := io.ReadFull(res.Body, whole); err != nil {
		return err
	}
	res.Body.Close()
	whole, _ = s.scrub(nil, whole, true)
	res.Body = io.NopCloser(bytes.NewReader(whole))
	res.ContentLength = int64(len(whole))
	res.Header.Set("Content-Length", strconv.Itoa(len(whole)))
	return nil
}

// A scrubbedBody passes each piece on as it comes, but for an end that may begin a secret.
type scrubbedBody struct {
	io.ReadCloser
	scrubber scrubber

	pending []byte // read, and not yet scrubbed
	buffer  []byte // behind ready
	ready   []byte
	err     error
}

func (b *scrubbedBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.pending = append(b.pending, p[:n]...)
		var held []byte
		b.buffer, held = b.scrubber.scrub(b.buffer[:0], b.pending, errors.Is(b.err, io.EOF))
		b.ready = b.buffer
		b.pending = append(b.pending[:0], held...)
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	if len(b.ready) > 0 {
		return n, nil
	}
	return n, b.err
}

// A scrubbedWriter scrubs the headers of each response, those before the final one included.
type scrubbedWriter struct {
	http.ResponseWriter
	scrubber scrubber
}

func (w scrubbedWriter) WriteHeader(status int) {
	w.scrubber.header(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush.
func (w scrubbedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
