package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
)

// A swap is a form that a secret may take, and what stands in its place.
type swap struct{ secret, placeholder []byte }

// A Scrubber takes secrets out of a text or a stream. It finds a secret that is repeated, as it is
// or in a usual encoding, and not one that was otherwise transformed. The zero value changes nothing.
type Scrubber []swap

// WithSecret returns a copy that also swaps a secret in each usual encoding. It leaves one that is not [Distinct].
func (s Scrubber) WithSecret(value, placeholder string) Scrubber {
	if !Distinct(value) {
		return s
	}
	for _, form := range spellings(value) {
		s = s.With(form, placeholder)
	}
	encoded := []string{url.QueryEscape(value), url.PathEscape(value), base64.RawStdEncoding.EncodeToString([]byte(value))}
	for _, form := range append(encoded, insideBase64(value)...) {
		s = s.With(form, placeholder)
	}
	return s
}

// WithText returns a copy that also swaps a text, as it is and inside JSON strings.
func (s Scrubber) WithText(text, replacement string) Scrubber {
	replacements := spellings(replacement)
	for i, form := range spellings(text) {
		s = s.With(form, replacements[i])
	}
	return s
}

// spellings returns a text as it is, and as each kind of encoder writes it in a JSON string. An
// MCP server's answer is often JSON inside JSON, so that is there too.
func spellings(text string) []string {
	quote := func(text string, escapeHTML bool) string {
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(text) // a string always encodes
		return out.String()[1 : out.Len()-len("\"\n")]
	}
	plain := quote(text, false)
	forHTML := quote(text, true)
	return []string{text, plain, forHTML, strings.ReplaceAll(plain, "/", `\/`), quote(plain, false), quote(forHTML, true)}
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

// With returns a copy that also swaps exactly one text. The longest comes first, since one may begin with another.
func (s Scrubber) With(text, replacement string) Scrubber {
	if text == "" || slices.ContainsFunc(s, func(known swap) bool { return string(known.secret) == text }) {
		return s
	}
	more := append(slices.Clone(s), swap{secret: []byte(text), placeholder: []byte(replacement)})
	slices.SortStableFunc(more, func(a, b swap) int { return cmp.Compare(len(b.secret), len(a.secret)) })
	return more
}

// Longest returns the length of the longest text that it swaps.
func (s Scrubber) Longest() int {
	if len(s) == 0 {
		return 0
	}
	return len(s[0].secret)
}

// KeepingOffsets returns a copy that cuts or pads each replacement to the length of what it replaces.
func (s Scrubber) KeepingOffsets() Scrubber {
	kept := slices.Clone(s)
	for i, w := range kept {
		padded := slices.Concat(w.placeholder, bytes.Repeat([]byte("x"), len(w.secret)))
		kept[i].placeholder = padded[:len(w.secret)]
	}
	return kept
}

// scrub appends data to out with its secrets swapped. Unless data is the last of its
// stream, it returns the end that may be the start of a secret, to be given again.
func (s Scrubber) scrub(out, data []byte, last bool) (scrubbed, held []byte) {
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

// Text returns a text with its secrets swapped.
func (s Scrubber) Text(value string) string {
	if !slices.ContainsFunc(s, func(w swap) bool { return strings.Contains(value, string(w.secret)) }) {
		return value
	}
	scrubbed, _ := s.scrub(nil, []byte(value), true)
	return string(scrubbed)
}

// FindsInAnyCase reports whether a text has a secret, whatever became of its letter case.
func (s Scrubber) FindsInAnyCase(text string) bool {
	lower := strings.ToLower(text)
	return slices.ContainsFunc(s, func(w swap) bool {
		return len(w.secret) <= len(text) && strings.Contains(lower, strings.ToLower(string(w.secret)))
	})
}

// Reader returns a stream with its secrets swapped.
func (s Scrubber) Reader(source io.Reader) io.Reader {
	if len(s) == 0 {
		return source
	}
	return &scrubbed{source: source, scrubber: s}
}

// A scrubbed stream passes each piece on as it comes, but for an end that may begin a secret.
type scrubbed struct {
	source   io.Reader
	scrubber Scrubber

	pending []byte // read, and not yet scrubbed
	buffer  []byte // behind ready
	ready   []byte
	err     error
}

func (b *scrubbed) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.source.Read(p)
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
