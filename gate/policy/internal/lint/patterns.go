package lint

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// dropPattern never leaves an allow rule without its commands.
const dropPattern = "remove the pattern, or the whole rule if it has no other " +
	"(with no commands, it would allow every command)"

// patternFaults finds patterns that match much less, or much more, than they seem to.
func patternFaults(f *rules.File, r *rules.Rule) (findings []contract.Problem) {
	for _, p := range r.Commands {
		written := text.Clip(p.String(), 80)
		if r.Effect != gate.Allow {
			starred := cmdline.Pattern{Words: p.Words, More: true}
			if !p.More && !findsAll(r, starred) {
				findings = append(findings, warning(r.Source,
					fmt.Sprintf("%q has no last *, so one more word gets a command past this %s rule", written, r.Effect),
					fmt.Sprintf("write %q, which also matches those%s", written+" *", mayOpen(f, r))))
			}
			continue
		}
		denies := func(other *rules.Rule) bool {
			return other.Effect == gate.Deny && other.When == nil && findsAll(other, p) && appliesWherever(other, r)
		}
		if at := slices.IndexFunc(f.Rules, denies); at >= 0 {
			findings = append(findings, warning(r.Source,
				fmt.Sprintf("%q allows nothing: the deny rule at %s matches all that it does", written, f.Rules[at].Source),
				dropPattern+"; or narrow the deny rule, which allows more"))
		} else if p.AllowsAnything() {
			findings = append(findings, warning(r.Source,
				fmt.Sprintf("%q allows any program, since the words that follow can name one", written),
				"write out the command that may run before the *"))
		}
	}
	return findings
}

// findsAll reports whether one of a rule's patterns finds all that p does.
func findsAll(r *rules.Rule, p cmdline.Pattern) bool {
	return slices.ContainsFunc(r.Commands, func(own cmdline.Pattern) bool { return own.FindsAllOf(p) })
}

// appliesWherever reports whether a rule is for each tool, cell and principal that r is for.
func appliesWherever(other, r *rules.Rule) bool {
	missesTool := slices.ContainsFunc(r.Tools, func(tool string) bool { return !other.Names(tool) })
	return !missesTool && r.Cells&^other.Cells == 0 && isForCallersOf(other, r)
}

func isForCallersOf(other, r *rules.Rule) bool {
	if r.Principals == nil {
		return other.Principals == nil
	}
	return !slices.ContainsFunc(r.Principals, func(name string) bool { return !other.Covers(name) })
}

// roundByReadShell finds a rule that restricts some commands of shell, and leaves them to read_shell.
func roundByReadShell(f *rules.File, r *rules.Rule, known []gate.Tool) []contract.Problem {
	if r.Effect == gate.Allow || !r.Names(rules.Shell) || (r.Commands == nil && !readsCommand(r)) {
		return nil
	}
	if known != nil && !slices.ContainsFunc(known, func(t gate.Tool) bool { return t.Name == rules.ReadShell }) {
		return nil
	}
	doesAsMuch := func(other *rules.Rule) bool {
		if other.Effect > r.Effect || !other.Names(rules.ReadShell) || !isForCallersOf(other, r) {
			return false
		}
		if other.When != nil && (r.When == nil || other.When.Source != r.When.Source) {
			return false
		}
		misses := slices.ContainsFunc(r.Commands, func(p cmdline.Pattern) bool { return !findsAll(other, p) })
		return other.Commands == nil || (r.Commands != nil && !misses)
	}
	if slices.ContainsFunc(f.Rules, doesAsMuch) {
		return nil
	}
	return []contract.Problem{warning(r.Source,
		fmt.Sprintf("this %s rule does not name read_shell, which runs the same commands as far as they only read", r.Effect),
		`add "read_shell" to its tools`+mayOpen(f, r))}
}

func readsCommand(r *rules.Rule) bool {
	return r.When != nil && slices.ContainsFunc(r.When.Nodes(), isCommand)
}

// withoutCommand returns the tools whose schemas list their arguments, and have no command among them.
func withoutCommand(contracts []contract.ToolContract) (names []string) {
	for _, c := range contracts {
		properties := rawjson.Field(c.Spec().Input, "properties")
		if len(properties) > 0 && len(rawjson.Field(properties, "command")) == 0 {
			names = append(names, c.Name())
		}
	}
	return names
}

// misplacedCommands finds commands on a tool to which they can't apply.
func misplacedCommands(r *rules.Rule, commandless []string) (findings []contract.Problem) {
	if r.Commands == nil {
		return nil
	}
	isClients := func(tool string) bool { return toolname.Under(toolname.Client, tool) }
	if r.Effect == gate.Allow && slices.ContainsFunc(r.Tools, isClients) {
		findings = append(findings, warning(r.Source,
			"an allow rule does not apply to a client's own tools, such as client__Bash: only ask and deny rules do",
			"to spare the client's question, allow the commands in its own settings, which lets them run with all your rights"))
	}
	isNamed := r.Names
	effect := "this rule matches each call of it, whatever the call does"
	next := "name only tools that run commands, which allows more: the rule then leaves the others alone"
	switch {
	case r.Effect == gate.Allow: // a wildcard may well take in other tools
		isNamed = func(tool string) bool { return slices.Contains(r.Tools, tool) }
		effect = "this rule allows no call of it"
		next = "give it a rule of its own with a when on its arguments, which allows more; keep commands in this one"
	case r.When != nil || slices.Contains(r.Tools, "*"): // the first may guard it, and the second has its own warning
		return findings
	}
	if at := slices.IndexFunc(commandless, isNamed); at >= 0 {
		message := fmt.Sprintf(`%s has no argument "command", so %s`, text.Word(commandless[at]), effect)
		findings = append(findings, warning(r.Source, message, next))
	}
	return findings
}
