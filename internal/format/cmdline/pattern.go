package cmdline

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Pattern stands for simple commands, as "git status *" does.
type Pattern struct {
	Words []string // the first words, with quotes taken off; there are none in "*"
	More  bool     // any further words may follow, or none
}

var assignment = lazy.Regexp(`^[A-Za-z_]\w*\+?=`)

// ParsePattern reads a pattern for [Line.Find]: words as bash quotes them, and perhaps a last *.
func ParsePattern(source string) (Pattern, error) {
	refuse := func(what, next string) (Pattern, error) {
		return Pattern{}, hint.Wrap(fmt.Errorf("the pattern %q %s", text.Clip(source, 80), what), "%s", next)
	}
	const oneCommand = `write the words of one command, as in "git status *", and quote what bash would act on`
	// After a program's name, every word is only a word.
	l := Parse(": " + source)
	if l.isInDoubt() || len(l.file.Stmts) != 1 {
		return refuse("is not one simple command", oneCommand)
	}
	statement := l.file.Stmts[0]
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(statement.Redirs) > 0 || sourceOf(l.text, call) != l.text || len(call.Args) == 1 {
		return refuse("is not one simple command", oneCommand)
	}

	args := call.Args[1:]
	first := sourceOf(l.text, args[0])
	if syntax.IsKeyword(first) || assignment.MatchString(first) {
		return refuse("does not start with a program", "leave out "+quote(first))
	}
	if r := lookalikeIn(args); r != "" {
		return refuse(fmt.Sprintf("has the character %+q, which bash takes for a letter", r),
			"type a plain space, hyphen or quote in its place, or put it in quotes to mean just that character")
	}
	var p Pattern
	if args[len(args)-1].Lit() == "*" {
		p.More = true
		args = args[:len(args)-1]
	}
	for _, w := range wordsOf(l.text, args) {
		if !w.IsKnown() {
			return refuse("has "+quote(w.Text)+", which bash would expand",
				"only a last * is special, as a word of its own; write the word out, or quote it to mean just that text")
		}
		p.Words = append(p.Words, w.Text)
	}
	switch {
	case len(p.Words) == 0:
	case p.Words[0] == "":
		return refuse("does not start with a program", oneCommand)
	case strings.HasSuffix(p.Words[len(p.Words)-1], ":") && strings.HasSuffix(source, ": *"):
		return refuse("has a colon before its *", "remove the colon, or quote the word that it belongs to")
	}
	return p, nil
}

// lookalike is what a word processor puts for a space, a hyphen or a quote, or is not seen at all.
var lookalike = lazy.Regexp(`[\p{Z}\p{Cf}\p{Pi}\p{Pf}\x{2010}-\x{2015}\x{2212}\x{FF0A}\x{FF0D}]`)

// lookalikeIn returns the first that is not in quotes, or "".
func lookalikeIn(words []*syntax.Word) string {
	for _, w := range words {
		for _, part := range w.Parts {
			literal, isBare := part.(*syntax.Lit)
			if !isBare {
				continue
			}
			if found := lookalike.FindString(strings.ReplaceAll(literal.Value, " ", "")); found != "" {
				return found
			}
		}
	}
	return ""
}

// ParseAllowing reads a pattern for [Line.Outside]. It also refuses one that could allow nothing.
func ParseAllowing(source string) (Pattern, error) {
	p, err := ParsePattern(source)
	if err != nil || len(p.Words) == 0 {
		return p, err
	}
	var c Command
	for _, word := range p.Words {
		c = append(c, Word{Text: word, Shape: shapeOf(word)})
	}
	if changesShell(c) {
		err := errors.New("the pattern " + quote(source) + " can allow nothing: by it, bash " + mayEvaluate)
		return Pattern{}, hint.Wrap(err, "put such a command in a script, and name that")
	}
	return p, nil
}

var needsNoQuotes = lazy.Regexp(`^[\w@%+=:,./-]*[\w@%+=,./-]$`)

// String is the pattern in a spelling that parses to the same.
func (p Pattern) String() string {
	var words []string
	for i, word := range p.Words {
		isSyntax := i == 0 && (syntax.IsKeyword(word) || assignment.MatchString(word))
		if isSyntax || !needsNoQuotes.MatchString(word) {
			word = text.ForShell(word)
		}
		words = append(words, word)
	}
	if p.More {
		words = append(words, "*")
	}
	return strings.Join(words, " ")
}

// Covers reports whether p matches all that q does, for [Line.Outside] and for [Line.Find] alike.
// For the first that is exact. Find also takes some patterns that differ for the same, as -rf and -fr.
func (p Pattern) Covers(q Pattern) bool {
	if !p.More {
		return !q.More && slices.Equal(p.Words, q.Words)
	}
	return len(p.Words) <= len(q.Words) && slices.Equal(p.Words, q.Words[:len(p.Words)])
}

// admits reports whether a command has just the pattern's words, whatever its expansions come to.
func (p Pattern) admits(c Command) bool {
	if len(c) < len(p.Words) || (len(c) > len(p.Words) && !p.More) {
		return false
	}
	return slices.EqualFunc(c[:len(p.Words)], p.Words, Word.is)
}

// A Finding is a command of a line that a pattern may match.
type Finding struct {
	Sure bool // it matches whatever its expansions come to
	Why  Why
}

// Find looks for a command that the line may run, and that is a spelling of one of the patterns.
// For "git push --force *" it also finds:
//
//   - the program in any folder, options before an operand, and the pattern's options in any order or cluster;
//   - what a wrapper or a project's runner starts, as after sudo, xargs, find -exec, ssh, uv run or npx;
//   - a line for sh -c, eval or trap;
//   - in doubt, what the text does not rule out: git $A, $GIT status, echo … | sh, and any line that can't be read.
//
// It finds "./deploy.sh *" in bash deploy.sh, and "make deploy *" in make build deploy.
//
// A variable with no quotes may be several words, so env A=$B make may run anything. A quoted one may still be the
// subcommand, but not after one of the valuedOptions, as in git -C "$DIR" status.
//
// It does not know that -f means --force. It can't see into a script, a Makefile, python -c, docker exec, an alias,
// a copy of the program, a wrapper that is not on its lists, or a value that bash evaluates as arithmetic.
func (l *Line) Find(patterns []Pattern) (found Finding, ok bool) {
	for _, c := range l.possible() {
		for _, p := range patterns {
			switch {
			case c[0].Text == InputFrom:
			case p.isSpeltBy(c, false):
				return Finding{Sure: true, Why: c.says("it runs ", "", p.Words)}, true
			case !ok && p.isSpeltBy(c, true):
				found = Finding{Why: p.whyInDoubt(c)}
				ok = true
			}
		}
	}
	if l.isInDoubt() {
		return Finding{Why: l.doubt}, true
	}
	return found, ok
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

var shortOptions = lazy.Regexp(`^-[a-zA-Z]+$`)

// isSpeltBy reports whether a command is the pattern's, with its program in any folder, its options
// in any order, and other options before its operands. With guess, a word that is not known is whatever fits.
func (p Pattern) isSpeltBy(c Command, guess bool) bool {
	program := c[0].lastName()
	switch {
	case !program.IsKnown() && program.isScript && len(p.Words) > 0:
		return guess && program.mayBe(shapeOf(path.Base(p.Words[0])))
	case !program.IsKnown():
		return guess // it may be a wrapper too
	case len(p.Words) == 0:
		return true
	case program.Text != path.Base(p.Words[0]):
		return false
	}
	args := c[1:]
	valueOf := optionsOfValues(program.Text, args)
	var mayBeOptions []Word
	for i, w := range args {
		if w.IsKnown() || valueOf[i] == "" {
			mayBeOptions = append(mayBeOptions, w)
		}
	}
	operands, options := p.arguments()
	if slices.ContainsFunc(options, func(option string) bool { return !hasOption(mayBeOptions, option, guess) }) {
		return false
	}
	follows := p.valuedBefore()
	passesAll := takesTargets(program.Text)

	// matched[n] is whether the words so far can have been the first n operands, among options.
	matched := make([]bool, len(operands)+1)
	matched[0] = true
	last := len(operands)
	mayBeValue := false
	for i, w := range args {
		isValue := valueOf[i] != ""
		isAnOption := w.IsKnown() && isOption(w.Text)
		isGuessed := guess && !w.IsKnown()
		next := make([]bool, len(matched))
		for n, operand := range operands {
			isPassed := isAnOption || isGuessed || (mayBeValue && w.IsKnown()) || strings.HasPrefix(w.Shape, "+")
			next[n] = next[n] || (matched[n] && (isPassed || isValue || passesAll))
			// An option's value stands only for an operand that the pattern has as a value too.
			mayBeOperand := isGuessed && w.mayBe(shapeOf(operand)) && (!isValue || follows[n])
			next[n+1] = (matched[n] && w.is(operand)) || (next[n] && mayBeOperand)
		}
		isNamed := isAnOption && slices.ContainsFunc(options, func(option string) bool { return spells(w.Text, option) })
		next[last] = next[last] || (matched[last] && (p.More || isNamed || isGuessed))
		matched = next
		mayBeValue = (isAnOption && !strings.Contains(w.Text, "=")) || (isGuessed && !isValue && w.mayBe("-*"))
	}
	return matched[last]
}

// valuedBefore returns, for each operand, whether the pattern has it after an option that takes a value.
func (p Pattern) valuedBefore() (follows []bool) {
	valued := valuedOptions()[path.Base(p.Words[0])]
	for i, word := range p.Words[1:] {
		if !isOption(word) {
			follows = append(follows, slices.Contains(valued, p.Words[i]))
		}
	}
	return follows
}

// hasOption reports whether the arguments have an option, or each of its letters.
func hasOption(args []Word, option string, guess bool) bool {
	has := func(option string) bool {
		return slices.ContainsFunc(args, func(w Word) bool {
			if !w.IsKnown() {
				return guess && w.mayBe(shapeOf(option))
			}
			return spells(w.Text, option)
		})
	}
	if !shortOptions.MatchString(option) {
		return has(option)
	}
	return !strings.ContainsFunc(option[1:], func(letter rune) bool { return !has("-" + string(letter)) })
}

// spells reports whether an argument is the option, perhaps with a value, or shares a letter with it as -rf and -f do.
func spells(arg, option string) bool {
	if shortOptions.MatchString(arg) && shortOptions.MatchString(option) {
		return strings.ContainsAny(arg[1:], option[1:])
	}
	return arg == option || strings.HasPrefix(arg, option+"=")
}
