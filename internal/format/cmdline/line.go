// Package cmdline says, from the text of a bash command line alone, which commands it runs.
//
// It reads a line in two ways, and each errs to its own side. [Line.Outside] is for what allows: it
// accepts only the forms of which it knows all that bash does. [Line.Find] is for what restricts: it
// looks through every form, and takes what it can't tell for any command.
package cmdline

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// maxLength is the most that Linux passes to a program in one argument.
const maxLength = 128 << 10

// A Line is a parsed command line.
type Line struct {
	text  string
	file  *syntax.File // nil if it can't be parsed
	doubt Why          // why bash may run other commands than file has

	// Each reading is made at its first use.
	plain    func() ([]Command, Why)
	possible func() []Command
}

// Parse reads a line. One that can't be read may run any command.
func Parse(line string) *Line {
	if len(line) > maxLength {
		return unreadable("the command is too long to read")
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		const why = "the command can't be parsed"
		return newLine("", nil, Why{Full: why + ": " + text.Line(text.Clip(err.Error(), 100)), Brief: why})
	}
	if isTooDeep(file) {
		return unreadable("the command is nested too deeply to read")
	}
	var doubt Why
	if part := disputed(line, file); part != "" {
		doubt = Why{Full: "shells differ on " + quote(part), Brief: "shells differ on how to read the command"}
	}
	return newLine(line, file, doubt)
}

// maxDepth bounds substitutions within each other, each of which copies the text of those in it.
const maxDepth = 32

func isTooDeep(file *syntax.File) bool {
	var ends []syntax.Pos // of the words that the walk is in
	for node := range syntax.Preorder(file) {
		if word, isWord := node.(*syntax.Word); isWord {
			ends = slices.DeleteFunc(ends, func(end syntax.Pos) bool { return !end.After(word.Pos()) })
			if ends = append(ends, word.End()); len(ends) > maxDepth {
				return true
			}
		}
	}
	return false
}

// OfCall reads the argument `command` of a call. Without one text of that name, it may run any command.
func OfCall(args []byte) *Line {
	members, err := rawjson.Members(args)
	if len(args) > 0 && (err != nil || rawjson.Check(args) != nil) {
		return unreadable("the arguments can't be read")
	}
	for _, m := range members {
		// A tool that decodes with encoding/json would take this one.
		if m.Key != "command" && strings.EqualFold(m.Key, "command") {
			return unreadable("the call has the argument " + quote(m.Key))
		}
	}
	if rawjson.Kind(members.Get("command")) != '"' {
		return unreadable(`the call has no text in an argument "command"`)
	}
	return Parse(members.TextOf("command"))
}

func unreadable(why string) *Line { return newLine("", nil, plainly(why)) }

func (l *Line) isInDoubt() bool { return l.doubt != Why{} }

func newLine(line string, file *syntax.File, doubt Why) *Line {
	l := &Line{text: line, file: file, doubt: doubt}
	l.plain = sync.OnceValues(l.readPlain)
	l.possible = sync.OnceValue(func() []Command { return new(search).line(l, maxNesting) })
	return l
}

func sourceOf(line string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(line))
	return line[min(int(node.Pos().Offset()), end):end]
}

var (
	// The parser drops NUL and takes CR for a space, and bash marks its own quoting with the other two.
	// A backslash at the end of a line can also join the halves of an operator.
	disputedText = lazy.Regexp(`[\x00\r\x01\x7f]|[$<>(]\\\n`)
	// plainDelimiter ends a here-document, and is written with no expansion and no mixed quotes.
	plainDelimiter = lazy.Regexp(`^(\\?\w[\w.-]*|'[\w.-]+'|"[\w.-]+")$`)
	// letterRange may come to a backslash or a backquote, as {Z..a} does, which bash then reads as syntax.
	letterRange = lazy.Regexp(`\{([A-Z]\.\.[a-z]|[a-z]\.\.[A-Z])`)
)

// disputed returns a part of a line at which bash may divide it otherwise than the parser has, or "".
func disputed(line string, file *syntax.File) string {
	if found := disputedText.FindString(line); found != "" {
		return found
	}
	// In an expansion, bash finds substitutions that the parser takes for text: "${a:-'$(b)'}" and ${a:-<(b)}.
	var expansionEnd uint
	for node := range syntax.Preorder(file) {
		isDisputed := false
		switch node := node.(type) {
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.CStyleLoop:
			expansionEnd = max(expansionEnd, node.End().Offset())
		case *syntax.SglQuoted:
			substitutes := strings.Contains(node.Value, "$(") || strings.Contains(node.Value, "`")
			isDisputed = substitutes && node.Pos().Offset() < expansionEnd
		case *syntax.Comment:
			before := line[:node.Pos().Offset()]
			startsWord := before == "" || strings.ContainsAny(before[len(before)-1:], " \t\n;")
			isJoined := strings.HasSuffix(before, "\\\n") || strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`)
			isDisputed = !startsWord || isJoined
		case *syntax.Redirect:
			isDisputed = isHeredoc(node) && !endsPlainly(line, node)
		case *syntax.Lit:
			substitutes := strings.Contains(node.Value, "<(") || strings.Contains(node.Value, ">(")
			isDisputed = letterRange.MatchString(node.Value) || (substitutes && node.Pos().Offset() < expansionEnd)
		}
		if isDisputed {
			return cmp.Or(sourceOf(line, node), line)
		}
	}
	return ""
}

func isHeredoc(r *syntax.Redirect) bool { return r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc }

// endsPlainly reports whether bash ends a here-document where the parser has. Bash also ends one at
// a delimiter that a backslash has joined, and in a substitution at one that a parenthesis follows.
func endsPlainly(line string, r *syntax.Redirect) bool {
	written := sourceOf(line, r.Word)
	if !plainDelimiter.MatchString(written) || !r.ClosePos.IsValid() {
		return false
	}
	delimiter := strings.Trim(written, `\'"`)
	closing, _, _ := strings.Cut(line[r.ClosePos.Offset():], "\n")
	if strings.TrimLeft(closing, "\t") != delimiter {
		return false
	}
	if r.Hdoc == nil {
		return true
	}
	body := line[min(r.Hdoc.Pos().Offset(), r.ClosePos.Offset()):r.ClosePos.Offset()]
	if written == delimiter {
		if strings.HasSuffix(strings.TrimRight(body, "\t"), "\\\n") {
			return false
		}
		body = strings.ReplaceAll(body, "\\\n", "")
	}
	for inner := range strings.SplitSeq(body, "\n") {
		if r.Op == syntax.DashHdoc {
			inner = strings.TrimLeft(inner, "\t")
		}
		rest, starts := strings.CutPrefix(inner, delimiter)
		if starts && (rest == "" || strings.Contains(rest, ")")) {
			return false
		}
	}
	return true
}
