package cmdline

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Outside returns what keeps the patterns from allowing the line, in words that are safe to print.
//
// If it returns "", bash runs only simple commands that a pattern admits, sets no variable for them,
// and opens no file to write and no connection. What those programs do in turn is not held.
func (l *Line) Outside(patterns []Pattern) string {
	commands, fault := l.plain()
	for _, c := range commands {
		if !slices.ContainsFunc(patterns, func(p Pattern) bool { return p.admits(c) }) {
			return c.String() + " matches no pattern"
		}
	}
	return fault
}

// Exactly returns the narrowest patterns that allow the line, or nil if it takes a * or none can.
func (l *Line) Exactly() (patterns []Pattern) {
	commands, fault := l.plain()
	if fault != "" {
		return nil
	}
	for _, c := range commands {
		var p Pattern
		for _, w := range c {
			if !w.IsKnown() {
				return nil
			}
			p.Words = append(p.Words, w.Text)
		}
		patterns = append(patterns, p)
	}
	return patterns
}

// joinedWord is a backslash that ends a line in the middle of a word or an operator.
var joinedWord = regexp.MustCompile(`(^|[^ \t]|\\[ \t])\\\n`)

// readPlain returns the line's simple commands, and the first thing in it that no pattern allows.
func (l *Line) readPlain() (commands []Command, fault string) {
	if l.doubt != "" {
		return nil, l.doubt
	}
	if joinedWord.MatchString(l.text) {
		return nil, "a backslash joins two lines with no space before it"
	}
	for node := range syntax.Preorder(l.file) {
		if what := l.notPlain(node); what != "" {
			return commands, quote(sourceOf(l.text, node)) + " " + what
		}
		if call, isCall := node.(*syntax.CallExpr); isCall {
			commands = append(commands, Words(l.text, call.Args))
		}
	}
	if len(commands) == 0 {
		return nil, "the command is empty"
	}
	return commands, ""
}

const (
	setsVariable = "sets a variable"
	mayEvaluate  = "may run or set what the text does not show"
)

// plainParameter only reads a variable. Any other form may assign, or evaluate a subscript or a prompt.
var plainParameter = regexp.MustCompile(`^\$(\w+|\?|\{\w+\})$`)

// notPlain says what a node may do beside running the commands under it, or returns "".
// A kind of node that is not named here is refused.
func (l *Line) notPlain(node syntax.Node) string {
	source := sourceOf(l.text, node)
	isPlain := false
	switch node := node.(type) {
	case *syntax.File, *syntax.Comment, *syntax.Block, *syntax.IfClause, *syntax.WhileClause,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted:
		isPlain = true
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
		isPlain = node.Cmd != nil
		if node.Cmd == nil && len(node.Redirs) > 0 {
			return "redirects with no command"
		}
	case *syntax.BinaryCmd:
		isPiped := node.Op == syntax.Pipe || node.Op == syntax.PipeAll
		isPlain = !isPiped || !strings.HasPrefix(sourceOf(l.text, node.Y), "time") || !isTimed(node.Y)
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

// isTimed reports whether a statement starts with time. After a pipe, that is a program to bash.
func isTimed(s *syntax.Stmt) bool {
	if list, isList := s.Cmd.(*syntax.BinaryCmd); isList {
		return isTimed(list.X)
	}
	_, is := s.Cmd.(*syntax.TimeClause)
	return is
}

// isKeyword reports whether bash surely takes a time for its own word, and not for the program.
func (l *Line) isKeyword(t *syntax.TimeClause) bool {
	before := strings.TrimRight(l.text[:t.Pos().Offset()], " \t")
	return before == "" || strings.HasSuffix(before, "&&") || strings.ContainsAny(before[len(before)-1:], ";\n")
}

func (l *Line) isPlainCall(call *syntax.CallExpr) bool {
	words := Words(l.text, call.Args)
	for i, w := range words {
		// Braces are expanded first, and can put an expansion together, as {$,}{x@P} does.
		if w.braces && buildsExpansion.MatchString(sourceOf(l.text, call.Args[i])) {
			return false
		}
	}
	return words[0].IsKnown() && !changesShell(words)
}

var (
	buildsExpansion = regexp.MustCompile(`\$[,}]`)

	// shellBuiltins run a command that they are given, set a variable, or change how later words are read.
	shellBuiltins = strings.Fields(`. source eval exec builtin trap alias unalias hash enable shopt fc bind jobs fg bg
		history compgen complete compopt declare typeset local export readonly unset let read readarray mapfile getopts`)
	plainOptions = regexp.MustCompile(`^([-+][euxo]+|pipefail|errexit|nounset|xtrace)$`)
	// storesCount is printf's %n, which sets the variable that its argument names.
	storesCount = regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`)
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

// notPlainRedirect accepts input from a file or a text, and output to /dev/null or a standard stream.
func (l *Line) notPlainRedirect(r *syntax.Redirect) string {
	if strings.HasSuffix(l.text[:r.OpPos.Offset()], "}") { // as in {name}>&2
		return setsVariable
	}
	// To bash, a number is an argument if it is very long or comes before &>.
	if r.N != nil && (len(r.N.Value) > 1 || r.Op == syntax.RdrAll || r.Op == syntax.AppAll) {
		return mayEvaluate
	}
	target := Words(l.text, []*syntax.Word{r.Word})[0]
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
