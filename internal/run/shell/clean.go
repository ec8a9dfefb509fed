package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// whyNotClean returns how a run may have differed from a direct one, or "". left is a file that it
// left in its temporary folder, and err is why it did not come to its own end.
//
// A run that it passes can still differ where:
//   - a program reads a withheld variable, or a file in the user's own TMPDIR, that the command does not name;
//   - a program says what its cache held, as go test does with "(cached)";
//   - a later direct run would use what this one did not save, as pytest --lf does;
//   - the supervisor does not see a refusal, and the output does not tell of it. Such are those of a program that a
//     Go program starts, of a program's loader, of an ioctl, and of a link in another process's folder in /proc. For
//     root, so are those of a change to the network or a priority, and of another user's private folder.
func (j *job) whyNotClean(out Outcome, doubts []string, left string, err error) string {
	machine, probeErr := confine.Probe()
	shows := func(text string) bool { return strings.Contains(out.Stdout, text) }
	isRead := len(j.cmd.Confine.Writes) == 0
	variable := j.variableThatDiffers()
	switch {
	case len(out.Refused) > 0:
		return "it was refused: " + out.Refused[0]
	case len(doubts) > 0:
		return "it was refused: " + doubts[0]
	case err != nil:
		return "it did not run to its end"
	case probeErr != nil || machine.Supervision() != nil:
		return unwatched
	case out.Status == cannotExecute || goCannotExecute.MatchString(out.Stdout):
		return "a program could not be started"
	case tellsOfARefusal(out):
		return "a program says that it was refused something"
	case strings.Contains(j.req.Command, "/dev/tty"): // every bash tries to open it, so that refusal is not reported
		return "it names the terminal, and has none here"
	case variable != "":
		return "it names the variable " + variable + ", which has another value here"
	case slices.ContainsFunc(j.env.placeholders, shows):
		return "it printed the placeholder of a variable"
	case shows(j.cmd.Scratch) || strings.HasPrefix(out.Dir, j.cmd.Scratch):
		return "it printed the scratch folder"
	case shows(j.cacheDir):
		return "it printed the folder of its cache"
	case aboutACache.MatchString(j.req.Command):
		return "it is about a cache or settings, and has its own here"
	case isRead && usesACacheInTheWorkspace.MatchString(j.req.Command):
		return "it is about a cache that a read can't save"
	case left != "":
		return "it left " + left + " in its temporary folder, which does not last"
	case out.Truncated: // last, so that it is the reason only if there is no other
		return outputCut
	}
	return ""
}

// The supervisor sees neither the refusal of a program's loader, nor what a Go program starts.
// These show most such failures.
const cannotExecute = 126

var goCannotExecute = lazy.Regexp(`fork/exec .*: permission denied`)

// refusalInWords matches the errors that the sandbox gives. A call that waits for the supervisor can be interrupted.
// The last is npm's, where a script needs the login that is hidden.
var refusalInWords = lazy.Regexp(
	`(?i)permission denied|operation not permitted|inappropriate ioctl|interrupted system call|ENEEDAUTH`)

// refusalAsAWarning matches such an error in the form that a program gives its own.
var refusalAsAWarning = lazy.Regexp(`(?m)^[\w./-]+: .+: (Permission denied|Operation not permitted)$`)

// tellsOfARefusal finds most refusals that the supervisor does not see, such as that of a command to a file
// system. Less counts of a command that succeeds, since its output may be a file's text.
func tellsOfARefusal(out Outcome) bool {
	if out.Status == 0 {
		return refusalAsAWarning.MatchString(out.Stdout)
	}
	return refusalInWords.MatchString(out.Stdout)
}

// These reasons tell nothing of what a command did.
const (
	outputCut = "its output was cut"
	unwatched = "no supervisor watched it"
)

// aboutACache matches the commands whose point is to use, change or show the user's own cache.
// It has those for gh's settings too, which are kept in the scratch folder.
var aboutACache = lazy.Regexp(strings.Join([]string{
	`\b(go|cargo|ruff|uv|npm|pnpm|yarn|bun +pm|deno|pip[0-9.]*|poetry|pdm|composer|mise|pre-commit|golangci-lint)` +
		`( +-C +\S+| +[-+]\S+)* +(clean|cache|clear-?cache|gc)\b`,
	`\bccache +-|\bfc-cache\b|\bcompileall\b|\bgh +(config|alias)\b`,
}, "|"))

// usesACacheInTheWorkspace matches the commands whose point is a cache that a read can't save.
var usesACacheInTheWorkspace = lazy.Regexp(
	`--(lf|ff|nf|sw|last-failed|failed-first|new-first|stepwise|cache-clear|cache-show)\b`)

var identifier = lazy.Regexp(`[A-Za-z_][A-Za-z0-9_]*`)

// variableThatDiffers returns one that the command names, or "". Any word counts, since
// `printenv NAME` and `os.environ["NAME"]` read it as well as $NAME does.
func (j *job) variableThatDiffers() string {
	for _, word := range identifier.FindAllString(j.req.Command, -1) {
		if j.env.differs(word) {
			return word
		}
	}
	return ""
}

// litter has patterns for what programs leave in a temporary folder, and no later command needs.
var litter = strings.Fields(`pytest-of-* node-compile-cache v8-compile-cache* jest jest_* tsx-* hsperfdata_*
	golangci-lint.lock uv-*.lock go-build[0-9]* go-link-[0-9]*`)

// leftIn returns the name of something in a temporary folder that a later command could look for, or "".
func leftIn(temp string) string {
	if info, err := os.Lstat(temp); err != nil || !info.IsDir() {
		return ""
	}
	entries, _ := os.ReadDir(temp) // what can't be listed is of no use later
	for _, entry := range entries {
		matches := func(pattern string) bool {
			matched, _ := filepath.Match(pattern, entry.Name())
			return matched
		}
		if !slices.ContainsFunc(litter, matches) {
			return entry.Name()
		}
	}
	return ""
}
