package hook

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run/shell"
)

// A start is how the client's session starts a command.
type start struct {
	Shell   string `json:"shell"`
	Prelude string `json:"prelude"` // it reads the snapshot of the user's shell, and has the text of CLAUDE_ENV_FILE
	Dir     string `json:"dir"`
}

// A bashLine is what the client gives its prefix for one command.
type bashLine struct {
	prelude string
	command string
	dirFile string // where it wants the folder in which a command that succeeds has ended
}

// quotedWord matches a word as the client quotes it.
const quotedWord = `((?:'[^']*'|"'"|[\w./:=@,+-])+)`

var (
	lineShape = lazy.Regexp(
		`(?s)^(?:(.*?) && )??eval ` + quotedWord + `(?: < /dev/null)? && pwd -P >\| ` + quotedWord + `$`)
	readsSnapshot = lazy.Regexp(`(?:^| && )source ` + quotedWord + ` 2>/dev/null \|\| true(?: && |$)`)
	quotedPart    = lazy.Regexp(`'[^']*'|"'"`)

	errLineShape = errors.New("the client starts its commands in a way that this release does not know")
)

func parseLine(line string) (bashLine, error) {
	parts := lineShape.FindStringSubmatch(line)
	if parts == nil {
		return bashLine{}, errLineShape
	}
	return bashLine{prelude: parts[1], command: unquote(parts[2]), dirFile: unquote(parts[3])}, nil
}

func unquote(word string) string {
	return quotedPart.ReplaceAllStringFunc(word, func(part string) string { return part[1 : len(part)-1] })
}

// lastLine returns what the stub was last given, and the shell that it chose.
func (b book) lastLine() (program string, line bashLine, err error) {
	data, err := limit.ReadFile(b.lineFile(), limit.Message)
	if err != nil {
		return "", bashLine{}, err
	}
	program, written, _ := strings.Cut(string(data), "\n")
	line, err = parseLine(written)
	return program, line, err
}

// lastStart returns how the run's last command was started. The client makes its snapshot only
// for the first one, so until then the start is a guess.
func (b book) lastStart() (s start, isKnown bool, err error) {
	program, line, err := b.lastLine()
	if !errors.Is(err, fs.ErrNotExist) {
		return start{Shell: program, Prelude: line.prelude}, true, err
	}
	if users := os.Getenv("SHELL"); strings.HasSuffix(users, "/zsh") || strings.HasSuffix(users, "/bash") {
		return start{Shell: users}, false, nil
	}
	s.Shell, err = exec.LookPath("bash")
	return s, false, err
}

// request returns the same start for a confined command, which can't read the snapshot where it lies.
func (s start) request() (shell.Request, error) {
	isOfAHook := func(variable string) bool { return strings.HasPrefix(variable, "CLAUDE_PROJECT_DIR=") }
	how := shell.Request{
		Shell: s.Shell, Dir: s.Dir, Before: s.Prelude, Line: strings.Count(s.Prelude, "\n") + 1,
		Env:           append(slices.DeleteFunc(os.Environ(), isOfAHook), "GIT_EDITOR=true"),
		StopAtRefusal: true,
	}
	found := readsSnapshot.FindStringSubmatch(s.Prelude)
	if found == nil {
		return how, nil
	}
	snapshot, err := limit.ReadFile(unquote(found[1]), limit.Message)
	if err != nil {
		return shell.Request{}, err
	}
	// For some commands the client checks the shell's version before it reads the snapshot.
	earlier, later, _ := strings.Cut(s.Prelude, found[0])
	how.Before = earlier + "\n" + string(snapshot) + "\n" + later
	// The snapshot's grep, find and rg are the client's own program, under other names.
	program, _ := os.Readlink("/proc/" + os.Getenv("CLAUDE_PID") + "/exe")
	if strings.Contains(how.Before, program) {
		how.Helper = program
	}
	return how, nil
}

var (
	aliasLine = lazy.Regexp(`(?m)^alias (?:-- )?([^=\s]+)=(.*)$`)
	shellWord = lazy.Regexp(`[^\s;&|()<>\x60]+`)
)

// aliasesIn returns the text of each alias of a snapshot that a command may use, be it through another.
func aliasesIn(command, snapshot string) (expansions []string) {
	aliases := map[string]string{}
	for _, m := range aliasLine.FindAllStringSubmatch(snapshot, -1) {
		aliases[m[1]] = unquote(m[2])
	}
	for words := shellWord.FindAllString(command, -1); len(words) > 0; words = words[1:] {
		if expansion, isAlias := aliases[words[0]]; isAlias {
			delete(aliases, words[0])
			expansions = append(expansions, expansion)
			words = append(words, shellWord.FindAllString(expansion, -1)...)
		}
	}
	return expansions
}
