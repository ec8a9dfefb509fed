// Package rawjson checks, splits and hashes JSON without changing a digit of it.
package rawjson

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Exact arithmetic on a longer number or exponent takes time out of all proportion.
const (
	maxDigits   = 1000
	maxExponent = 3
)

// Check refuses what two parsers could read differently (a repeated key, invalid
// UTF-8) and what is past the limits on nesting and numbers.
func Check(data []byte) error {
	if err := withinLimits(data); err != nil {
		return err
	}
	if jsontext.Value(data).IsValid() {
		return nil
	}
	var v jsontext.Value
	return Explain(json.Unmarshal(data, &v))
}

// Explain rewords the error of a decoder for a person.
func Explain(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return errors.New("not valid JSON: it ends too early")
	case !errors.As(err, &syntax):
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %q appears twice", text.Clip(syntax.JSONPointer.LastToken(), 80))
	}
	return fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
}

func withinLimits(data []byte) error {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			i = StringEnd(data, i) - 1
		case c == '{' || c == '[':
			depth++
			if depth > limit.Nesting {
				return fmt.Errorf("nested deeper than the limit of %d levels", limit.Nesting)
			}
		case c == '}' || c == ']':
			depth--
		case c >= '0' && c <= '9':
			end := numberEnd(data, i)
			if isTooLong(data[i:end]) {
				return fmt.Errorf("a number is past the limit of %d digits, or %d in its exponent", maxDigits, maxExponent)
			}
			i = end - 1
		}
	}
	return nil
}

// NestsTooDeep counts the brackets outside strings and comments. It takes any text, and
// comes before a parser of JSON with comments, which recurses.
func NestsTooDeep(text []byte) bool {
	depth := 0
	for len(text) > 0 && depth <= limit.Nesting {
		rest := text[1:]
		switch {
		case text[0] == '"':
			rest = text[StringEnd(text, 0):]
		case bytes.HasPrefix(text, []byte("//")):
			_, rest, _ = bytes.Cut(text, []byte("\n"))
		case bytes.HasPrefix(text, []byte("/*")):
			_, rest, _ = bytes.Cut(text[len("/*"):], []byte("*/"))
		case text[0] == '[' || text[0] == '{':
			depth++
		case text[0] == ']' || text[0] == '}':
			depth--
		}
		text = rest
	}
	return depth > limit.Nesting
}

func isTooLong(number []byte) bool {
	if len(number) > maxDigits {
		return true
	}
	e := bytes.IndexAny(number, "eE")
	return e >= 0 && len(bytes.TrimLeft(number[e+1:], "+-0")) > maxExponent
}

// StringEnd returns the index after the string that opens at data[i].
func StringEnd(data []byte, i int) int {
	for i++; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(data)
}

// numberEnd returns the index after the number that starts at data[i].
func numberEnd(data []byte, i int) int {
	for ; i < len(data); i++ {
		if c := data[i]; (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			break
		}
	}
	return i
}

// Kind returns the kind of the value in data, by its first character.
func Kind(data []byte) jsontext.Kind { return jsontext.Value(data).Kind() }

// Compact returns a copy of valid JSON with no space between tokens.
func Compact(data []byte) []byte {
	v := jsontext.Value(bytes.Clone(data))
	_ = v.Compact() // invalid JSON is left as it is
	return v
}

// Canonical returns a copy of valid JSON in the form of RFC 8785, except that
// numbers keep their digits.
func Canonical(data []byte) []byte {
	v := jsontext.Value(bytes.Clone(data))
	// Invalid JSON is left as it is.
	_ = v.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	return v
}

// Digest returns "sha256:…" of a label, a newline and the canonical form of data.
func Digest(label string, data []byte) string {
	sum := sha256.Sum256(append([]byte(label+"\n"), Canonical(data)...))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// ToDigest returns a value as JSON for [Digest]. A string that is not UTF-8, as a path or a variable's value may
// be, is spelt in Go's escapes after a NUL, so that two which differ only in such bytes have two digests.
// The value must have only types that JSON can hold.
func ToDigest[T any](value T) []byte {
	escape := json.MarshalToFunc(func(e *jsontext.Encoder, s string) error {
		if !utf8.ValidString(s) {
			s = "\x00" + strconv.Quote(s)
		}
		return e.WriteToken(jsontext.String(s))
	})
	// A string of a named type does not pass through escape. With its bytes allowed, nothing is left to fail.
	data, _ := json.Marshal(value, json.Deterministic(true), json.WithMarshalers(escape), jsontext.AllowInvalidUTF8(true))
	return data
}

// Decode returns valid JSON as maps and slices, with each number as a json.Number.
func Decode(data []byte) (any, error) {
	d := stdjson.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var v any
	err := d.Decode(&v)
	return v, err
}

// Quote returns s as a JSON string. Invalid bytes become U+FFFD.
func Quote(s string) []byte {
	out, _ := jsontext.AppendQuote(nil, s)
	return out
}

// ArgsHash is the [Digest] of a call's arguments. Logs and signed grants hold it, so it never changes.
func ArgsHash(args []byte) string { return Digest("toolgrade arguments v1", args) }
