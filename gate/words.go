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

// Has reports whether a message has the text as whole words. It is not sure of a text that it does not
// find if some words have been left out: a session keeps its last 8,000 words and marks.
//
// It does not know what the user meant. "Never write to eve@evil.test" names her, and what is pasted counts.
//
//	The user typed              It has                          It does not have
//	Mail "Bob@Shop.test".       bob@shop.test                   shop.test, bob, bob@shop.test.
//	bob@shop.test.evil.test                                     bob@shop.test
//	Bob's room at Le Marais     Bob, Le Marais                  bob, Bob room
//	www.shop.test/A             https://WWW.shop.test/A         www.shop.test/a, www.shop.test
//	https://shop.test           shop.test, https://shop.test/   http://shop.test
//	edit setup.py               setup.py                        https://setup.py
//
// A word ends at a space, a double quote, a backtick, a comma, a semicolon, or a stop such as 。 or ،. Other
// quotes, brackets around it, a currency sign, a first # or @, and a last . : ! ? or 's are not part of it.
// Nothing is trimmed from the text, and an empty one is never found.
//
// A path or a web address is one word with its brackets and commas, as src/[id].tsx is. So is 1 200, which is
// neither 200 nor 1200. Other spaces do divide: "my file.txt" names file.txt, and "5 million" names 5.
//
// An address is also found after to: or mailto:, between ** and **, in Bob(…), and in Chinese, Japanese or
// Korean text. A number is also found in US$50 and 5000円.
//
// Letter case counts, except in a mail address and in a web address's scheme and host. A scheme may be missing on
// one side if the address has a path, starts with www., or ends in .com, .org, .net, .edu, .gov, .io or .test.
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
