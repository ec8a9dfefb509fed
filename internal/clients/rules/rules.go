// Package rules reads the user's own rules in an agent client, as they bind one run of it at this
// moment. What those would refuse or ask about, nothing of toolgrade's does unasked.
//
// Make a [Run] once, with [Running] or [Idle], and call [Run.Read] at each call: that costs a small
// read of each file of settings. Where matching is not exact, it errs toward refusing and asking.
//
// It does not see the rules of a subagent or a skill, nor those that were added for one session.
package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// The clients whose rules are read, by the names that --client takes. Any other has none.
const (
	claude = "claude"
	codex  = "codex"
)

// A Run is one run of a client.
type Run struct {
	Client string   // as --client takes it
	Dir    string   // the folder that it was started in
	Args   []string // its command line, less the program
	Env    []string

	unknown error // why Args may be incomplete
}

// Idle returns the run that a client would have, if it were started in dir with no arguments.
func Idle(client, dir string) Run { return Run{Client: client, Dir: dir, Env: os.Environ()} }

// Running returns the run of the client that started this process. dir counts only if the client
// does not tell where it was started.
func Running(client, dir string) Run {
	run := Idle(client, dir)
	command, err := clientrun.ClientCommand()
	if err != nil {
		run.unknown = fmt.Errorf("the client's command line can't be read: %w", err)
	}
	if len(command.Args) > 0 {
		run.Args = command.Args[1:]
	}
	isClient := len(command.Args) > 0 && strings.Contains(filepath.Base(command.Args[0]), client)
	// A client may give a server only a few of its variables, and an entry may set others.
	if isClient && len(command.Env) > 0 {
		run.Env = command.Env
	}
	switch project := os.Getenv("CLAUDE_PROJECT_DIR"); {
	case client == claude && filepath.IsAbs(project):
		run.Dir = project
	case isClient && command.Dir != "":
		run.Dir = command.Dir
	}
	return run
}

func (run Run) getenv(name string) string {
	for _, entry := range slices.Backward(run.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// A Verdict is what the user's rules say of a call. Of two, the greater wins.
type Verdict int

// The verdicts.
const (
	None  Verdict = iota // no rule is about it, so the client does what it does by default
	Allow                // a rule lets it run unasked
	Ask
	Deny
)

func (v Verdict) String() string { return [...]string{"none", "allow", "ask", "deny"}[v] }

// Rules are those of one run, at one moment.
type Rules struct {
	// Doubt says why there may be more to the rules than these values hold, or is nil. While it is
	// set, no prompt may be taken away. The verdicts are still those of the rules that were read.
	Doubt error
	// Unread names what may not be read unasked.
	Unread []unread.Pattern
	// Sandboxed is whether Claude Code's settings switch its own sandbox on.
	Sandboxed bool

	home     string
	dirs     []string // from which a command's relative paths may start
	tools    []toolRule
	commands []commandRule
	unasked  []string // patterns of the commands that any layer allows, whether or not the client trusts it
	shell    Verdict  // on every command
	prefixes []string // from the weakest layer to the strongest
}

// A toolRule is about the MCP tools whose names match a pattern, in which * stands for any text.
type toolRule struct {
	pattern string
	isWhole bool // it is about every call
	verdict Verdict
}

// Read returns the rules as they stand now. It never returns nil: what can't be read is in Doubt.
func (run Run) Read() *Rules {
	r := &Rules{home: run.home()}
	dir, err := filepath.Abs(run.Dir)
	r.doubt(err)
	run.Dir = disk.Resolve(dir)
	switch run.Client {
	case claude:
		r.doubt(run.unknown)
		r.readClaude(run)
	case codex:
		r.doubt(run.unknown)
		r.readCodex(run)
	}
	return r
}

// doubt keeps the first reason.
func (r *Rules) doubt(why error) {
	if r.Doubt == nil {
		r.Doubt = why
	}
}

// readFile returns nil for a file that is missing, and for one that can't be read, which is a doubt.
func (r *Rules) readFile(path string) []byte {
	data, err := limit.ReadFile(path, limit.Message)
	if err != nil && !isMissing(path, err) {
		r.doubt(err)
	}
	return data
}

// isMissing also holds where a file stands in the place of the folder.
func isMissing(path string, err error) bool {
	if errors.Is(err, fs.ErrNotExist) {
		return true
	}
	above, err := os.Stat(filepath.Dir(path))
	return err == nil && !above.IsDir()
}

// filesIn returns the paths in a folder that end in a suffix, in order.
func (r *Rules) filesIn(dir, suffix string) (paths []string) {
	entries, err := os.ReadDir(dir)
	if err != nil && !isMissing(dir, err) {
		r.doubt(err)
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Tool returns the verdict on an MCP tool, by Claude Code's name for it. A rule that is about only
// some of its calls counts as Ask, unless it allows.
func (r *Rules) Tool(name string) (verdict Verdict) {
	for _, rule := range r.tools {
		if text.Match(rule.pattern, name) {
			verdict = max(verdict, rule.verdict)
		}
	}
	return verdict
}

// AsksAtEachCall reports whether an ask rule is about a tool as a whole, whatever it is called with.
func (r *Rules) AsksAtEachCall(name string) bool {
	return slices.ContainsFunc(r.tools, func(rule toolRule) bool {
		return rule.isWhole && rule.verdict == Ask && text.Match(rule.pattern, name)
	})
}

// DeniesShell reports whether the user has taken the client's own shell away, whole.
func (r *Rules) DeniesShell() bool { return r.shell == Deny }

// ShellPrefix returns the CLAUDE_CODE_SHELL_PREFIX that would hold if no layer set it to ours, or "".
func (r *Rules) ShellPrefix(ours string) string {
	for _, prefix := range slices.Backward(r.prefixes) {
		if prefix != ours {
			return prefix
		}
	}
	return ""
}
