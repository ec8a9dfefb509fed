package content

import (
	"encoding/json"
	"fmt"
	"iter"
	"unicode"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// words yields each run of ASCII letters and digits, and each other letter alone: not every script has spaces.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i, r := range text + " " {
			isOfAWord := unicode.IsLetter(r) || unicode.IsDigit(r)
			if isOfAWord && r < utf8.RuneSelf {
				if start < 0 {
					start = i
				}
				continue
			}
			if start >= 0 && start < i && !yield(text[start:i]) {
				return
			}
			start = -1
			if isOfAWord && !yield(string(r)) {
				return
			}
		}
	}
}

// takenOut returns the words that after has less often than before.
func takenOut(before, after string) map[string]bool {
	surplus := map[string]int{}
	for word := range words(before) {
		surplus[word]++
	}
	for word := range words(after) {
		surplus[word]--
	}
	lost := map[string]bool{}
	for word, count := range surplus {
		if count > 0 {
			lost[word] = true
		}
	}
	return lost
}

func keepsAny(text string, lost map[string]bool) bool {
	for word := range words(text) {
		if lost[word] {
			return true
		}
	}
	return false
}

// wordsOf returns JSON both as it is written and with its escapes undone, since a text may quote it either way.
func wordsOf(data json.RawMessage) string {
	value, _ := rawjson.Decode(data) // what does not decode is still there as it is written
	return fmt.Sprintf("%s %v", data, value)
}
