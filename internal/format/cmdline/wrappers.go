package cmdline

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

// maxStarted bounds the commands that are looked for in one's arguments. Past it, any may run.
const maxStarted = 16

// A wrapper starts a command that is among its arguments.
type wrapper struct {
	valued   string // the letters of its options that take a value
	long     string // some of its long options that surely do, with spaces between them
	operands int    // how many come before the command
	joins    bool   // it gives the command's words to a shell, as one line
	feeds    bool   // it adds words from its input
}

var wrappers = sync.OnceValue(func() map[string]wrapper {
	return map[string]wrapper{
		"builtin": {}, "busybox": {}, "command": {}, "noglob": {}, "nohup": {}, "setsid": {},
		"chroot":   {operands: 1},
		"chrt":     {valued: "TPD", operands: 1},
		"doas":     {valued: "uC"},
		"env":      {valued: "uCSa"},
		"exec":     {valued: "a"},
		"flock":    {valued: "wE", operands: 1},
		"ionice":   {valued: "cnpPu"},
		"nice":     {valued: "n"},
		"parallel": {valued: "jnNIaS", joins: true, feeds: true},
		"ssh":      {valued: "BbcDEeFIiJLlmOoPpQRSWw", operands: 1, joins: true},
		"stdbuf":   {valued: "ioe"},
		"strace":   {valued: "abeEIoOpPsSuUX"},
		"sudo":     {valued: "CDgprRtTuU"},
		"taskset":  {operands: 1},
		"time":     {valued: "fo"},
		"timeout":  {valued: "ks", operands: 1},
		"watch":    {valued: "nq", joins: true},
		"xargs":    {valued: "adEILnPs", feeds: true},
	}
})

var (
	shells = []string{"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "su", "runuser", "script"}
	// lineOption gives a program a line as its next argument.
	lineOption = lazy.Regexp(`^(-[a-zA-Z]*c[a-zA-Z]*|--command)$`)
	// splitOption is env's, whose value is more of its own arguments.
	splitOption = lazy.Regexp(`^(-[iv0]*S|--split-string=?)`)
	execOptions = []string{"-exec", "-execdir", "-ok", "-okdir"}
)

// StartsOthers reports whether a command has another among its arguments.
func (c Command) StartsOthers() bool {
	commands, _ := startedBy(append(Command{c[0].lastName()}, c[1:]...))
	return len(commands) > 0
}

// startedBy returns what a command may start in turn: commands, and the words of lines for a shell.
func startedBy(c Command) (commands, lines []Command) {
	program, args := c[0].Text, c[1:]
	has := func(option string) bool { return hasOption(args, option, false) }
	anything := []Command{anyCommand(program+" …", "what "+quote(program)+" is given to run")}
	switch program {
	case "eval":
		if len(args) > 0 && args[0].is("--") {
			args = args[1:]
		}
		return nil, []Command{args}
	case "trap":
		return nil, eachOperand(args)
	case "alias", "enable", "fc", "compgen":
		if len(args) > 0 {
			return anything, nil
		}
	case "hash", "mapfile", "readarray", "jobs":
		if has("-p") || has("-C") || has("-x") {
			return anything, nil
		}
	case ".", "source":
		if len(args) > 0 && isStream(args[0]) {
			return anything, nil
		}
	case "find":
		for i, w := range args {
			if len(commands) == maxStarted {
				return anything, nil
			}
			if slices.Contains(execOptions, w.Text) && i+1 < len(args) {
				end := slices.IndexFunc(args[i+2:], func(w Word) bool { return w.is(";") || w.is("+") })
				if end < 0 {
					end = len(args) - i - 2
				}
				commands = append(commands, filledIn(args[i+1:i+2+end], "{}"))
			}
		}
	case "command":
		if len(args) > 0 && (args[0].is("-v") || args[0].is("-V")) {
			return nil, nil
		}
	case "env":
		if at := slices.IndexFunc(args, func(w Word) bool { return splitOption.MatchString(w.Text) }); at >= 0 {
			rest := args[at]
			rest.Text = splitOption.ReplaceAllString(rest.Text, "")
			lines = append(lines, slices.Concat(Command{c[0], rest}, args[at+1:]))
		}
	case "flock":
		if at := slices.IndexFunc(args, takesLine); at >= 0 {
			lines = eachOperand(args[at+1:])
		}
	}

	if slices.Contains(shells, program) {
		if at := slices.IndexFunc(args, takesLine); at >= 0 {
			return nil, lineAmong(args[at+1:])
		}
		script := wrapper{valued: "oO"}.commandsIn(args)
		readsInput := len(script) == 0 || isStream(script[0][0]) || args[0].is("-s") || program == "su"
		if readsInput && !has("--version") && !has("--help") {
			return anything, nil
		}
	}
	w, isWrapper := wrappers()[program]
	if !isWrapper {
		return commands, lines
	}
	for _, started := range w.commandsIn(args) {
		if w.feeds {
			started = append(filledIn(started, placeholder(args)), anyWord)
		}
		commands = append(commands, started)
		if w.joins {
			lines = append(lines, started)
		}
	}
	startsShell := program == "ssh" || (program == "sudo" && (has("-s") || has("-i")))
	if startsShell && len(commands) == 0 && len(args) > 0 && !has("-T") {
		return anything, nil // which reads its commands from its input
	}
	return commands, lines
}

func takesLine(w Word) bool { return lineOption.MatchString(w.Text) }

// isStream reports whether a script may be what the line itself feeds in, or an option.
func isStream(script Word) bool {
	isDevice := strings.HasPrefix(script.Text, "/dev/") || strings.HasPrefix(script.Text, "/proc/")
	return isDevice || script.is("-") || script.mayBe("/dev/stdin") || script.mayBe("-c")
}

// lineAmong returns the line in what follows a shell's -c, and with it whatever may be an option's value.
func lineAmong(args []Word) (lines []Command) {
	for _, rest := range (wrapper{valued: "oO"}).commandsIn(args) {
		lines = append(lines, rest[:1])
	}
	// A line may start as a setting does.
	for _, w := range args {
		if assignment.MatchString(w.Text) {
			lines = append(lines, Command{w})
		}
	}
	return lines
}

func eachOperand(args []Word) (lines []Command) {
	for _, w := range args {
		if !strings.HasPrefix(w.Text, "-") {
			lines = append(lines, Command{w})
		}
	}
	return lines
}

// commandsIn returns the command in a wrapper's arguments. After a long option, which may take a value, there are two.
func (w wrapper) commandsIn(args []Word) (commands []Command) {
	operands := w.operands
	for i := 0; i < len(args); i++ {
		arg := args[i]
		mayBeValue := i > 0 && len(args[i-1].Text) > 2 &&
			strings.HasPrefix(args[i-1].Text, "--") && !strings.Contains(args[i-1].Text, "=")
		switch {
		case len(commands) == maxStarted:
			return append(commands, Command{anyWord})
		case arg.splits:
			return append(commands, args[i:])
		case i > 0 && w.takesValue(args[i-1]) && arg.isOneWord():
		case strings.HasPrefix(arg.Shape, "--"), assignment.MatchString(arg.Shape):
		case strings.HasPrefix(arg.Shape, "-"), strings.HasPrefix(arg.Shape, "+"):
			takesNext := strings.IndexAny(arg.Shape, w.valued) == len(arg.Shape)-1
			if takesNext && i+1 < len(args) && !args[i+1].splits {
				i++
			}
		case mayBeValue && operands > 0: // it is that or the operand, so the command may be next
			if operands == 1 && i+1 < len(args) {
				commands = append(commands, args[i+1:])
			}
		case operands > 0:
			operands--
		case mayBeValue:
			commands = append(commands, args[i:])
		default:
			return append(commands, args[i:])
		}
	}
	return commands
}

func (w wrapper) takesValue(option Word) bool {
	return w.long != "" && slices.ContainsFunc(strings.Fields(w.long), option.is)
}

// placeholder returns the text that xargs puts its input in place of.
func placeholder(args []Word) string {
	for i, w := range args {
		if w.is("-I") && i+1 < len(args) {
			return args[i+1].Text
		}
		for _, option := range []string{"-I", "-i", "--replace="} {
			if rest, found := strings.CutPrefix(w.Text, option); found && rest != "" {
				return rest
			}
		}
	}
	return "{}"
}

// filledIn returns a command in which a placeholder may come to any text.
func filledIn(c Command, placeholder string) Command {
	filled := slices.Clone(c)
	for i := range filled {
		if strings.Contains(filled[i].Shape, placeholder) {
			filled[i].Shape = strings.ReplaceAll(filled[i].Shape, placeholder, "*")
			filled[i].doubt = doubt{what: "a word that find or xargs fills in"}
		}
	}
	return filled
}
