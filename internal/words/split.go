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
	stops   = "，。、；：！？،؛؟।॥"  // end a word wherever they stand
	quotes  = "\"`“”„«»"      // end one, unless a path goes on through them
	pauses  = ",;—…（「『"       // end one that is no path or web address
	openers = "'‘({[<¿¡#@"    // are marks at the start of a word
	closers = "'’)}]>:!?,;—…" // are marks at its end
)

// brackets has the other half of each. A pair that is inside a word is a part of it.
var brackets = map[rune]rune{
	'(': ')', '[': ']', '{': '}', '<': '>',
	')': '(', ']': '[', '}': '{', '>': '<', '）': '（', '」': '「', '』': '『',
}

// maxLook is how many bytes of a word are searched for a bracket's other half, which bounds the work.
const maxLook = 512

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
		for _, part := range partsOf(word) {
			add(part.text, part.isMark)
		}
		for _, mark := range closing {
			add(mark, true)
		}
	}
	start := 0
	isPath := false
	for i, r := range text {
		_, size := utf8.DecodeRuneInString(text[i:])
		if !separates(text[start:i], r, text[i+size:], isPath) {
			isPath = isPath || strings.ContainsRune(`/\=`, r)
			continue
		}
		isPath = false
		addWord(text[start:i])
		start = i + size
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

// separates reports whether r ends the word that has been read so far.
func separates(word string, r rune, rest string, isPath bool) bool {
	last := lastRune(word)
	next, _ := utf8.DecodeRuneInString(rest)
	inNumber := isDigit(last) && isDigit(next)
	switch {
	case r == ' ':
		isEscaped := last == '\\'
		inAsianNumber := strings.ContainsRune(numerals, last) && isDigit(next)
		return !isEscaped && !inAsianNumber && !joinsGroups(word, rest)
	case unicode.Is(unicode.Zs, r):
		return !inNumber
	case unicode.IsSpace(r), strings.ContainsRune(stops, r):
		return true
	case strings.ContainsRune(quotes, r):
		entersName := last == '/' && (isAlphanumeric(next) || next == '$')
		leavesName := next == '/' && (isAlphanumeric(last) || last == '}')
		return !entersName && !leavesName
	case strings.ContainsRune(pauses, r):
		return !isPath && !inNumber && next != '/'
	case strings.ContainsRune("）」』", r):
		return next != '/' && !closesPair(word, r)
	}
	return r == ']' && next == '(' && !closesPair(strings.TrimLeft(word, "(["), r) // as in a link of Markdown
}

// joinsGroups reports whether a space between two texts may be in a number, as in 1 200 or an account's 3704 0044.
func joinsGroups(word, rest string) bool {
	before := len(word) - len(strings.TrimRightFunc(word, isDigit))
	after := len(rest) - len(strings.TrimLeftFunc(rest, isDigit))
	if after == 4 {
		return before == 3 || before == 4
	}
	return after == 3 && 1 <= before && before <= 3
}

func isDigit(r rune) bool        { return '0' <= r && r <= '9' }
func isCurrency(r rune) bool     { return unicode.Is(unicode.Sc, r) }
func isAlphanumeric(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || isDigit(r)) }

func lastRune(s string) rune {
	r, _ := utf8.DecodeLastRuneInString(s)
	return r
}

// closesPair reports whether r, after the word, closes a bracket in it.
func closesPair(word string, r rune) bool {
	opener, isBracket := brackets[r]
	word = word[max(0, len(word)-maxLook):]
	return isBracket && strings.Count(word, string(opener)) > strings.Count(word, string(r))
}

// opensWord reports whether r, before the rest of a run, is a mark. It is not in [id].tsx or $HOME.
func opensWord(r rune, rest string) bool {
	if isCurrency(r) {
		next, _ := utf8.DecodeRuneInString(rest)
		return isDigit(next)
	}
	if !strings.ContainsRune(openers, r) {
		return false
	}
	closer, isBracket := brackets[r]
	if !isBracket {
		return true
	}
	rest = rest[:min(len(rest), maxLook)]
	after := rest[strings.LastIndex(rest, string(closer))+1:]
	goesOn := strings.HasPrefix(after, "/") || strings.ContainsFunc(strings.TrimSuffix(after, "'s"), isAlphanumeric)
	return after == rest || !goesOn
}

// peel takes the marks from each end of a run of characters that nothing separates.
func peel(run string) (opening []string, word string, closing []string) {
	for {
		r, size := utf8.DecodeRuneInString(run)
		if !opensWord(r, run[size:]) {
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
	case closesPair(run[:len(run)-size], r), strings.HasSuffix(run, "/…"):
		return ""
	case strings.ContainsRune(closers, r) || isCurrency(r):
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
