package pin

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
)

// helpers is one search for the code that a shell runs.
//
// It has no list of programs that run their arguments, as timeout and xargs do. Any word may begin a
// command, unless the program is one of a few that only read. So a program that it does not know
// makes it pin more, and never less. What keeps data out is the look of the file: see [evidence].
type helpers struct {
	*scan
	scope *shell.Scope
	dirs  []string        // where a relative path may start: the working folders, and those of the scripts
	read  map[string]bool // the scripts and texts of this pass
	depth int             // of texts within texts
}

// maxDepth bounds a text that holds itself, as a variable can.
const maxDepth = 8

// findHelpers searches until no more is found, since a helper may set a variable that its caller uses.
func (sc *scan) findHelpers(search func(*helpers) error) error {
	h := &helpers{scan: sc, scope: shell.NewScope(), dirs: []string{sc.dir}}
	for _, name := range slices.Sorted(maps.Keys(sc.request.Spec.Env)) {
		h.scope.Set(name, sc.getenv(name))
	}
	for pass := 0; ; pass++ {
		before := len(sc.found.Files)
		h.read = map[string]bool{}
		if err := search(h); err != nil {
			return err
		}
		if pass > 0 && len(sc.found.Files) == before {
			return nil
		}
	}
}

// followWrapped adds what the command's own program may run of its arguments.
func (sc *scan) followWrapped() error {
	return sc.findHelpers(func(h *helpers) error {
		c := shell.NewCommand(shell.Literal(sc.words), h.scope)
		// An argument that is sent to the copy does not keep the code in place. What it runs in turn may.
		return h.command(c, role{takesOver: true, succeeds: sc.request.Server, isOwn: true})
	})
}

// A role is what a command is to the tool.
type role struct {
	takesOver bool // the tool comes down to it, so its code is pinned wherever that lies
	succeeds  bool // it is the server, so its program is pinned too
	isOwn     bool // it is the tool's own command, which no shell reads
	isGuess   bool // it is from an argument that may be no command at all
}

// script follows a shell's script, or with no file the text in the tool's command.
func (h *helpers) script(file, text string) error {
	if len(h.read) == 0 {
		h.scope.SetArguments(shell.Literal(h.ownArguments()))
	}
	if file == "" {
		return h.text("the command", text, role{takesOver: true, succeeds: h.request.Server})
	}
	h.read[file] = true
	h.addDir(filepath.Dir(file))
	return h.text(disk.Short(h.root, file), text, role{takesOver: h.request.Server})
}

// ownArguments returns what the tool's command gives its script.
func (h *helpers) ownArguments() []string {
	if shell.IsShell(h.name) {
		return h.words[shell.Parse(h.words).Entry+1:]
	}
	return h.words[1:]
}

// text follows each command of a text. last is the role of its last one.
func (h *helpers) text(label, text string, last role) error {
	commands, err := shell.Commands(text, h.scope)
	if err != nil && !last.isGuess && h.request.Spec.Files == nil {
		cause := fmt.Errorf("%s can't be read as a shell's text, so what it runs is not known: %w", label, err)
		return unpinnable(h.request.redact(cause), "correct that, or list its code in files")
	}
	for i, c := range commands {
		as := role{isGuess: last.isGuess}
		switch {
		case c.Exec && h.request.Server && !last.isGuess:
			as = role{takesOver: true, succeeds: true}
		case i == len(commands)-1:
			as = last
		}
		if err := h.command(c, as); err != nil {
			return err
		}
	}
	return nil
}

// inner follows each value of a word as a shell's text.
func (h *helpers) inner(w shell.Word, as role) error {
	if h.depth == maxDepth {
		return nil
	}
	h.depth++
	defer func() { h.depth-- }()
	for _, value := range w {
		as := as
		as.isOwn = false
		// A text that is made as the script runs need not parse before that.
		as.isGuess = as.isGuess || len(w) > 1 || strings.Contains(value, shell.Unknown)
		key := fmt.Sprint(as, value)
		if h.read[key] {
			continue
		}
		h.read[key] = true
		text := strings.ReplaceAll(value, shell.Unknown, "${unknown_part}")
		if err := h.text("a text that it gives to a shell", text, as); err != nil {
			return err
		}
	}
	return nil
}

// readers are programs that run none of their arguments. To leave one out only pins more.
var readers = strings.Fields(`
	: [ test echo printf cat head tail wc grep egrep fgrep sed cut sort uniq tr nl tee diff cmp ls du stat file
	basename dirname realpath readlink md5sum sha1sum sha256sum shasum shellcheck chmod touch mkdir rm jq
`)

func (h *helpers) command(c shell.Command, as role) error {
	plain := shell.Plain(c.Words)
	switch plain[0] {
	case "cd", "pushd":
		for _, dir := range h.paths(c.Words[len(c.Words)-1]) {
			h.addDir(dir.path)
		}
		return nil
	case ".", "source":
		if len(c.Words) == 1 {
			return nil
		}
		return cmp.Or(h.files(c.Words[1], "sh", surely(as), as), h.input(c, "sh", plain[1]))
	case "eval":
		text := strings.Join(plain[1:], " ")
		if err := cmp.Or(h.inner(shell.Word{text}, role{isGuess: true}), h.input(c, "sh", text)); err != nil {
			return err
		}
	}
	starts := len(c.Words)
	if slices.Contains(readers, gather.ProgramName(plain[0])) && !h.isWorkspaces(plain[0]) {
		starts = 1
	}
	for i := range starts {
		if err := h.start(c, i, as); err != nil {
			return err
		}
	}
	return nil
}

func (h *helpers) isWorkspaces(program string) bool {
	return strings.Contains(program, "/") && disk.Within(disk.From(h.dir, program), h.root)
}

// start follows the command that would begin at one word.
func (h *helpers) start(c shell.Command, at int, as role) error {
	words := c.Words[at:]
	plain := shell.Plain(words)
	name := gather.ProgramName(plain[0])
	if as.takesOver && !as.isGuess && h.request.Spec.Files == nil && isLauncher(plain) {
		if as.isOwn {
			return h.refuseLauncher(plain, h.name+" runs "+name)
		}
		return h.refuseLauncher(plain, "a shell runs "+name)
	}
	isPinned := as.isOwn && plain[0] == h.words[0]
	if as.succeeds && !isPinned && (at == 0 || isInterpreter(name)) {
		h.addSuccessor(name, plain[0])
	}
	if err := h.tasks(words); err != nil {
		return err
	}

	asProgram, asScript := ifExecutable, ifLikeCode
	if at == 0 {
		asScript = surely(as)
	}
	if at == 0 && !as.isGuess {
		asProgram = always
	}
	before := len(h.read)
	if err := h.files(words[0], "", asProgram, as); err != nil {
		return err
	}
	if len(h.read) > before { // it is a script, whose $1 may be a helper
		h.scope.SetArguments(words[1:])
	}
	for _, value := range words[0] {
		var err error
		switch interpreter := gather.ProgramName(value); {
		case strings.ContainsAny(value, " \t\n;|&"): // as for trap, watch or su -c
			err = h.inner(shell.Word{value}, role{isGuess: true})
		case value == shell.Unknown && at == 0 && len(words) > 1: // as in "$PYTHON" main.py
			err = h.files(words[1], "", ifLikeCode, role{isGuess: true})
		case value == "{}" && at > 0 && strings.HasPrefix(c.Words[at-1][0], "-exec"), value == "run-parts":
			h.folders(c.Words)
		default:
			err = h.interpreted(c, at, interpreter, asScript, as)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// interpreted follows the code that a program is given, if the program is an interpreter.
func (h *helpers) interpreted(c shell.Command, at int, name string, need evidence, as role) error {
	words := c.Words[at:]
	plain := shell.Plain(words)
	var entry int
	switch {
	case shell.IsShell(name):
		a := shell.Parse(plain)
		entry = a.Entry
		if a.Inline != "" {
			i := slices.Index(plain, a.Inline)
			h.scope.Set("0", plain[min(i+1, len(plain)-1)])
			h.scope.SetArguments(words[min(i+2, len(words)):])
			return cmp.Or(h.inner(words[i], as), h.input(c, name, a.Inline))
		}
		h.scope.SetArguments(words[entry+1:])
	case python.IsInterpreter(name):
		a := python.Parse(plain)
		entry = a.Entry
		if a.Module != "" {
			h.inline(name, "import "+a.Module+"\nimport "+a.Module+".__main__")
			return nil
		}
		if a.Inline != "" {
			h.inline(name, a.Inline)
			return h.input(c, name, a.Inline)
		}
	case isNode(name):
		if name != "node" && len(plain) > 2 && plain[1] == "run" {
			plain[1] = "--run-file" // it says nothing of the code
		}
		a := node.Parse(plain)
		entry = a.Entry
		for _, module := range a.Preload {
			h.inline(name, fmt.Sprintf("require(%q)", module))
		}
		if a.Inline != "" {
			h.inline(name, a.Inline)
			return h.input(c, name, a.Inline)
		}
	case otherInterpreter.MatchString(name):
		entry = slices.IndexFunc(plain[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
		if named := slices.IndexFunc(plain[1:], gather.NamedLikeCode); named >= 0 && !slices.Contains(plain, "-e") {
			entry = named + 1
		}
		need = min(need, ifLikeCode)
	case slices.Contains(takeProgramFile, name):
		if i := slices.Index(plain, "-f"); i > 0 && i+1 < len(words) {
			return h.files(words[i+1], name, surely(as), as)
		}
		return nil
	default:
		return nil
	}
	switch {
	case entry == 0:
		return h.input(c, name, "-")
	case plain[entry] == "{}":
		h.folders(c.Words[:at])
	}
	return cmp.Or(h.files(words[entry], name, need, as), h.input(c, name, plain[entry]))
}

// takeProgramFile are the programs whose code is the file after -f.
var takeProgramFile = []string{"awk", "gawk", "mawk", "sed", "jq"}

// input follows what a command is fed, if that is where its code comes from. code is the word that says.
func (h *helpers) input(c shell.Command, interpreter, code string) error {
	if !slices.Contains([]string{"-", "/dev/stdin", "{}", shell.Unknown}, code) {
		return nil
	}
	if slices.Contains(shell.Plain(c.Input), "find") {
		h.folders(c.Input)
	}
	for _, w := range c.Input {
		if err := h.files(w, interpreter, ifLikeCode, role{isGuess: true}); err != nil {
			return err
		}
		if !shell.IsShell(interpreter) {
			h.inline(interpreter, w[0])
		} else if err := h.inner(w, role{isGuess: true}); err != nil {
			return err
		}
	}
	return nil
}

// inline adds what a text of Python or JavaScript imports.
func (h *helpers) inline(interpreter, text string) {
	before := len(h.found.Files)
	for _, dir := range h.dirs {
		switch {
		case python.IsInterpreter(interpreter):
			h.searchPythonFrom(dir).FollowText(dir, text)
		case isNode(interpreter):
			node.FollowText(&h.found, dir, text)
		}
	}
	if len(h.found.Files) > before {
		h.found.Rooted = true
	}
}

// searchPythonFrom returns a search for one of several Python processes, each of which has a path of its own.
func (h *helpers) searchPythonFrom(dir string) python.Search {
	search := h.searchPython(dir)
	search.Path = slices.Concat([]string{dir}, search.Path[1:])
	return search
}
