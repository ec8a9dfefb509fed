// Package words keeps a user's messages as hashes, and finds a text in them as whole words.
//
// A message is kept as one record for each word and each mark, in order, and then a record that ends it.
// A record is 12 bytes: the start of a SHA-256 (see hashOf), and 0, 1 or 2 for nothing, a space or a line break
// before it. Those 88 bits keep anyone from making up a text that passes for a common word. They hide nothing that
// can be guessed: the hashes have no key, so a dictionary reads back ordinary prose.
//
// Stores keep these records, so their form is fixed. The comment of gate.Words.Has says what a word is.
package words

import (
	"crypto/sha256"
	"slices"
	"strings"
)

const (
	hashSize   = 11
	recordSize = hashSize + 1

	// MaxSize bounds what is kept of a session's messages.
	MaxSize = 8000 * recordSize

	// Of a long message only each end is kept, since that is where a person writes around what they paste.
	endTokens = 1000
	endBytes  = 32 << 10
)

// No token has either of these records, so no text is found across one.
var (
	endOfMessage = strings.Repeat("\x00", recordSize)

	// Lost stands where words have been left out.
	Lost = strings.Repeat("\xff", recordSize)
)

// Hash returns the records of a message.
func Hash(message string) string {
	if len(message) <= 2*endBytes {
		tokens := split(message)
		if len(tokens) <= 2*endTokens {
			return records(tokens) + endOfMessage
		}
		return ends(tokens, tokens)
	}
	// Each cut is at a space, so that part of a word never becomes a word.
	head, tail := message[:endBytes], message[len(message)-endBytes:]
	head = strings.TrimRightFunc(head, isNotSpace)
	tail = strings.TrimLeftFunc(tail, isNotSpace)
	// Nor is it at a space that may be inside a word, as in 1 200.
	for head != "" && mayJoin(lastRune(head[:len(head)-1])) {
		head = strings.TrimRightFunc(head[:len(head)-1], isNotSpace)
	}
	for len(tail) > 1 && (isDigit(rune(tail[1])) || message[len(message)-len(tail)-1] == '\\') {
		tail = strings.TrimLeftFunc(tail[1:], isNotSpace)
	}
	return ends(split(head), split(tail))
}

func mayJoin(last rune) bool { return isDigit(last) || last == '\\' }

func ends(head, tail []token) string {
	head = head[:min(len(head), endTokens)]
	tail = tail[max(0, len(tail)-endTokens):]
	return records(head) + Lost + records(tail) + endOfMessage
}

func records(tokens []token) string {
	var b strings.Builder
	for _, t := range tokens {
		b.WriteString(hashOf(canonical(t.text), t.isMark))
		b.WriteByte(byte(t.after))
	}
	return b.String()
}

// hashOf tells a mark from a word, so that the end of a sentence is not the folder ".".
func hashOf(text string, isMark bool) string {
	kind := "toolgrade word v1\x00"
	if isMark {
		kind = "toolgrade mark v1\x00"
	}
	sum := sha256.Sum256([]byte(kind + text))
	return string(sum[:hashSize])
}

// Find reports whether one of the messages has the text as whole words. If it does not, sure
// says whether the messages are complete.
//
// Nothing is trimmed from the text: each of its marks and spaces must be in the message too.
func Find(messages, text string) (found, sure bool) {
	if len(text) > 2*endBytes {
		return false, isComplete(messages)
	}
	tokens := split(text)
	hasWord := slices.ContainsFunc(tokens, func(t token) bool { return !t.isMark })
	if !hasWord || text != strings.TrimFunc(text, isSpace) {
		return false, true
	}
	accepted := make([][]string, len(tokens))
	for i, t := range tokens {
		for _, spelling := range spellings(t.text) {
			accepted[i] = append(accepted[i], hashOf(spelling, t.isMark))
		}
	}
	startsWithText := func(rest string) bool {
		for i, t := range tokens {
			record := rest[i*recordSize:]
			spacedAlike := i == 0 || gap(record[hashSize]) == t.after
			if !spacedAlike || !slices.Contains(accepted[i], record[:hashSize]) {
				return false
			}
		}
		return true
	}
	for rest := messages; len(rest) >= len(tokens)*recordSize; rest = rest[recordSize:] {
		if startsWithText(rest) {
			return true, true
		}
	}
	return false, isComplete(messages)
}

func isComplete(messages string) bool {
	if len(messages) >= MaxSize || len(messages)%recordSize != 0 {
		return false
	}
	for rest := messages; rest != ""; rest = rest[recordSize:] {
		if strings.HasPrefix(rest, Lost) {
			return false
		}
	}
	return true
}
