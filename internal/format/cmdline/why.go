package cmdline

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Why says what in a line decides, in words that are safe to print.
type Why struct {
	Full  string // it quotes the line, and so may hold a secret
	Brief string // for a log: of the line, it has only programs, subcommands, flags and the words of patterns
}

func plainly(why string) Why { return Why{Full: why, Brief: why} }

// quote makes a part of a line safe to print.
func quote(source string) string { return "`" + text.Line(text.Clip(source, 120)) + "`" }

// says puts a command before and after some words. named are those of its own that a log may have.
func (c Command) says(before, after string, named []string) Why {
	var full, brief []string
	for i, w := range c {
		full = append(full, w.Text)
		isShown := i < c.head() || plainFlag.MatchString(w.Text) || slices.Contains(named, w.Text)
		switch {
		case isShown:
			brief = append(brief, w.Text)
		case len(brief) == 0 || brief[len(brief)-1] != "…":
			brief = append(brief, "…")
		}
	}
	return Why{
		Full:  before + quote(strings.Join(full, " ")) + after,
		Brief: before + quote(strings.Join(brief, " ")) + after,
	}
}

// whyInDoubt says which word of a command may make it the pattern's, and how to write it so that the text tells.
func (p Pattern) whyInDoubt(c Command) Why {
	at := p.wordInDoubt(c)
	w := c[at]
	advice := "spell it out"
	if w.doubt.unquoted {
		advice = "put it in double quotes or, if that is not enough, spell it out"
	}
	rest := " is not known from the text, so " + quote(p.String()) + " can't be ruled out: " + advice
	why := c.says(" in ", rest, p.Words)
	if at == 0 {
		why.Brief = rest
	}
	return Why{Full: w.doubt.what + why.Full, Brief: w.doubt.what + why.Brief}
}

// wordInDoubt returns the place of a word without whose doubt the command is not the pattern's,
// or else that of the first which is not known.
func (p Pattern) wordInDoubt(c Command) int {
	if !c[0].lastName().IsKnown() {
		return 0
	}
	var unknown []int
	for i := 1; i < len(c); i++ {
		if !c[i].IsKnown() {
			unknown = append(unknown, i)
		}
	}
	const maxTries = 8
	for _, i := range unknown[:min(len(unknown), maxTries)] {
		spelt := slices.Clone(c)
		spelt[i] = Word{}
		if !p.isSpeltBy(spelt, true) {
			return i
		}
	}
	return append(unknown, 0)[0]
}

var (
	plainProgram    = lazy.Regexp(`^[\w./+-]{1,60}$`)
	plainSubcommand = lazy.Regexp(`^[a-z][a-z0-9:-]{0,19}$`)
	plainFlag       = lazy.Regexp(`^(-[a-zA-Z]{1,3}|--[a-z][a-z-]{0,29})$`)

	// withSubcommands are programs whose first argument says what they do.
	withSubcommands = []string{
		"git", "gh", "go", "cargo", "npm", "npx", "pnpm", "yarn", "bun", "deno", "uv", "uvx", "pip", "poetry",
		"bundle", "make", "just", "mvn", "gradle", "dotnet", "docker", "podman", "kubectl", "helm", "terraform",
		"aws", "gcloud", "az", "brew", "apt", "apt-get", "systemctl", "toolgrade",
	}
	// runners are the subcommands after which the next word says that.
	runners = []string{"run", "exec", "x", "dlx", "tool", "compose"}
	// interpreters do whatever their arguments say.
	interpreters = lazy.Regexp(`^(python[\d.]*|node|perl|ruby|php|lua|[gm]?awk|find)$`)
)

// head returns how many of a command's first words say what it is, and are no data.
func (c Command) head() int {
	isSubcommand := func(i int) bool { return i < len(c) && c[i].IsKnown() && plainSubcommand.MatchString(c[i].Text) }
	switch {
	case !c[0].IsKnown() || !plainProgram.MatchString(c[0].Text):
		return 0
	case !slices.Contains(withSubcommands, c[0].lastName().Text) || !isSubcommand(1):
		return 1
	case slices.Contains(runners, c[1].Text) && isSubcommand(2):
		return 3
	}
	return 2
}

// maxSuggested is as many patterns as a person reads at a prompt.
const maxSuggested = 6

// Suggest returns patterns that allow the line and others like it, as "go test *". They have none of
// its data. There are none if no pattern can allow the line, or if one would plainly allow any command.
func (l *Line) Suggest() (patterns []string) {
	commands, fault := l.plain()
	if fault != (Why{}) {
		return nil
	}
	for _, c := range commands {
		n := c.head()
		program := c[0].lastName().Text
		_, isWrapper := wrappers()[program]
		runsAnything := isWrapper || slices.Contains(shells, program) || interpreters.MatchString(program)
		lacksSubcommand := slices.Contains(withSubcommands, program) && (n < 2 || slices.Contains(runners, c[n-1].Text))
		if n == 0 || runsAnything || (lacksSubcommand && len(c) > n) {
			return nil
		}
		p := Pattern{More: !lacksSubcommand}
		for _, w := range c[:n] {
			p.Words = append(p.Words, w.Text)
		}
		if p.AllowsAnything() {
			return nil
		}
		patterns = append(patterns, p.String())
	}
	if patterns = text.Distinct(patterns); len(patterns) > maxSuggested {
		return nil
	}
	return patterns
}
