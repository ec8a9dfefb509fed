package words

import (
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// unspaced are the letters of scripts that put no space before or after a foreign word.
const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー`

// numerals make the digits beside them a part of another number, as in 1万5000.
const numerals = "〇零一二两三四五六七八九十百千万萬亿億兆点點负負십백천만억조"

const (
	host = `([A-Za-z0-9-]+\.)+[A-Za-z]+`
	mail = `[A-Za-z0-9._%+'-]+@` + host
	web  = `(https?://|www\.)` + host + `(:[0-9]+)?(/.*)?`
)

// These find an address or a sum of money in a longer word.
var (
	// addressOrSum takes all that follows the start of a path, which may have letters of any script.
	addressOrSum  = lazy.Regexp(mail + `|` + web + `|[0-9]+([., ][0-9]+)*`)
	beforeAddress = lazy.Regexp(`(^|[` + unspaced + `]:?|^(?i:to|cc|bcc|from|mailto|e-?mail):)$`)
	afterAddress  = lazy.Regexp(`^($|\.\.\.$|[` + unspaced + `]+($|[^.\-` + unspaced + `]))`)
	beforeSum     = lazy.Regexp(`(^|[` + unspaced + `]|(^|[` + unspaced + `])[A-Z]{0,3}\p{Sc})$`)
	afterSum      = lazy.Regexp(`^[円元圓원]($|[` + unspaced + `])`)
)

// partsOf divides a word around each address or sum of money whose two ends are plain to see.
// What stands around one is a mark, so that it is never found by itself.
func partsOf(word string) (parts []token) {
	done := 0
	if strings.ContainsAny(word, ".0123456789") {
		for _, at := range addressOrSum.FindAllStringIndex(word, maxParts) {
			before, target, after := word[done:at[0]], word[at[0]:at[1]], word[at[1]:]
			isJoined := done > 0 && before == ""
			if isJoined || strings.ContainsAny(before, `/\=`) || !standsApart(before, target, after) {
				continue
			}
			if before != "" {
				parts = append(parts, token{text: before, isMark: true})
			}
			parts = append(parts, token{text: target})
			done = at[1]
		}
	}
	if done < len(word) {
		parts = append(parts, token{text: word[done:], isMark: done > 0})
	}
	return parts
}

// maxParts bounds the work on one word.
const maxParts = 32

func standsApart(before, target, after string) bool {
	if isSum := strings.Trim(target, "0123456789., ") == ""; isSum {
		if strings.TrimRight(before, numerals) != before || !beforeSum.MatchString(before) {
			return false
		}
		hasSign := isCurrency(lastRune(before))
		return afterSum.MatchString(after) || (hasSign && after == "")
	}
	for _, pair := range [][2]string{{"(", ")"}, {"<", ">"}, {"[", "]"}, {"**", "**"}} {
		if strings.HasSuffix(before, pair[0]) && strings.HasPrefix(after, pair[1]) {
			return afterAddress.MatchString(after[len(pair[1]):])
		}
	}
	return beforeAddress.MatchString(before) && afterAddress.MatchString(after)
}
