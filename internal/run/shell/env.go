package shell

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An environment is a command's variables, and how they differ from those of a direct run.
type environment struct {
	values       map[string]string
	direct       map[string]string // what a direct run has
	placeholders []string
	given        []string // the names that [shell] sets
}

// settings matches the variables that choose a toolchain, or say how it builds or prints. Few of
// their values are plainly harmless, and with a placeholder the program would fail.
var settings = lazy.Regexp(`^(` + strings.Join([]string{
	`GO(FLAGS|OS|ARCH|AMD64|ARM64|EXPERIMENT|TOOLCHAIN|WORK|DEBUG|MAXPROCS|MEMLIMIT|PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB)`,
	`CGO_(ENABLED|[A-Z]+FLAGS)|CC|CXX|(C|CXX|CPP|LD|MAKE)FLAGS|PKG_CONFIG_PATH|LD_LIBRARY_PATH`,
	`RUST(FLAGS|DOCFLAGS|_BACKTRACE|UP_TOOLCHAIN)|CARGO_(TARGET_DIR|BUILD_TARGET|INCREMENTAL)`,
	`NODE_(OPTIONS|ENV|PATH)|PYTHON(PATH|WARNINGS|UTF8|HASHSEED)|PYTEST_ADDOPTS|VIRTUAL_ENV|CONDA_PREFIX`,
	`(PYENV|RBENV|NODENV|GOENV|(ASDF|MISE)_[A-Z]+)_VERSION`,
	`LC_[A-Z]+|NO_COLOR`,
}, "|") + `)$`)

// ofATerminal matches more such variables, which only a command that inherits an environment gets.
var ofATerminal = lazy.Regexp(`^(TERM|COLORTERM|LS_COLORS|GREP_COLORS?|(GIT_)?(EDITOR|PAGER)|VISUAL|LESS)$`)

// A share says how much a command gets of the variables of a direct run.
type share int

const (
	onlySettings  share = iota // and no trace of the rest, which is a service's own
	harmless                   // for a command that runs unasked, so that doubt withholds
	allButSecrets              // for one that was allowed, and may store a value
)

// judged has the last verdict on each variable, since to judge them all would be a third of a short command's time.
var judged = struct {
	sync.Mutex
	verdicts map[sharedName]verdict
}{verdicts: map[sharedName]verdict{}}

type sharedName struct {
	share share
	name  string
}

type verdict struct {
	value    string
	isShared bool
}

func (s share) has(name, value string) bool {
	judged.Lock()
	defer judged.Unlock()
	last, isKnown := judged.verdicts[sharedName{s, name}]
	if !isKnown || last.value != value {
		last = verdict{value, s.judge(name, value)}
		judged.verdicts[sharedName{s, name}] = last
	}
	return last.isShared
}

func (s share) judge(name, value string) bool {
	switch {
	case len(secret.Find(name, value)) > 0:
		return false
	case s == allButSecrets || settings.MatchString(name):
		return true
	}
	return s == harmless && (ofATerminal.MatchString(name) || secret.Inheritable(name, value))
}

// newEnvironment returns the variables of a command. HOME is the user's own, so that ~ means what it
// does in a direct run, and a program's settings are either read or seen to be refused.
func newEnvironment(direct []string, share share, toolchains *toolchain.Set, temp string) *environment {
	e := &environment{values: map[string]string{}, direct: map[string]string{}}
	for _, variable := range direct {
		name, value, _ := strings.Cut(variable, "=")
		e.direct[name] = value
	}

	// These are the host's, and no secret.
	e.set(proc.Env(temp, true)...)
	e.set(toolchains.Env(true)...)
	for name, value := range e.direct {
		_, isListed := e.values[name]
		switch {
		case isListed && share == onlySettings:
		case launch.IsOfTheNetwork(name): // its network is the proxy's
		case isListed || share.has(name, value):
			e.values[name] = value
		case share != onlySettings:
			e.withhold(name)
		}
	}
	e.set("TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	e.set("TMPPREFIX=" + filepath.Join(temp, "zsh")) // where zsh writes a here-document, whatever TMPDIR is
	// These turn off what a program does of itself, and that would be refused.
	e.set("GIT_OPTIONAL_LOCKS=0", "npm_config_update_notifier=false", "PIP_DISABLE_PIP_VERSION_CHECK=1")
	if e.direct["PYTHONDONTWRITEBYTECODE"] == "" { // here it has a cache to write to
		delete(e.values, "PYTHONDONTWRITEBYTECODE")
	}
	return e
}

// withhold gives a variable a placeholder for its value in a direct run.
func (e *environment) withhold(name string) {
	e.values[name] = secret.Placeholder(e.direct[name])
	e.placeholders = append(e.placeholders, e.values[name])
}

// moveCaches leads programs to a cache in dir. telemetry is a folder to make, which tells Go to count nothing.
func (e *environment) moveCaches(dir, telemetry string) error {
	for name, folder := range cacheVariables {
		if !slices.Contains(e.given, name) {
			e.values[name] = filepath.Join(dir, folder)
		}
	}
	e.values["TEST_TELEMETRY_DIR"] = telemetry
	if err := os.Mkdir(telemetry, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(telemetry, "mode"), []byte("off"), 0o600)
}

// set takes variables as NAME=VALUE.
func (e *environment) set(variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		e.values[name] = value
	}
}

// give sets a variable that the user has chosen, and that nothing then moves.
func (e *environment) give(name, value string) {
	e.values[name] = value
	e.given = append(e.given, name)
}

// assignment matches a line that gives a variable a value which is written out.
var assignment = lazy.Regexp(`(?m)^(?:export +)?(\w+)=('[^']*'|"[^"$\x60\\]*"|[^\s'"$\x60\\;&|()]+)[ \t;]*$`)

// maskAssignments treats the variables that a text for the shell sets as it does inherited ones.
func (e *environment) maskAssignments(script string) string {
	return assignment.ReplaceAllStringFunc(script, func(line string) string {
		parts := assignment.FindStringSubmatch(line)
		name := parts[1]
		value := strings.Trim(parts[2], `'"`)
		if name == "PATH" || harmless.has(name, value) {
			return line
		}
		placeholder := secret.Placeholder(value)
		e.placeholders = append(e.placeholders, placeholder)
		e.direct[name] = value
		return strings.Replace(line, "="+parts[2], "="+text.ForShell(placeholder), 1)
	})
}

// plainToken matches a secret that can be swapped with no change to how a shell reads its line.
var plainToken = lazy.Regexp(`^[\w.+=/@:%-]{8,}$`)

// withoutSecrets puts a placeholder for each secret that is written out in a text for the shell, as in an alias.
// A command can print that text, which comes from files that it may not read. The text is long and every
// command waits for this, so only the words that have a digit are judged.
func (e *environment) withoutSecrets(script string) string {
	var swaps []string
	endsAWord := func(c rune) bool { return c <= ' ' || strings.ContainsRune(`'"();|`, c) }
	previous := ""
	for word := range strings.FieldsFuncSeq(script, endsAWord) {
		before := previous
		previous = word
		if len(word) < 8 || len(word) > 1000 || !strings.ContainsAny(word, "0123456789") {
			continue
		}
		spans := secret.FindInWord(before, word)
		if strings.EqualFold(before, "bearer") {
			spans = secret.Certain(secret.Whole(word))
		}
		for _, s := range spans {
			if text := word[s.Start:s.End]; !s.ByLook && plainToken.MatchString(text) && secret.Distinct(text) {
				placeholder := secret.Placeholder(text)
				e.placeholders = append(e.placeholders, placeholder)
				swaps = append(swaps, text, placeholder)
			}
		}
	}
	return strings.NewReplacer(swaps...).Replace(script)
}

func (e *environment) list() (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(e.values)) {
		variables = append(variables, name+"="+e.values[name])
	}
	return variables
}

// ofTheShell are the variables that a shell sets itself.
var ofTheShell = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// differs reports whether a direct run has another value for a variable.
func (e *environment) differs(name string) bool {
	return e.values[name] != e.direct[name] && !slices.Contains(ofTheShell, name)
}
