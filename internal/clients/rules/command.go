package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A commandRule is about the simple commands whose words, joined by spaces, match one of its patterns.
// In those, * stands for any text.
type commandRule struct {
	patterns []string
	verdict  Verdict
}

// plainStar stands, in a pattern and in a word, for a * that is no wildcard.
const plainStar = "\x00"

// A word is one argument of a command.
type word struct {
	text  string // with quotes taken off, and each expansion as it is written
	shape string // a pattern of all that it may come to
}

func (w word) isKnown() bool { return !strings.Contains(w.shape, "*") }

// anyWord is an argument that the line does not show.
var anyWord = word{shape: "*"}

// Command returns the verdict on a line for the shell. It is Deny or Ask if such a rule matches the line or
// any command in it, and Ask if one might, as where a variable holds the command. It is Allow only if
// allow rules cover every command as it is written, and there is no [Rules.Doubt].
//
// Like the client, it does not look into a script or a program that the line starts.
func (r *Rules) Command(line string) Verdict {
	restricts := slices.ContainsFunc(r.commands, func(rule commandRule) bool { return rule.verdict > Allow })
	verdict := r.shell
	if restricts || len(r.Unread) > 0 {
		commands := commandsIn(line, maxNesting)
		whole := word{text: strings.TrimSpace(line)}
		verdict = max(verdict, r.restriction([]word{whole}))
		for _, words := range commands {
			verdict = max(verdict, r.restriction(words))
		}
		// git prints what it has stored of a file without opening that, so hiding the file does not stop it.
		// The client refuses some commands that name such a file, and runs all that name none, as `git log -p`.
		if r.namesUnread(commands, isGit) {
			verdict = max(verdict, Ask)
		}
	}
	switch {
	case verdict > Allow:
		return verdict
	case r.Doubt == nil && (verdict == Allow || r.allows(line)):
		return Allow
	}
	return None
}

// restriction returns what the deny and ask rules say of one simple command.
func (r *Rules) restriction(words []word) (verdict Verdict) {
	if words[0].text == "<" {
		return None
	}
	var texts, shapes []string
	for _, w := range words {
		texts = append(texts, strings.ReplaceAll(w.text, "*", plainStar))
		shapes = append(shapes, w.shape)
	}
	written := strings.Join(texts, " ")
	// A word that is not known may also come to no word at all.
	shape := strings.NewReplacer(" * ", "*", " *", "*", "* ", "*").Replace(strings.Join(shapes, " "))
	mayMatch := func(pattern string) bool {
		withOptions := strings.Replace(pattern, " ", " -* ", 1) // as in git -C . blame
		return text.Match(withOptions, written) || (strings.Contains(shape, "*") && text.Overlap(pattern, shape))
	}
	for _, rule := range r.commands {
		switch {
		case rule.verdict == Allow:
		case written != "" && text.MatchAny(rule.patterns, written):
			verdict = max(verdict, rule.verdict)
		case slices.ContainsFunc(rule.patterns, mayMatch):
			verdict = max(verdict, Ask)
		}
	}
	return verdict
}

func isGit(words []word) bool { return words[0].text == "git" }

// namesUnread reports whether a command of some kind has an argument that may not be read.
func (r *Rules) namesUnread(commands [][]word, counts func([]word) bool) bool {
	if len(r.Unread) == 0 {
		return false
	}
	dirs := slices.Clone(r.dirs)
	var paths []string
	for _, words := range commands {
		for i, w := range words[1:] {
			if before := words[i].text; before == "cd" || before == "pushd" || before == "-C" {
				dirs = append(dirs, r.pathFrom(dirs[len(dirs)-1], w.text), r.pathFrom(r.dirs[0], w.text))
			}
			isSubcommand := isGit(words) && i == 0
			if counts(words) && !isSubcommand {
				// As in HEAD:PATH and --file=PATH.
				paths = append(paths, w.text, w.text[strings.LastIndexAny(w.text, ":=")+1:])
			}
		}
	}
	dirs = text.Distinct(dirs)
	paths = slices.DeleteFunc(text.Distinct(paths), func(path string) bool { return path == "" })
	const maxDirs = 64
	if len(dirs) > maxDirs {
		return len(paths) > 0
	}
	for _, dir := range dirs {
		for _, written := range paths {
			full := r.pathFrom(dir, written)
			if slices.ContainsFunc(r.Unread, func(p unread.Pattern) bool { return p.Names(full) }) {
				return true
			}
		}
	}
	return false
}

func (r *Rules) pathFrom(dir, written string) string {
	if rest, found := strings.CutPrefix(written, "~/"); found {
		return disk.From(r.home, rest)
	}
	return disk.From(dir, written)
}

// NamesUnread reports whether a line names a file that may not be read. It is for a command that the
// kernel can't keep from the file, and sees only what is written out, as the client does.
func (r *Rules) NamesUnread(line string) bool {
	return len(r.Unread) > 0 && r.namesUnread(commandsIn(line, maxNesting), func([]word) bool { return true })
}

// allows reports whether a line is only lists and pipes of commands that allow rules match, with
// nothing that the shell expands, assigns or redirects.
func (r *Rules) allows(line string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) == 0 {
		return false
	}
	allowed := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.BinaryCmd:
		case *syntax.Stmt:
			allowed = allowed && len(node.Redirs) == 0 && !node.Background && !node.Coprocess
		case *syntax.CallExpr:
			allowed = allowed && len(node.Assigns) == 0 && r.allowsWords(wordsOf(line, node.Args))
			return false
		default:
			allowed = false
		}
		return allowed
	})
	return allowed
}

func (r *Rules) allowsWords(words []word) bool {
	var shapes []string
	for _, w := range words {
		if !w.isKnown() {
			return false
		}
		// A space inside a word must not pass for one between two.
		shapes = append(shapes, strings.ReplaceAll(w.shape, " ", "\x01"))
	}
	command := strings.Join(shapes, " ")
	// The client does not take a rule with a wildcard to allow what a command starts in turn.
	if len(startedBy(words)) > 0 {
		return false
	}
	return slices.ContainsFunc(r.commands, func(rule commandRule) bool {
		return rule.verdict == Allow && text.MatchAny(rule.patterns, command)
	})
}

const (
	maxNesting = 4       // of lines within lines, as for sh -c
	maxOptions = 32      // words between a wrapper and the command that it starts, other than flags and variables
	maxWords   = 1 << 15 // in all the commands that a line may run
)

var (
	// wrappers start a command that is among their arguments.
	wrappers = strings.Fields("env sudo doas xargs timeout time nice ionice nohup setsid stdbuf command builtin " +
		"exec noglob watch flock chrt taskset busybox parallel strace")
	shells = strings.Fields("sh bash dash ash zsh ksh")
	// lineOption gives a shell its line as an argument.
	lineOption = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
)

// commandsIn returns each simple command that a line may run, with its program both as it is written and by
// its last name. What can't be told is a command of [anyWord].
func commandsIn(line string, nesting int) (commands [][]word) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || nesting == 0 {
		return [][]word{{anyWord}}
	}
	size := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		var words []word
		switch node := node.(type) {
		case *syntax.CallExpr:
			words = wordsOf(line, node.Args)
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn { // no command, but it names a file
				commands = append(commands, append([]word{{text: "<"}}, wordsOf(line, []*syntax.Word{node.Word})...))
			}
		case *syntax.DeclClause:
			for _, field := range strings.Fields(line[node.Pos().Offset():node.End().Offset()]) {
				words = append(words, word{text: field})
			}
		}
		if len(words) == 0 {
			return true
		}
		for _, command := range append(startedBy(words), words) {
			if size > maxWords {
				commands = append(commands, []word{anyWord})
				return false
			}
			program := word{text: path.Base(command[0].text), shape: command[0].shape}
			if command[0].isKnown() {
				program.shape = path.Base(program.shape)
			}
			byName := append([]word{program}, command[1:]...)
			for _, found := range append(nestedIn(byName, nesting), command, byName) {
				commands = append(commands, found)
				size += len(found)
			}
		}
		return true
	})
	return commands
}

// startedBy returns the commands that a command may start in turn. It knows no program's options, so
// any of a wrapper's words may be the first.
func startedBy(words []word) (commands [][]word) {
	program := path.Base(words[0].text)
	isWrapper := slices.Contains(wrappers, program)
	if slices.ContainsFunc(words, func(w word) bool { return path.Base(w.text) == "xargs" }) && isWrapper {
		words = append(slices.Clip(words), anyWord)
	}
	for i := 1; i < len(words); i++ {
		afterExec := program == "find" && slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, words[i-1].text)
		// Past the first word that may be the program, one that is not known is taken for an argument.
		mayBeProgram := words[i].isKnown() || i == 1
		isSetting := strings.HasPrefix(words[i].text, "-") || strings.Contains(words[i].text, "=")
		switch {
		case len(commands) == maxOptions:
			return commands
		case afterExec || (isWrapper && mayBeProgram && !isSetting):
			commands = append(commands, words[i:])
		}
	}
	return commands
}

// nestedIn returns the commands of the line that a shell or eval is given.
func nestedIn(words []word, nesting int) [][]word {
	var line []word
	switch program := words[0].text; {
	case program == "eval":
		line = words[1:]
	case slices.Contains(shells, program):
		isOption := func(w word) bool { return strings.HasPrefix(w.text, "-") }
		takesLine := func(w word) bool { return lineOption.MatchString(w.text) }
		at := slices.IndexFunc(words, takesLine)
		operands := slices.DeleteFunc(slices.Clone(words[max(at, 0)+1:]), isOption)
		switch {
		case len(operands) == 0: // it reads its commands from its input
			return [][]word{{anyWord}}
		case at >= 0:
			line = operands[:1]
		}
	}
	if len(line) == 0 {
		return nil
	}
	var texts []string
	for _, w := range line {
		texts = append(texts, w.text)
	}
	return commandsIn(strings.Join(texts, " "), nesting-1)
}

func wordsOf(line string, args []*syntax.Word) (words []word) {
	for _, arg := range args {
		var b wordBuilder
		b.add(line, arg.Parts, false)
		w := word{text: b.text.String(), shape: b.shape.String()}
		if expanded := *arg; syntax.SplitBraces(&expanded) && slices.ContainsFunc(expanded.Parts, isBraces) {
			w.shape = "*"
		}
		words = append(words, w)
	}
	return words
}

func isBraces(part syntax.WordPart) bool {
	_, is := part.(*syntax.BraceExp)
	return is
}

type wordBuilder struct{ text, shape strings.Builder }

func (b *wordBuilder) plain(s string) {
	b.text.WriteString(s)
	b.shape.WriteString(strings.ReplaceAll(s, "*", plainStar))
}

func (b *wordBuilder) unknown(s string) {
	b.text.WriteString(s)
	b.shape.WriteByte('*')
}

func (b *wordBuilder) add(line string, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		source := line[part.Pos().Offset():part.End().Offset()]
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
		default:
			b.unknown(source)
		}
	}
}

// literal adds text that may have backslashes and, outside quotes, wildcards.
func (b *wordBuilder) literal(s string, quoted bool) {
	for i := 0; i < len(s); i++ {
		escapes := s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0)
		classLength := strings.IndexByte(s[i:], ']')
		switch {
		case escapes:
			i++
			b.plain(s[i : i+1])
		case !quoted && (s[i] == '*' || s[i] == '?'):
			b.unknown(s[i : i+1])
		case !quoted && s[i] == '[' && classLength > 0:
			b.unknown(s[i : i+classLength+1])
			i += classLength
		default:
			b.plain(s[i : i+1])
		}
	}
}
