package words

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A token is a word, or a mark beside one.
type token struct {
	text   string
	isMark bool
	after  gap
}

// A gap is the space before a token. A line break is not a space, since it ends a command.
type gap byte

const (
	noGap gap = iota
	space
	lineBreak
)

// Any character that is in none of these is part of its word. So a doubt makes a word
// longer, and a longer word matches less.
const (
	separators = "\"`<>[]“”„«»—…，。、；：！？（）「」『』" // end a word wherever they stand
	openers    = "'‘({¿¡#@"                    // are marks at the start of a word
	closers    = "'’)}:!?"                     // are marks at its end
)

func isSpace(r rune) bool    { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }
func isNotSpace(r rune) bool { return !isSpace(r) }

func split(text string) []token {
	var tokens []token
	before := noGap
	add := func(text string, isMark bool) {
		tokens = append(tokens, token{text: text, isMark: isMark, after: before})
		before = noGap
	}
	addWord := func(run string) {
		opening, word, closing := peel(run)
		for _, mark := range opening {
			add(mark, true)
		}
		if word != "" {
			add(word, false)
		}
		for _, mark := range closing {
			add(mark, true)
		}
	}
	start := 0
	for i, r := range text {
		if !separates(text, i, r) {
			continue
		}
		addWord(text[start:i])
		start = i + utf8.RuneLen(r)
		switch {
		case r == '\n' || r == '\r':
			before = lineBreak
		case isSpace(r):
			before = max(before, space)
		default:
			add(string(r), true)
		}
	}
	addWord(text[start:])
	return tokens
}

// separates reports whether r, which is at i in the text, ends a word.
func separates(text string, i int, r rune) bool {
	if r == ',' || r == ';' {
		inNumber := i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1])
		return !inNumber
	}
	return unicode.IsSpace(r) || strings.ContainsRune(separators, r)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// peel takes the marks from each end of a run of characters that nothing separates.
func peel(run string) (opening []string, word string, closing []string) {
	for {
		r, size := utf8.DecodeRuneInString(run)
		if !strings.ContainsRune(openers, r) && !unicode.Is(unicode.Sc, r) {
			break
		}
		opening = append(opening, run[:size])
		run = run[size:]
	}
	for mark := lastMark(run); mark != ""; mark = lastMark(run) {
		closing = append(closing, mark)
		run = strings.TrimSuffix(run, mark)
	}
	slices.Reverse(closing)
	return opening, run, closing
}

// lastMark returns the mark that ends the run, or "".
func lastMark(run string) string {
	r, size := utf8.DecodeLastRuneInString(run)
	switch {
	case strings.ContainsRune(closers, r) || unicode.Is(unicode.Sc, r):
		return run[len(run)-size:]
	case run == "." || strings.HasSuffix(run, ".."): // these are paths, and not the end of a sentence
		return ""
	}
	for _, mark := range []string{".", "'s", "’s"} {
		if strings.HasSuffix(run, mark) {
			return mark
		}
	}
	return ""
}
