package cmdline

import (
	"path"
	"slices"
	"strings"
)

// This file says how patterns stand to each other, for the comparison of two policies.
// FindsAllOf, FoundBy and Utmost go into proofs, and must keep in step with [Line.Find].

// isProgramOf reports whether both patterns name one program, in whatever folder.
func (p Pattern) isProgramOf(q Pattern) bool {
	return len(p.Words) > 0 && len(q.Words) > 0 && path.Base(p.Words[0]) == path.Base(q.Words[0])
}

// arguments returns the words after the program.
func (p Pattern) arguments() (operands, options []string) {
	for _, word := range p.Words[1:] {
		if isOption(word) {
			options = append(options, word)
		} else {
			operands = append(operands, word)
		}
	}
	return operands, options
}

// byLetter returns the options with -rf as -r and -f.
func byLetter(options []string) (single []string) {
	for _, option := range options {
		if !shortOptions.MatchString(option) {
			single = append(single, option)
			continue
		}
		for _, letter := range option[1:] {
			single = append(single, "-"+string(letter))
		}
	}
	return single
}

func hasAll(list, some []string) bool {
	return !slices.ContainsFunc(some, func(each string) bool { return !slices.Contains(list, each) })
}

// FindsAllOf reports whether [Line.Find] finds p in each line in which it finds q, and as surely.
func (p Pattern) FindsAllOf(q Pattern) bool {
	if !p.isProgramOf(q) {
		return len(p.Words) == 0
	}
	operands, options := p.arguments()
	qOperands, qOptions := q.arguments()
	switch {
	case !hasAll(byLetter(qOptions), byLetter(options)):
		return false
	case !p.More && (q.More || !slices.Equal(operands, qOperands) || !hasAll(options, qOptions)):
		return false
	}
	follows, qFollows := p.valuedBefore(), q.valuedBefore()
	n := 0
	for i := 0; i < len(qOperands) && n < len(operands); i++ {
		// Where q takes a value that is in doubt for its operand, p must too.
		if qOperands[i] == operands[n] && (follows[n] || !qFollows[i]) {
			n++
		} else if !takesTargets(p.Words[0]) {
			return false
		}
	}
	return n == len(operands)
}

// FoundBy returns a pattern that finds each command which p admits and q finds, and as surely as q does.
// It reports false if p's program may start others, or is not q's.
func (p Pattern) FoundBy(q Pattern) (both Pattern, ok bool) {
	startsOthers := slices.ContainsFunc(Parse(p.Utmost()).Possible(), func(c Command) bool {
		commands, lines := runBy(c)
		return !c[0].IsKnown() || len(commands)+len(lines) > 0
	})
	if !p.isProgramOf(q) || startsOthers || isWrapper(p.Words[0]) {
		return Pattern{}, false
	}
	if !q.More || slices.Contains(q.valuedBefore(), true) {
		return q, true
	}
	operands, options := p.arguments()
	qOperands, qOptions := q.arguments()
	if takesTargets(p.Words[0]) {
		for _, operand := range operands {
			if len(qOperands) > 0 && qOperands[0] == operand {
				qOperands = qOperands[1:]
			}
		}
		qOperands = slices.Concat(operands, qOperands)
	} else if len(operands) > len(qOperands) {
		qOperands = operands
	}
	return Pattern{Words: slices.Concat(q.Words[:1], qOperands, options, qOptions), More: true}, true
}

func isWrapper(program string) bool {
	_, is := wrappers()[path.Base(program)]
	return is
}

// startsAnything are arguments by which each program that can start another may start any.
const startsAnything = `$x a=$x -c $x -S $x ';' -exec $x ';'`

// Utmost returns a line in which [Line.Find] finds, perhaps in doubt, all that it can in any line that p allows.
func (p Pattern) Utmost() string {
	start := Pattern{Words: p.Words}.String()
	commands := []string{start}
	if p.More { // a pattern with no last * is found only in the first, where no known word follows
		commands = []string{start + " $x", start + " " + startsAnything}
	}
	if p.AllowsAnything() {
		commands = append(commands, "$x")
	}
	return strings.Join(commands, "; ") + "; time " + strings.Join(commands, "; time ")
}

// AllowsAnything reports whether the words that may follow can name any program or script to run, as after env.
func (p Pattern) AllowsAnything() bool {
	if !p.More {
		return false
	}
	const marker = "any-program"
	start := Pattern{Words: p.Words}.String()
	line := Parse(start + " $x; " + start + " " + marker + " " + marker)
	return slices.ContainsFunc(line.Possible(), func(c Command) bool { return !c[0].IsKnown() || c[0].is(marker) })
}

// Examples returns lines of one command that the pattern matches: its words and, if any may follow, those with more.
func (p Pattern) Examples(more string) (lines []string) {
	if len(p.Words) > 0 {
		lines = append(lines, lineOf(p.Words))
	}
	if p.More {
		lines = append(lines, lineOf(p.Words, []string{more}))
	}
	return lines
}

func lineOf(words ...[]string) string { return Pattern{Words: slices.Concat(words...)}.String() }

// Spellings returns other lines in which [Line.Find] finds the pattern, chosen so that few others are found in them.
func (p Pattern) Spellings(more string) (lines []string) {
	if len(p.Words) == 0 {
		return nil
	}
	for _, args := range p.spellings(more) {
		lines = append(lines, lineOf(p.Words[:1])+" "+args)
	}
	return lines
}

// spellings returns such lines without their program.
func (p Pattern) spellings(more string) (lines []string) {
	operands, options := p.arguments()
	words := func(words ...[]string) string {
		return strings.TrimPrefix(lineOf([]string{"x"}, slices.Concat(words...)), "x")
	}
	plain := words(operands, byLetter(options))
	lines = append(lines, plain, plain+" "+more+`"$x"`) // a word in doubt may come to none
	if p.More {
		lines = append(lines, plain+" "+more, words(operands, []string{more}, byLetter(options)))
	}
	for i := range operands { // what follows an option may be its value, or the command that a wrapper starts
		lines = append(lines, words(operands[:i], []string{"-Z", more}, operands[i:], byLetter(options)))
	}
	for i, option := range options {
		lines = append(lines, plain+words([]string{option + "=" + more}))
		if name, _, hasValue := strings.Cut(option, "="); hasValue {
			others := slices.Delete(slices.Clone(options), i, i+1)
			lines = append(lines, words(operands, others, []string{name + "="})+`"$x"`)
		}
	}
	for i := range len(operands) + 1 {
		lines = append(lines, words(operands[:i])+" $x", words(operands[:i], options)+" $x")
	}
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

// LeadingTo returns lines that p may admit, and in which [Line.Find] may find q.
func (p Pattern) LeadingTo(q Pattern, more string) (lines []string) {
	start := lineOf(p.Words)
	lines = append(lines, "time "+start)
	if !p.More || len(p.Words) == 0 || len(q.Words) == 0 {
		return lines
	}
	if p.isProgramOf(q) {
		operands, options := q.arguments()
		for given := range len(operands) + 1 { // those that p has already
			rest := Pattern{Words: slices.Concat(q.Words[:1], operands[given:], options), More: q.More}
			for _, args := range rest.spellings(more) {
				lines = append(lines, start+" "+args)
			}
		}
	}
	for _, inner := range append(q.Examples(more), q.Spellings(more)...) {
		quoted := lineOf([]string{inner})
		for _, form := range []string{inner, more + " " + inner, "-c " + quoted, "-S " + quoted, "-exec " + inner + " ';'"} {
			lines = append(lines, start+" "+form)
		}
	}
	return append(lines, start+" $x", start+" "+startsAnything)
}
