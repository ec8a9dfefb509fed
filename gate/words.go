package gate

import "github.com/toolgrade/toolgrade/internal/words"

// Words are a user's own messages, as a hash of each word. They are bytes, and not text.
//
// A hash hides a word that can't be guessed, such as a long token. It does not hide prose, a name,
// a number or a weak password from someone who tries likely words.
type Words string

// MaxWordsSize bounds a session's Words, in bytes. A store puts each new message in
// front of the earlier ones, and cuts the whole to this size.
const MaxWordsSize = words.MaxSize

// WordsOf hashes one message. Of a long one it keeps the first and the last 1,000 words and marks.
func WordsOf(message string) Words { return Words(words.Hash(message)) }

// Has reports whether a message has the text as whole words. It is not sure of a text
// that it does not find if some words have been left out.
func (w Words) Has(text string) (has, sure bool) { return words.Find(string(w), text) }

// WithWords returns h with more that the user has typed. What is unknown stays so.
func (h *History) WithWords(w Words) *History {
	if h == nil {
		return nil
	}
	w = w[:min(len(w), MaxWordsSize)]
	earlier := h.words[:min(len(h.words), MaxWordsSize-len(w))]
	return &History{uses: h.uses, words: w + earlier, looked: h.looked}
}

// Words returns what the user has typed in the session. Those of an unknown history have nothing for sure.
func (h *History) Words() Words {
	if h == nil {
		return Words(words.Lost)
	}
	h.noteLook()
	return h.words
}
