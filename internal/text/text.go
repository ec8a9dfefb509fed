// Package text turns bytes into text, and untrusted text into something safe to print.
package text

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's bytes as UTF-8 with no byte order mark.
func Decode(data []byte) ([]byte, error) {
	out, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	return out, err
}

// Hidden reports whether a terminal would act on r, or show nothing for it.
func Hidden(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	variationSelector := 0xE0100 <= r && r <= 0xE01EF
	return !unicode.IsGraphic(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) || variationSelector
}

// Block escapes every hidden character and invalid byte. It keeps newlines and tabs.
func Block(s string) string { return escape(s, Hidden) }

// Line is Block, with newlines and tabs escaped too.
func Line(s string) string {
	return escape(s, func(r rune) bool { return r == '\n' || r == '\t' || Hidden(r) })
}

func escape(s string, hidden func(rune) bool) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		invalid := r == utf8.RuneError && n == 1
		if hidden(r) || invalid {
			q := strconv.QuoteToASCII(s[:n])
			b.WriteString(q[1 : len(q)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

// Clip shortens s to about n bytes, on a character boundary.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}

// Word returns s as one word of a shell command that a person may paste.
func Word(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=@,+"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return ForShell(Line(s))
}

// ForShell quotes s as one word for a POSIX shell, byte for byte. For a person to read, use [Word].
func ForShell(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Nearest returns the candidate with the fewest edits from s, ignoring case, or "" if none is like it.
func Nearest(s string, candidates []string) string {
	s = strings.ToLower(Clip(s, 256))
	best, least := "", math.MaxInt
	for _, c := range candidates {
		lower := strings.ToLower(c)
		d := distance(s, lower)
		if !areAlike(s, lower, d) {
			continue
		}
		winsTie := d == least && c < best
		if d < least || winsTie {
			best, least = c, d
		}
	}
	return best
}

// areAlike reports whether one name may have been meant for the other, which is so many edits away.
func areAlike(a, b string, edits int) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	isSlip := edits <= 2 && 2*edits <= len(b) // two letters that changed places count as two edits
	isPart := len(a) >= 3 && strings.Contains(b, a)
	return isSlip || isPart || 3*edits <= len(b)
}

func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			swap := diagonal
			if a[i] != b[j] {
				swap++
			}
			diagonal = row[j+1]
			row[j+1] = min(swap, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
