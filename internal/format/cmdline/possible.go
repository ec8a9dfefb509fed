package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

const (
	maxNesting = 8       // of commands within commands, as for sudo and sh -c
	maxWords   = 1 << 17 // in all the commands that a line may run
)

// InputFrom is the first word of what is no command, but names the file that one reads.
const InputFrom = "<"

// Possible returns each simple command that the line may run, with its program both as it is written
// and by its last name. What can't be told is a command of one word that may come to anything.
func (l *Line) Possible() []Command { return l.possible() }

// A search lists the commands of a line, and of the lines in it.
type search struct {
	found []Command
	size  int

	setsHome bool // the line may set HOME, or how it is split
}

// hidden notes a part of a line by which any command may run.
func (s *search) hidden(source, what string) {
	s.found = append(s.found, anyCommand(source, what))
}

func anyCommand(source, what string) Command {
	return Command{{Text: source, Shape: "*", splits: true, doubt: doubt{what: what}}}
}

const (
	evaluated = "a text that bash evaluates"
	tooMuch   = "a command that is nested or long beyond what is read"
)

// words takes $HOME for one word, as ~ is, unless the line may have changed it.
func (s *search) words(l *Line, args []*syntax.Word) Command {
	words := wordsOf(l.text, args)
	for i, w := range words {
		if w.byHome && !s.setsHome {
			words[i].splits = false
		}
	}
	return words
}

var (
	withoutReads = strings.NewReplacer("$HOME", "", "${HOME}", "", `"`, "", "'", "", "\\\n", "", `\`, "")
	homeOrIFS    = lazy.Regexp(`\b(HOME|IFS)\b`)
)

var (
	// codeVariable is one whose value bash runs, or takes for a command.
	codeVariable = lazy.Regexp(`^(PS4|PROMPT_COMMAND|BASH_CMDS|BASH_ALIASES)$`)
	// quotedSubscript runs a command if bash takes its text for a variable's name or for arithmetic.
	quotedSubscript = lazy.Regexp("\\w\\[[^]]*(\\$\\(|`)")
)

func (s *search) line(l *Line, nesting int) []Command {
	if l.isInDoubt() {
		s.hidden(l.text, "a line that can't be read")
	}
	s.setsHome = s.setsHome || homeOrIFS.MatchString(withoutReads.Replace(l.text))
	if l.file == nil {
		return s.found
	}
	evaluates, subscript := false, ""
	for node := range syntax.Preorder(l.file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			if words := s.words(l, node.Args); len(words) > 0 {
				s.command(words, nesting)
				evaluates = evaluates || changesShell(words)
			}
		case *syntax.DeclClause:
			s.command(declaration(l.text, node), nesting)
			evaluates = true
		case *syntax.TimeClause: // it may be the program, whose options are not the keyword's
			if call := timedCall(node); call != nil {
				s.command(append(Command{{Text: "time", Shape: "time"}}, s.words(l, call.Args)...), nesting)
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				file := wordsOf(l.text, []*syntax.Word{node.Word})
				s.found = append(s.found, append(Command{{Text: InputFrom}}, file...))
			}
		case *syntax.Assign:
			if node.Name != nil && codeVariable.MatchString(node.Name.Value) {
				s.hidden(sourceOf(l.text, node), evaluated)
			}
			evaluates = evaluates || node.Index != nil || node.Array != nil
		case *syntax.ParamExp:
			source := sourceOf(l.text, node)
			if strings.HasSuffix(source, "@P}") {
				s.hidden(source, evaluated)
			}
			evaluates = evaluates || !plainParameter.MatchString(source)
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop, *syntax.TestClause:
			evaluates = true
		case *syntax.SglQuoted:
			if quotedSubscript.MatchString(node.Value) {
				subscript = node.Value
			}
		case *syntax.Lit:
			if quotedSubscript.MatchString(strings.ReplaceAll(node.Value, `\`, "")) {
				subscript = node.Value
			}
		}
	}
	if evaluates && subscript != "" {
		s.hidden(subscript, evaluated)
	}
	return s.found
}

func timedCall(t *syntax.TimeClause) *syntax.CallExpr {
	if t.Stmt == nil {
		return nil
	}
	call, _ := t.Stmt.Cmd.(*syntax.CallExpr)
	return call
}

// declaration returns the words of export, declare and their like.
func declaration(line string, d *syntax.DeclClause) Command {
	words := Command{{Text: d.Variant.Value, Shape: d.Variant.Value}}
	for _, a := range d.Args {
		var w Word
		if a.Value != nil {
			w = wordsOf(line, []*syntax.Word{a.Value})[0]
		}
		if a.Name != nil {
			name := a.Name.Value
			if !a.Naked {
				name += "="
			}
			w = Word{Text: name + w.Text, Shape: name + w.Shape, doubt: w.doubt}
		}
		words = append(words, w)
	}
	return words
}

// command notes a simple command, and what it starts in turn.
func (s *search) command(c Command, nesting int) {
	if s.size > maxWords {
		return
	}
	s.size += len(c)
	if nesting == 0 || s.size > maxWords {
		s.hidden(c[0].Text+" …", tooMuch)
		return
	}
	s.found = append(s.found, c)
	if program := c[0].lastName(); program.Text != c[0].Text {
		c = append(Command{program}, c[1:]...)
		s.found = append(s.found, c)
	}
	commands, lines := startedBy(c)
	named, namedLines := runBy(c)
	lines = append(lines, namedLines...)
	for _, started := range append(commands, named...) {
		s.command(started, nesting-1)
	}
	for _, words := range lines {
		var texts []string
		for _, w := range words {
			texts = append(texts, w.Text)
		}
		inner := strings.Join(texts, " ")
		// What an expansion comes to is read as syntax.
		if at := slices.IndexFunc(words, func(w Word) bool { return !w.IsKnown() }); at >= 0 {
			s.hidden(inner, words[at].doubt.what)
		}
		s.size += len(inner) / 8
		if s.size > maxWords {
			s.hidden(inner, tooMuch)
			return
		}
		s.line(Parse(inner), nesting-1)
	}
}
