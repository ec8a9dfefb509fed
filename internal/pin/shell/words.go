package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A Word is each value that a word of a command can be seen to have, with no quotes. It has one at least.
type Word []string

// Unknown stands, in a value, for a part that only a run would show.
const Unknown = "\x00"

// These bound a script that builds a value up in many steps.
const (
	maxValues = 256
	maxLength = 1 << 20
)

// Literal returns the words of a command that no shell has read.
func Literal(texts []string) (words []Word) {
	for _, text := range texts {
		words = append(words, Word{text})
	}
	return words
}

// Plain returns one value of each word: a known one, if it has any.
func Plain(words []Word) (texts []string) {
	for _, w := range words {
		known := slices.IndexFunc(w, func(value string) bool { return !strings.Contains(value, Unknown) })
		texts = append(texts, w[max(known, 0)])
	}
	return texts
}

// A Scope has every value that each variable is given, anywhere in the texts that were read. It
// does not follow the flow of control, so it has values that a variable can't have at some point.
type Scope struct {
	variables map[string]Word
	functions map[string]bool
}

// NewScope returns an empty scope.
func NewScope() *Scope {
	return &Scope{variables: map[string]Word{}, functions: map[string]bool{}}
}

// Set adds to a variable's values.
func (s *Scope) Set(name string, values ...string) {
	for _, value := range values {
		if len(s.variables[name]) < maxValues && !slices.Contains(s.variables[name], value) {
			s.variables[name] = append(s.variables[name], value)
		}
	}
}

// SetArguments adds to the values of $1, $@ and their like.
func (s *Scope) SetArguments(words []Word) {
	for i, w := range words {
		for _, name := range []string{strconv.Itoa(i + 1), "@", "*"} {
			s.Set(name, w...)
		}
	}
}

// Get returns a variable's values.
func (s *Scope) Get(name string) Word {
	if values := s.variables[name]; values != nil {
		return slices.Clone(values)
	}
	return Word{Unknown}
}

func (s *Scope) assign(a *syntax.Assign) {
	switch {
	case a.Name == nil:
	case a.Value != nil:
		s.Set(a.Name.Value, s.word(a.Value)...)
	case a.Array != nil:
		var elements []Word
		for _, element := range a.Array.Elems {
			elements = append(elements, s.word(element.Value))
			s.Set(a.Name.Value, elements[len(elements)-1]...)
		}
		s.Set(a.Name.Value, strings.Join(Plain(elements), " ")) // an array may hold one command
	}
}

func (s *Scope) word(w *syntax.Word) Word {
	if w == nil {
		return Word{""}
	}
	split := *w // the tree is still to be walked, so it must not change
	syntax.SplitBraces(&split)
	return s.join(split.Parts)
}

// join returns each way to put a value of one part after a value of the one before.
func (s *Scope) join(parts []syntax.WordPart) Word {
	joined := Word{""}
	for _, part := range parts {
		endings := s.part(part)
		if len(joined)*len(endings) > maxValues {
			endings = Word{Unknown}
		}
		var longer Word
		for _, start := range joined {
			for _, ending := range endings {
				if len(start)+len(ending) > maxLength {
					ending = Unknown
				}
				longer = append(longer, start+ending)
			}
		}
		joined = longer
	}
	return joined
}

var escaped = lazy.Regexp(`\\([ "'$&();<>|\\./#` + "`" + `])`)

func (s *Scope) part(part syntax.WordPart) Word {
	switch p := part.(type) {
	case *syntax.Lit:
		return Word{escaped.ReplaceAllString(p.Value, "$1")}
	case *syntax.SglQuoted:
		return Word{p.Value}
	case *syntax.DblQuoted:
		return s.join(p.Parts)
	case *syntax.BraceExp:
		if p.Sequence {
			return Word{Unknown}
		}
		var values Word
		for _, element := range p.Elems {
			values = append(values, s.join(element.Parts)...)
		}
		return values
	case *syntax.ParamExp:
		return s.parameter(p)
	case *syntax.CmdSubst:
		return s.printed(p)
	}
	return Word{Unknown}
}

// withFallback are the operators that give a variable's value, or else a word.
var withFallback = []syntax.ParExpOperator{
	syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull,
	syntax.AlternateUnset, syntax.AlternateUnsetOrNull,
}

func (s *Scope) parameter(p *syntax.ParamExp) Word {
	if p.Param == nil || p.Length || p.Excl || p.Slice != nil || p.Repl != nil {
		return Word{Unknown}
	}
	name := p.Param.Value
	switch {
	case p.Exp == nil || p.Exp.Op == syntax.ErrorUnset || p.Exp.Op == syntax.ErrorUnsetOrNull:
		return s.Get(name)
	case !slices.Contains(withFallback, p.Exp.Op):
		return Word{Unknown}
	case p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull:
		s.Set(name, s.word(p.Exp.Word)...)
		return s.Get(name)
	}
	return append(s.Get(name), s.word(p.Exp.Word)...)
}

// namers print the path that they are given last, or another name for it.
var namers = []string{"realpath", "readlink", "which", "command", "echo", "printf", "ls"}

func (s *Scope) printed(substitution *syntax.CmdSubst) Word {
	if len(substitution.Stmts) != 1 {
		return Word{Unknown}
	}
	call, ok := substitution.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) < 2 || !slices.Contains(namers, call.Args[0].Lit()) {
		return Word{Unknown}
	}
	return s.word(call.Args[len(call.Args)-1])
}
