package cmdline

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// PlainStar stands, in a shape, for a * that is no wildcard.
const PlainStar = "\x00"

// A Word is one word of a command, as it is written. One that is not known may come to any number of words.
type Word struct {
	Text  string // with quotes taken off, and each expansion as it is written
	Shape string // a pattern of all that it may come to, in which * is any text

	splits bool // an expansion in it may come to several words, and those need not have its shape
	braces bool // it has a brace expansion
	globs  bool // a wildcard or a brace may make several words of it, each with its shape
	byHome bool // it splits only if $HOME does

	isScript bool // it names a file for an interpreter, and so no wrapper
	doubt    doubt
}

// A doubt says why a word is not known. It has none of the line's data, and so may be logged.
type doubt struct {
	what     string // as "`$NAME`" or "a wildcard"
	unquoted bool
}

// anyWord is an argument that the line does not show.
var anyWord = Word{Text: "…", Shape: "*", splits: true, doubt: doubt{what: "a word that xargs or the like adds"}}

// IsKnown reports whether the word comes to its Text, and nothing else.
func (w Word) IsKnown() bool { return !strings.Contains(w.Shape, "*") }

func (w Word) is(s string) bool { return w.IsKnown() && w.Text == s }

// isOneWord reports whether the word comes to just one, whatever that is.
func (w Word) isOneWord() bool { return !w.splits && !w.globs }

// mayBe reports whether a word that is not known may come to one that has the shape.
func (w Word) mayBe(shape string) bool {
	return !w.IsKnown() && (w.splits || text.Overlap(w.Shape, shape))
}

// lastName returns a program's word without its folders.
func (w Word) lastName() Word {
	if w.splits {
		return w
	}
	w.Text = path.Base(w.Text)
	w.Shape = path.Base(w.Shape)
	return w
}

func shapeOf(known string) string { return strings.ReplaceAll(known, "*", PlainStar) }

// A Command is the words of one simple command. It has one at least.
type Command []Word

// These match a word's unquoted text. They may find an expansion that bash would not, and miss none.
var (
	hasBraces = lazy.Regexp(`(?s)\{.*(,|\.\.).*\}`)
	hasClass  = lazy.Regexp(`(?s)\[.*\]`)
)

// wordsOf returns those of a command in a line.
func wordsOf(line string, args []*syntax.Word) (words Command) {
	for _, arg := range args {
		var b wordBuilder
		b.add(line, arg.Parts, false)
		w := Word{Text: b.text.String(), Shape: b.shape.String(), splits: b.splits || b.home, doubt: b.doubt}
		w.byHome = b.home && !b.splits
		bare := b.bare.String()
		w.globs = b.globs || hasBraces.MatchString(bare) || hasClass.MatchString(bare)
		switch {
		case hasBraces.MatchString(bare):
			w.braces = true
			w.Shape = w.Shape[:strings.IndexAny(w.Shape, "{[")] + "*"
		case hasClass.MatchString(bare):
			w.Shape = w.Shape[:strings.IndexByte(w.Shape, '[')] + "*" + w.Shape[strings.LastIndexByte(w.Shape, ']')+1:]
		}
		if !w.IsKnown() && w.doubt.what == "" {
			w.doubt.what = "a wildcard, a brace or an escape"
		}
		words = append(words, w)
	}
	return words
}

type wordBuilder struct {
	text, shape strings.Builder
	bare        strings.Builder // what is neither quoted nor an expansion
	splits      bool
	globs       bool
	home        bool // it has $HOME with no quotes, which splits leaves out
	doubt       doubt
}

func (b *wordBuilder) plain(s string) {
	b.text.WriteString(s)
	b.shape.WriteString(shapeOf(s))
}

func (b *wordBuilder) unknown(s string) {
	b.text.WriteString(s)
	b.shape.WriteByte('*')
}

// expansion adds one, and keeps for the doubt the first that is not quoted, or else the first.
func (b *wordBuilder) expansion(source, name string, quoted bool) {
	b.unknown(source)
	if b.doubt.what == "" || (!quoted && !b.doubt.unquoted) {
		b.doubt = doubt{what: quote(name), unquoted: !quoted}
	}
}

func (b *wordBuilder) add(line string, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		source := sourceOf(line, part)
		switch part := part.(type) {
		case *syntax.Lit:
			b.literal(part.Value, quoted)
		case *syntax.DblQuoted:
			b.add(line, part.Parts, true)
		case *syntax.SglQuoted:
			if part.Dollar && strings.Contains(part.Value, `\`) {
				b.unknown(source)
			} else {
				b.plain(part.Value)
			}
		case *syntax.ParamExp:
			if source == "$HOME" || source == "${HOME}" {
				b.expansion(source, "$HOME", true)
				b.home = b.home || !quoted
				continue
			}
			name := "${…}"
			if plainParameter.MatchString(source) {
				name = source
			}
			b.expansion(source, name, quoted)
			b.splits = b.splits || !quoted || strings.ContainsAny(source, "@!") // as "$@" does
		default:
			b.expansion(source, "$(…)", quoted)
			b.splits = b.splits || !quoted
		}
	}
}

// literal adds text that may have backslashes and, outside quotes, wildcards and tildes.
func (b *wordBuilder) literal(s string, quoted bool) {
	for i := 0; i < len(s); i++ {
		escapes := s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0)
		switch {
		case escapes:
			i++
			b.plain(s[i : i+1])
		case quoted:
			b.plain(s[i : i+1])
		case s[i] == '*' || s[i] == '?':
			b.unknown(s[i : i+1])
			b.globs = true
		case s[i] == '~' && b.expandsTilde():
			user := s[i:]
			if end := strings.IndexAny(user, `/\{},[]`); end > 0 {
				user = user[:end]
			}
			b.unknown(user)
			i += len(user) - 1
		default:
			b.plain(s[i : i+1])
			b.bare.WriteByte(s[i])
		}
	}
}

// expandsTilde reports whether a ~ that comes next may be a home folder: first in a word, or as in a=~/x:~/y.
func (b *wordBuilder) expandsTilde() bool {
	before := b.text.String()
	if before == "" || strings.HasSuffix(before, "=") {
		return true
	}
	return strings.HasSuffix(before, ":") && strings.Contains(before, "=")
}
