package hook

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgrade/toolgrade/internal/disk"
)

const (
	// maxParsed keeps a command's nesting from overflowing the parser's stack, which nothing could recover from.
	maxParsed = 128 << 10
	// maxShells bounds the depth of `sh -c` within `sh -c`.
	maxShells = 4
	maxPath   = 4096
)

// A reading follows a shell command from start to end, and runs nothing. It finds the paths that its
// text names, and not those that a program works out, or finds in a folder that it is given.
type reading struct {
	dir       string              // where the shell is, if every cd so far has succeeded
	variables map[string][]string // each value that the text gives one
	shells    int
	mentions  []mention
	seen      map[mention]bool
}

// mentionsIn returns the paths that a command names, when it starts in dir.
func mentionsIn(command, dir string) []mention {
	r := &reading{dir: dir, variables: map[string][]string{}, seen: map[mention]bool{}}
	r.script(command)
	return r.mentions
}

func (r *reading) script(text string) {
	if len(text) <= maxParsed && r.shells < maxShells {
		if file, err := syntax.NewParser().Parse(strings.NewReader(text), ""); err == nil {
			r.shells++
			syntax.Walk(file, r.visit)
			r.shells--
			return
		}
	}
	// It may be for another shell, so any of its words may be a path.
	seen := map[string]bool{}
	isBetween := func(c rune) bool { return strings.ContainsRune(" \t\r\n;&|<>()`'\"", c) }
	for word := range strings.FieldsFuncSeq(text, isBetween) {
		if !seen[word] {
			seen[word] = true
			r.word(strings.NewReplacer("$HOME", "~", "${HOME}", "~").Replace(word))
		}
	}
}

func (r *reading) visit(node syntax.Node) (goesInside bool) {
	switch n := node.(type) {
	case *syntax.Subshell:
		r.apart(n.Stmts)
		return false
	case *syntax.CmdSubst:
		r.apart(n.Stmts)
		return false
	case *syntax.Stmt:
		for _, redirect := range n.Redirs { // before the command, which may be a cd
			r.redirect(redirect)
		}
	case *syntax.Assign:
		if n.Name != nil && n.Value != nil {
			value, _ := expand.AssignValue(r.config(nil), n.Value) // one that fails has none
			r.variables[n.Name.Value] = []string{value}
			r.path(value) // as in ENV_FILE=.env, for a program to read
		}
	case *syntax.WordIter:
		r.variables[n.Name.Value] = r.fields(n.Items, true)
	case *syntax.CallExpr:
		r.command(n.Args)
	}
	return true
}

// apart reads what runs in a shell of its own, whose cd does not last.
func (r *reading) apart(statements []*syntax.Stmt) {
	dir := r.dir
	for _, statement := range statements {
		syntax.Walk(statement, r.visit)
	}
	r.dir = dir
}

func (r *reading) redirect(redirect *syntax.Redirect) {
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc: // their word is text
		return
	}
	for _, target := range r.fields([]*syntax.Word{redirect.Word}, true) {
		isDescriptor := strings.Trim(target, "0123456789-") == ""
		if !isDescriptor && target != os.DevNull {
			r.add(mention{path: disk.From(r.dir, target), mayCreate: redirect.Op != syntax.RdrIn})
		}
	}
}

var (
	// The arguments of these are only text.
	printers = strings.Fields("echo printf basename dirname true false :")
	// These show no file's content, so a secret that a glob comes upon is not named.
	listers = strings.Fields("ls du stat tree")
	// The first operand of these is a pattern or a program.
	matchers = strings.Fields("grep egrep fgrep rg ag sed awk jq")
	shells   = strings.Fields("sh bash zsh dash")
	// The value of these options is a text, or says what to leave out.
	textOptions = strings.Fields(`--message --title --body --grep --regexp --exclude --exclude-dir --ignore
		--ignore-pattern -name -iname -path -ipath`)
)

func (r *reading) command(words []*syntax.Word) {
	if len(words) == 0 {
		return
	}
	program := filepath.Base(words[0].Lit())
	if slices.Contains(printers, program) {
		return
	}
	fields := r.fields(words, !slices.Contains(listers, program))
	if len(fields) == 0 {
		return
	}
	if strings.Contains(fields[0], "/") {
		r.path(fields[0])
	}
	args := fields[1:]
	switch {
	case program == "cd" || program == "pushd":
		r.changeDir(args)
		return
	case program == "eval":
		r.script(strings.Join(args, " "))
		return
	case program == "git" && slices.Contains(args, "check-ignore"):
		return
	}

	givesPattern := func(arg string) bool {
		return arg == "-e" || arg == "-f" || strings.HasPrefix(arg, "--regexp") || strings.HasPrefix(arg, "--file")
	}
	isMatcher := slices.Contains(matchers, program) || (program == "git" && slices.Contains(args, "grep"))
	patternIsNext := isMatcher && !slices.ContainsFunc(args, givesPattern)
	isText := func(option string) bool {
		isMessage := program == "git" && (option == "-m" || option == "-am")
		return isMessage || (isMatcher && option == "-e") || slices.Contains(textOptions, option)
	}
	inShell := false
	for i, arg := range fields {
		inShell = inShell || slices.Contains(shells, filepath.Base(arg)) // which may follow sudo, env or xargs
		if i == 0 {
			continue
		}
		before := fields[i-1]
		option, _, _ := strings.Cut(arg, "=")
		isOperand := !strings.HasPrefix(arg, "-") && strings.Trim(arg, "0123456789") != ""
		switch {
		case isText(before) || isText(option) || strings.HasPrefix(arg, "!"):
		case inShell && strings.HasPrefix(before, "-") && strings.HasSuffix(before, "c"):
			dir := r.dir
			r.script(arg)
			r.dir = dir
		case program == "git" && arg == "grep":
		case patternIsNext && isOperand:
			patternIsNext = false
		default:
			r.word(arg)
		}
	}
}

func (r *reading) changeDir(args []string) {
	target := "~"
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			target = arg
		}
	}
	previous := r.dir
	if slices.Contains(args, "-") {
		target = r.config(nil).Env.Get("OLDPWD").String()
	}
	r.dir = pathFrom(r.dir, target)
	r.variables["OLDPWD"] = []string{previous}
	r.add(mention{path: r.dir})
}

// word takes an argument for a path, and each part of one such as --env-file=.env, -d@.env or .env:/app/.env.
func (r *reading) word(word string) {
	r.path(word)
	if strings.ContainsAny(word, " \t\n") || len(word) > maxPath {
		return
	}
	isBetween := func(c rune) bool { return strings.ContainsRune("=:,@", c) }
	for part := range strings.FieldsFuncSeq(word, isBetween) {
		if part != word {
			r.path(part)
		}
	}
	if len(word) > 2 && word[0] == '-' && strings.ContainsRune("./~", rune(word[2])) {
		r.path(word[2:])
	}
}

// path notes a word that leads to a file, or to a place in a folder that exists. Any other is only a word.
func (r *reading) path(word string) {
	if word == "" || len(word) > maxPath {
		return
	}
	path := pathFrom(r.dir, word)
	hasFolder := strings.Contains(word, "/")
	if disk.Exists(path) || (hasFolder && disk.Exists(filepath.Dir(path))) {
		r.add(mention{path: path, isBareWord: !hasFolder})
	}
}

func (r *reading) add(m mention) {
	if !r.seen[m] {
		r.seen[m] = true
		r.mentions = append(r.mentions, m)
	}
}

// fields expands words as the shell would, once for each value of a loop's variable.
func (r *reading) fields(words []*syntax.Word, withGlobs bool) (fields []string) {
	for _, word := range words {
		for round, rounds := 0, 1; round < rounds; round++ {
			config := r.config(func(values []string) string {
				rounds = max(rounds, len(values))
				return values[round%len(values)]
			})
			if withGlobs {
				config.ReadDir2 = os.ReadDir
			}
			expanded, _ := expand.Fields(config, word) // the shell would fail there too
			fields = append(fields, expanded...)
		}
	}
	return fields
}

// config says how to expand a word. choose picks one of a variable's values; nil takes the first.
func (r *reading) config(choose func(values []string) string) *expand.Config {
	lookup := func(name string) string {
		values := r.variables[name]
		switch {
		case name == "PWD":
			return r.dir
		case len(values) == 0:
			return os.Getenv(name)
		case choose == nil:
			return values[0]
		}
		return choose(values)
	}
	return &expand.Config{
		Env: expand.FuncEnviron(lookup),
		// What a substitution prints is unknown. Before a slash it is most often the folder that the shell is in.
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, ".")
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "-", nil },
	}
}
