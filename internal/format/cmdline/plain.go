package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// Outside reports whether the line does anything that the patterns do not allow, and what.
//
// If it does not, bash runs only simple commands that a pattern admits, sets no variable for them,
// and opens no file to write and no connection. What those programs do in turn is not held:
// "env *" runs anything, and "cd *" changes what ./build.sh means.
//
// A pattern admits a command word for word, so "git status *" admits neither ./git status nor git -C x status.
// Around and in such commands, a line may have:
//
//   - lists, pipes, &, !, ( ), { }, if, while, time and comments, but no for, case, [[ ]], function or coproc;
//   - where the pattern's * is: $NAME, ${NAME}, globs, braces, ~, and $(…) or <(…) whose own commands are admitted,
//     but no arithmetic, backquotes or other ${…};
//   - 2>&1, >/dev/null, here-documents, and < from a file that is written out, but no other redirection;
//   - builtins such as cd, echo and set -e, but no A=1 make and none that runs or sets something: see changesShell.
func (l *Line) Outside(patterns []Pattern) (what Why, is bool) {
	commands, fault := l.plain()
	for _, c := range commands {
		if !slices.ContainsFunc(patterns, func(p Pattern) bool { return p.admits(c) }) {
			return c.says("", " matches no pattern", nil), true
		}
	}
	return fault, fault != Why{}
}

// IsOnlyCommands reports whether the line is surely only lists and pipes of simple commands, at least one, that
// assign nothing. Each statement, and the words of each command, must also pass their test.
func (l *Line) IsOnlyCommands(statement func(*syntax.Stmt) bool, words func(Command) bool) bool {
	if l.isInDoubt() || len(l.file.Stmts) == 0 {
		return false
	}
	var passes func(*syntax.Stmt) bool
	passes = func(s *syntax.Stmt) bool {
		switch cmd := s.Cmd.(type) {
		case *syntax.BinaryCmd:
			return statement(s) && passes(cmd.X) && passes(cmd.Y)
		case *syntax.CallExpr:
			return statement(s) && len(cmd.Assigns) == 0 && words(wordsOf(l.text, cmd.Args))
		}
		return false
	}
	return !slices.ContainsFunc(l.file.Stmts, func(s *syntax.Stmt) bool { return !passes(s) })
}

// joinedWord is a backslash that ends a line in the middle of a word or an operator.
var joinedWord = lazy.Regexp(`(^|[^ \t]|\\[ \t])\\\n`)

// readPlain returns the line's simple commands, and the first thing in it that no pattern allows.
func (l *Line) readPlain() (commands []Command, fault Why) {
	if l.isInDoubt() {
		return nil, l.doubt
	}
	if joinedWord.MatchString(l.text) {
		return nil, plainly("a backslash joins two lines with no space before it")
	}
	for node := range syntax.Preorder(l.file) {
		if what := l.notPlain(node); what != "" {
			return commands, l.blame(node, what)
		}
		if call, isCall := node.(*syntax.CallExpr); isCall {
			commands = append(commands, wordsOf(l.text, call.Args))
		}
	}
	if len(commands) == 0 {
		return nil, plainly("the command is empty")
	}
	return commands, Why{}
}

// blame says what a node does, and names the simple command that it is in.
func (l *Line) blame(part syntax.Node, what string) Why {
	why := Why{Full: quote(sourceOf(l.text, part)) + " " + what, Brief: "the command " + what}
	for node := range syntax.Preorder(l.file) {
		s, isStatement := node.(*syntax.Stmt)
		if !isStatement || s.Pos().After(part.Pos()) || part.End().After(s.End()) {
			continue
		}
		if call, isCall := s.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
			why.Full = quote(sourceOf(l.text, s)) + " " + what
			why.Brief = wordsOf(l.text, call.Args).says("", " "+what, nil).Brief
		}
	}
	return why
}

const (
	setsVariable = "sets a variable"
	mayEvaluate  = "may run or set what the text does not show"
)

// plainParameter only reads a variable. Any other form may assign, or evaluate a subscript or a prompt.
var plainParameter = lazy.Regexp(`^\$(\w+|\?|\{\w+\})$`)

// notPlain says what a node may do beside running the commands under it, or returns "".
// A kind of node that is not named here is refused.
func (l *Line) notPlain(node syntax.Node) string {
	source := sourceOf(l.text, node)
	isPlain := false
	switch node := node.(type) {
	case *syntax.File, *syntax.Comment, *syntax.BinaryCmd, *syntax.Block, *syntax.IfClause, *syntax.WhileClause,
		*syntax.Word, *syntax.Lit:
		isPlain = true
	case *syntax.SglQuoted: // a shell that lacks $'' ends the quotes at \'
		isPlain = !node.Dollar || !strings.Contains(node.Value, "'")
	case *syntax.DeclClause, *syntax.ForClause, *syntax.CoprocClause, *syntax.LetClause:
		return setsVariable
	case *syntax.FuncDecl:
		return "defines a function"
	case *syntax.Redirect:
		return l.notPlainRedirect(node)
	case *syntax.CallExpr:
		if len(node.Assigns) > 0 {
			return setsVariable
		}
		isPlain = l.isPlainCall(node)
	case *syntax.Stmt:
		if node.Cmd == nil {
			return "has no program"
		}
		// A shell that lacks &> takes the words after it for another command.
		splitsCommand := func(r *syntax.Redirect) bool { return redirectsBoth(r) && node.Cmd.End().After(r.Pos()) }
		isPlain = !slices.ContainsFunc(node.Redirs, splitsCommand)
	case *syntax.TimeClause:
		isPlain = node.Stmt != nil && l.isKeyword(node)
	case *syntax.DblQuoted:
		isPlain = !node.Dollar // a translation is expanded too
	case *syntax.ParamExp:
		isPlain = plainParameter.MatchString(source)
	case *syntax.Subshell: // bash tries (( as arithmetic first
		isPlain = !strings.HasPrefix(source, "((")
	case *syntax.CmdSubst:
		isPlain = strings.HasPrefix(source, "$(") && !strings.HasPrefix(source, "$((")
	case *syntax.ProcSubst:
		isPlain = !strings.HasPrefix(source[1:], "((")
	}
	if !isPlain {
		return mayEvaluate
	}
	return ""
}

// isKeyword reports whether bash surely takes a time for its own word. After a pipe, it is a program.
func (l *Line) isKeyword(t *syntax.TimeClause) bool {
	before := strings.TrimRight(l.text[:t.Pos().Offset()], " \t")
	return before == "" || strings.HasSuffix(before, "&&") || strings.HasSuffix(before, ";")
}

func (l *Line) isPlainCall(call *syntax.CallExpr) bool {
	words := wordsOf(l.text, call.Args)
	for i, w := range words {
		// Braces are expanded first, and can put an expansion together, as {$,}{x@P} does.
		if w.braces && buildsExpansion.MatchString(sourceOf(l.text, call.Args[i])) {
			return false
		}
	}
	return words[0].IsKnown() && !changesShell(words)
}

var (
	buildsExpansion = lazy.Regexp(`\$[,}]`)

	// shellBuiltins run a command that they are given, set a variable, or change how later words are read.
	shellBuiltins = []string{
		".", "source", "eval", "exec", "builtin", "trap", "alias", "unalias", "hash", "enable", "shopt", "fc", "bind",
		"jobs", "fg", "bg", "history", "compgen", "complete", "compopt", "declare", "typeset", "local", "export",
		"readonly", "unset", "let", "read", "readarray", "mapfile", "getopts",
	}
	plainOptions = lazy.Regexp(`^([-+][euxo]+|pipefail|errexit|nounset|xtrace)$`)
	// storesCount is printf's %n, which sets the variable that its argument names.
	storesCount = lazy.Regexp(`%[^a-zA-Z%]*[hjlLtz]*n`)
)

// changesShell reports whether a command is a builtin by which bash itself may run or set something.
// A variable's name counts, since its subscript is evaluated: test -v 'a[$(x)]' runs x.
func changesShell(c Command) bool {
	args := c[1:]
	switch c[0].Text {
	case "test", "[":
		return slices.ContainsFunc(args, func(w Word) bool { return w.is("-v") || w.mayBe("-v") })
	case "printf":
		if len(args) > 0 && args[0].is("--") {
			args = args[1:]
		}
		if len(args) == 0 {
			return false
		}
		return !args[0].IsKnown() || strings.HasPrefix(args[0].Text, "-v") || storesCount.MatchString(args[0].Text)
	case "set":
		return slices.ContainsFunc(args, func(w Word) bool { return !w.IsKnown() || !plainOptions.MatchString(w.Text) })
	case "command":
		return len(args) > 0 && !args[0].is("-v") && !args[0].is("-V")
	case "wait":
		return len(args) > 0
	}
	return slices.Contains(shellBuiltins, c[0].Text)
}

func redirectsBoth(r *syntax.Redirect) bool { return r.Op == syntax.RdrAll || r.Op == syntax.AppAll }

// notPlainRedirect accepts input from a file or a text, and output to /dev/null or a standard stream.
func (l *Line) notPlainRedirect(r *syntax.Redirect) string {
	if strings.HasSuffix(l.text[:r.OpPos.Offset()], "}") { // as in {name}>&2
		return setsVariable
	}
	// To bash, a number is an argument if it is very long or comes before &>.
	if r.N != nil && (len(r.N.Value) > 1 || redirectsBoth(r)) {
		return mayEvaluate
	}
	target := wordsOf(l.text, []*syntax.Word{r.Word})[0]
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return ""
	case syntax.RdrIn:
		isSocket := strings.HasPrefix(target.Text, "/dev/tcp/") || strings.HasPrefix(target.Text, "/dev/udp/")
		if isSocket || !target.IsKnown() {
			return "may open a connection"
		}
		return ""
	case syntax.DplIn, syntax.DplOut:
		if slices.Contains([]string{"0", "1", "2", "-"}, sourceOf(l.text, r.Word)) {
			return ""
		}
	}
	if target.is("/dev/null") {
		return ""
	}
	return "redirects into a file"
}
