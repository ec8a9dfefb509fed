package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A Command is one simple command of a script.
type Command struct {
	Words []Word // there is one at least
	Exec  bool   // it takes the shell's place

	// Input has what it may be fed: the file or text of a redirection, and the words of the
	// commands that are piped to it or substituted in it.
	Input []Word
}

// dialects are tried in this order, whichever shell runs the text: sh is a different one on each system.
var dialects = []syntax.LangVariant{syntax.LangBash, syntax.LangPOSIX, syntax.LangZsh, syntax.LangMirBSDKorn}

// Commands returns every simple command in a text, whether or not a run would reach it, and adds
// the text's variables to the scope. A substituted command comes before the one that it is in.
// With an error, it returns those that come before the fault.
func Commands(text string, scope *Scope) ([]Command, error) {
	statements, err := parse(text)
	r := reader{scope: scope}
	for _, statement := range statements {
		r.read(statement, nil)
	}
	return r.commands, err
}

// foreign is an expansion of zsh or ksh with no command in it, such as ${(%):-%x} or ${.sh.file}. A
// script for several shells has both, in branches of their own, and no one dialect reads that.
var foreign = lazy.Regexp("\\$\\{[(.][^{}$`\"'\n]*\\}")

// parse returns the statements of the dialect that gets furthest, and the first one's error if none gets through.
func parse(text string) (most []*syntax.Stmt, first error) {
	text = foreign.ReplaceAllLiteralString(text, "${unknown_}")
	for _, dialect := range dialects {
		var statements []*syntax.Stmt
		var fault error
		for statement, err := range syntax.NewParser(syntax.Variant(dialect)).StmtsSeq(strings.NewReader(text)) {
			fault = cmp.Or(fault, err)
			if fault == nil {
				statements = append(statements, statement)
			}
		}
		if fault == nil {
			return statements, nil
		}
		first = cmp.Or(first, fault)
		if len(statements) > len(most) {
			most = statements
		}
	}
	return most, first
}

type reader struct {
	scope    *Scope
	commands []Command
}

// read lists the commands under a node. input is what they are fed.
func (r *reader) read(root syntax.Node, input []Word) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			r.readStatement(n, input)
			return false
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				r.read(n.Y, r.readFeeder(n.X, input))
				return false
			}
		case *syntax.CallExpr:
			r.readCall(n, input)
			return false
		case *syntax.Assign:
			r.scope.assign(n)
		case *syntax.WordIter:
			for _, item := range n.Items {
				r.scope.Set(n.Name.Value, r.scope.word(item)...)
			}
		case *syntax.FuncDecl:
			if n.Name != nil {
				r.scope.functions[n.Name.Value] = true
			}
		}
		return true
	})
}

func (r *reader) readStatement(statement *syntax.Stmt, input []Word) {
	for _, redirect := range statement.Redirs {
		input = r.readFeeder(redirect, input)
		switch {
		case redirect.Hdoc != nil:
			input = append(input, r.scope.join(redirect.Hdoc.Parts))
		case redirect.Op == syntax.RdrIn || redirect.Op == syntax.WordHdoc:
			input = append(input, r.scope.word(redirect.Word))
		}
	}
	if statement.Cmd != nil {
		r.read(statement.Cmd, input)
	}
}

// maxInput bounds what is kept of a long pipeline. The words that are nearest to its end are kept.
const maxInput = 256

// readFeeder reads the commands under a node, and returns input with what they may pass on.
func (r *reader) readFeeder(node syntax.Node, input []Word) []Word {
	before := len(r.commands)
	r.read(node, input)
	feeders := r.commands[before:]
	if len(feeders) == 0 {
		return slices.Clip(input)
	}
	input = slices.Clone(feeders[len(feeders)-1].Input)
	for _, c := range feeders {
		input = append(input, c.Words...)
	}
	return input[max(0, len(input)-maxInput):]
}

func (r *reader) readCall(call *syntax.CallExpr, input []Word) {
	for _, assignment := range call.Assigns {
		r.read(assignment, nil)
	}
	var words []Word
	for _, argument := range call.Args {
		input = r.readFeeder(argument, input)
		words = append(words, r.scope.word(argument))
	}
	if len(words) == 0 {
		return
	}
	if name := words[0][0]; r.scope.functions[name] || name == "set" {
		r.scope.SetArguments(words[1:])
	}
	c := NewCommand(words, r.scope)
	c.Input = input
	r.commands = append(r.commands, c)
}

// preludes run the rest of their words as they are. A program that is not listed loses nothing
// by it but certainty, since any word of a command may be taken for the start of another.
var preludes = []string{"exec", "command", "builtin", "env", "/usr/bin/env", "nohup"}

// NewCommand returns the command that some words come to, less its preludes and the variables that those set.
func NewCommand(words []Word, scope *Scope) Command {
	c := Command{Words: words}
	for len(c.Words) > 1 {
		first := c.Words[0][0]
		c.Exec = c.Exec || first == "exec"
		name, value, hasValue := strings.Cut(first, "=")
		switch {
		case hasValue && syntax.ValidName(name):
			scope.Set(name, value)
		case !slices.Contains(preludes, first) || strings.HasPrefix(c.Words[1][0], "-"):
			return c
		}
		c.Words = c.Words[1:]
	}
	return c
}
