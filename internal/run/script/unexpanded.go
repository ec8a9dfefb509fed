package script

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// expanders are programs that may expand a variable in their arguments, or give those to a shell.
var expanders = strings.Fields(`fish csh tcsh pwsh powershell envsubst ssh su sudo script flock watch parallel tmux
	make just task npm npx pnpm yarn php perl`)

// expansion matches the signs that code expands a variable in a text that it is given.
var expansion = lazy.Regexp(`(?i)\b(eval|envsubst|expand_?(vars|env)|Template|ssh)\b|` +
	`\b(system|popen|exec(Sync)?)\s*\(|shell\s*[=:]\s*true|sh\W+-\w*c\b|\|\s*(ba)?sh\b`)

// CheckArguments refuses a manifest that writes an argument's variable where plainly nothing puts the
// argument in its place. The script would answer about other words than the call's, and seem to succeed.
// It guards no trust, so a manifest passes if there is any doubt.
func (s *Script) CheckArguments(build *judge.Build) error {
	command := s.Process.Command
	values := slices.AppendSeq(slices.Clone(command[1:]), maps.Values(s.Process.Env))
	for _, variable := range slices.Sorted(maps.Values(s.inputs)) {
		var fault error
		switch {
		case slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "${"+variable+":-") }):
			fault = fmt.Errorf("toolgrade expands ${%s:-…} before any call, so the argument is ignored", variable)
		case slices.ContainsFunc(values, func(word string) bool { return isBareUse(word, variable) }) &&
			!s.mayExpand(build, variable):
			fault = fmt.Errorf("no shell reads $%s, so the program would get that text, and not the argument", variable)
		}
		if fault != nil {
			return hint.Wrap(fault, "%s", launch.HowToPass(variable))
		}
	}
	return nil
}

// isBareUse reports whether a word has $VARIABLE. One with a space may be a text for some interpreter.
func isBareUse(word, variable string) bool {
	use := "$" + variable
	if !strings.Contains(word, use) || strings.ContainsAny(word, " \t\n") {
		return false
	}
	return regexp.MustCompile(regexp.QuoteMeta(use) + `\b`).MatchString(word)
}

// mayExpand reports whether a program of the command may expand a variable, or the code may do that or read it itself.
func (s *Script) mayExpand(build *judge.Build, variable string) bool {
	command := s.Process.Command
	for i, word := range command {
		name := gather.ProgramName(word)
		runsText := shell.IsShell(name) && shell.Parse(command[i:]).Entry == 0
		isCode := strings.ContainsAny(word, " \t\n(")
		if runsText || slices.Contains(expanders, name) || (isCode && s.mayUse([]byte(word), variable)) {
			return true
		}
	}
	return anyFile(build, func(code []byte) bool { return s.mayUse(code, variable) })
}

func (s *Script) mayUse(code []byte, variable string) bool {
	return expansion.MatchString(string(code)) || s.names(code, variable)
}
