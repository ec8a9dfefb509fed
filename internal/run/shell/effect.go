package shell

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// An effect is what a refusal does to a command's result. It goes by the command line of the process that was
// refused, which that process can forge. That is enough, since it decides only what is reported.
type effect int

const (
	differs   effect = iota
	mayDiffer        // the program goes on, and fails only if it comes to write
	same             // the program tries this of itself, and does as well without
)

// A caller is the command line of a process. It may be empty.
type caller []string

// is reports whether the program has one of some names. npm puts its whole command in the first word.
func (c caller) is(names ...string) bool {
	if len(c) == 0 {
		return false
	}
	first, _, _ := strings.Cut(filepath.Base(c[0]), " ")
	return slices.Contains(names, first)
}

func (c caller) isPython() bool {
	return len(c) > 0 && strings.HasPrefix(filepath.Base(c[0]), "python")
}

func (c caller) says(words ...string) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(c, " ")), func(word string) bool {
		return slices.Contains(words, word)
	})
}

// gitCommand returns git's subcommand, or "" for another program.
func (c caller) gitCommand() string {
	if !c.is("git") {
		return ""
	}
	for i := 1; i < len(c); i++ {
		switch {
		case slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree", "--namespace"}, c[i]):
			i++
		case !strings.HasPrefix(c[i], "-"):
			return c[i]
		}
	}
	return "version"
}

// effectOf judges an attempt of one process. command is the whole text that the shell was given.
func effectOf(a confine.Attempt, by caller, command, root string) effect {
	name := filepath.Base(a.Target)
	var changesNothing bool
	switch {
	case slices.Contains(cargosLocks, name) && by.is("cargo"):
		changesNothing = true
	case by.is("uv") && (name == ".lock" || strings.HasPrefix(name, ".tmp")):
		changesNothing = disk.Exists(filepath.Join(filepath.Dir(a.Target), "pyvenv.cfg")) // it locks that, where it can
	case a.OpensADatabase():
		if !by.onlyQueries() {
			return mayDiffer
		}
		changesNothing = true
	case a.StandIn:
		changesNothing = !by.mayShowCredentials(a.Target, root)
	case a.IsRead() && name == ".npmrc" && by.is("npm"):
		changesNothing = !npmNeedsItsSettings.MatchString(command) && isOnlyForRegistries(a.Target)
	case a.Op == "remove" && filepath.IsAbs(a.Target):
		_, err := os.Lstat(a.Target)
		changesNothing = errors.Is(err, fs.ErrNotExist) // the kernel says so before Landlock is asked
	case name == "index.lock": // these would save what they have found out, to be faster next time
		changesNothing = slices.Contains([]string{"status", "diff", "describe"}, by.gitCommand())
	case name == "__pycache__" || filepath.Base(filepath.Dir(a.Target)) == "__pycache__":
		changesNothing = !a.IsRead() && by.isPython() && !by.says("py_compile", "compileall")
	default:
		changesNothing = a.Harmless()
	}
	if changesNothing {
		return same
	}
	return differs
}

// cargosLocks are in cargo's home. It locks its downloads and notes their use, where it can.
var cargosLocks = []string{".package-cache", ".package-cache-mutate", ".global-cache"}

// mayShowCredentials reports whether a program may print the part of a file that its stand-in lacks.
func (c caller) mayShowCredentials(path, root string) bool {
	namesIt := slices.ContainsFunc(c, func(word string) bool { return filepath.Base(word) == filepath.Base(path) })
	switch {
	case c.is("git"):
		printsSettings := []string{"config", "remote", "var", "ls-remote", "credential", "submodule"}
		if command := c.gitCommand(); command == "grep" || command == "diff" {
			return c.says("--no-index")
		}
		return slices.Contains(printsSettings, c.gitCommand()) || strings.Contains(path, "/logs/")
	case namesIt || disk.Within(path, root) || c.says("config", "env", "settings"):
		return true
	}
	// These read their own settings, or look in git's for the files that it ignores.
	return !c.is("rg", "fd", "ruff", "go", "gofmt", "cargo", "uv", "mise")
}

// npmNeedsItsSettings matches the commands that show them, or use a login or a registry. It is for the shell's
// text, since npm has wiped its own command line by the time that it reads them.
var npmNeedsItsSettings = lazy.Regexp(`\bnpm( [^|;&\n]*)? (config|c|get|whoami|logout|token|(un)?publish|` +
	`access|owner|deprecate|dist-tag|view|v|info|show|search|outdated|audit|ping|doctor)($|[\s|;&)])`)

var registrySetting = lazy.Regexp(`^([#;]|$|//|(@\S+:)?registry\b|_auth|_password|` +
	`(always-auth|email|username|fund|audit|update-notifier|save-exact|save-prefix|cafile|strict-ssl)\b|init[-.])`)

// isOnlyForRegistries reports whether an .npmrc has nothing that matters to a command that installs nothing.
func isOnlyForRegistries(path string) bool {
	data, err := limit.ReadFile(path, limit.File)
	for line := range strings.Lines(string(data)) {
		if !registrySetting.MatchString(strings.TrimSpace(line)) {
			return false
		}
	}
	return err == nil
}

var (
	query = lazy.Regexp(`(?is)^\s*(select\b.*|explain\b.*|` +
		`pragma\s+(table_x?info|index_list|index_info|foreign_key_list)\b.*|` +
		`\.(schema|tables|indexes|indices|dump|databases|headers?|mode)\b[^\n]*\s*|)$`)
	sqliteOption = lazy.Regexp(`^--?(header|noheader|column|csv|json|line|list|table|box|markdown|batch|bail)$`)
)

// onlyQueries reports whether this is SQLite's own shell, with statements on its command line that all read.
func (c caller) onlyQueries() bool {
	if !c.is("sqlite3") {
		return false
	}
	words := slices.DeleteFunc(slices.Clone(c[1:]), sqliteOption.MatchString)
	if len(words) < 2 || strings.HasPrefix(words[0], "-") { // with no statement it reads them from its input
		return false
	}
	for statement := range strings.SplitSeq(strings.Join(words[1:], ";"), ";") {
		if !query.MatchString(statement) {
			return false
		}
	}
	return true
}
