package diff

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/cmdline"
)

// A line is a set of commands. An allow rule's commands hold if each of them is admitted, and those of an
// ask or deny rule, a restriction, have the highest value that any of them gives: false, maybe or true.

const commandSubject = "args.command"

// withCommands puts a rule's commands before its condition, as one atom.
func (d *Comparison) withCommands(r *rules.Rule, when *formula) *formula {
	key := fmt.Sprintf("commands %t %q", r.Effect == gate.Allow, r.Commands)
	if d.atoms[key] == nil {
		a := &atom{text: key, values: []rules.Truth{rules.False, rules.True}, family: family{kind: commandFamily}, rule: r}
		if !a.admits() {
			a.values = append(a.values, rules.Maybe)
		}
		d.atoms[key] = a
	}
	commands := &formula{atom: d.atoms[key]}
	if when == nil {
		return commands
	}
	return &formula{operator: operators.LogicalAnd, operands: []*formula{commands, when}}
}

// admits reports whether the atom is the commands of an allow rule.
func (a *atom) admits() bool { return a.rule.Effect == gate.Allow }

// highest returns the highest value that is left to a restriction.
func (a *atom) highest() (highest rules.Truth) {
	for _, option := range a.options {
		highest = max(highest, option[older])
	}
	return highest
}

// find returns the value of a restriction that has the patterns.
func (d *Comparison) find(patterns []cmdline.Pattern, line string) rules.Truth {
	if d.lines[line] == nil {
		d.lines[line] = cmdline.Parse(line)
	}
	switch finding, found := d.lines[line].Find(patterns); {
	case !found:
		return rules.False
	case finding.Sure:
		return rules.True
	}
	return rules.Maybe
}

// possibleOfCommands returns what the commands of each rule can give, by those of the others.
func (d *Comparison) possibleOfCommands(kin []*atom) []truths {
	var limits []*atom // the restrictions that are known not to be true
	for _, a := range kin {
		if !a.admits() && a.highest() != rules.True {
			limits = append(limits, a)
		}
	}
	admitted, isHeld := admittedBy(kin)
	admitted = slices.DeleteFunc(admitted, func(p cmdline.Pattern) bool {
		return slices.ContainsFunc(limits, func(a *atom) bool { return d.leastFound(a.rule.Commands, p) > a.highest() })
	})
	possible := make([]truths, len(kin))
	if isHeld && len(admitted) == 0 {
		return possible
	}
	for i, a := range kin {
		if a.admits() {
			possible[i] = trueOrFalse
			isCovered := func(p cmdline.Pattern) bool {
				return slices.ContainsFunc(a.rule.Commands, func(own cmdline.Pattern) bool { return own.Covers(p) })
			}
			if isHeld && every(admitted, isCovered) {
				possible[i] = only(rules.True)
			}
			continue
		}
		most := rules.False
		for _, q := range a.rule.Commands {
			bound := d.limitOn(q, limits)
			if isHeld && bound != rules.False {
				bound = min(bound, d.mostFound(q, admitted, limits))
			}
			most = max(most, bound)
		}
		for t := rules.False; t <= most; t++ {
			possible[i] |= only(t)
		}
	}
	return possible
}

// admittedBy returns patterns for the commands that all the allow rules which hold admit, and whether any does hold.
func admittedBy(kin []*atom) (admitted []cmdline.Pattern, isHeld bool) {
	for _, a := range kin {
		if !a.admits() || a.open() != only(rules.True) {
			continue
		}
		if !isHeld {
			admitted = slices.Clone(a.rule.Commands)
			isHeld = true
			continue
		}
		// Two patterns share a command only if one covers the other.
		var both []cmdline.Pattern
		for _, p := range admitted {
			if slices.ContainsFunc(a.rule.Commands, func(own cmdline.Pattern) bool { return own.Covers(p) }) {
				both = append(both, p)
				continue
			}
			for _, own := range a.rule.Commands {
				if p.Covers(own) {
					both = append(both, own)
				}
			}
		}
		admitted = both
	}
	return admitted, isHeld
}

// limitOn returns the highest value that a restriction's pattern can have, given those that find all that it does.
func (d *Comparison) limitOn(q cmdline.Pattern, limits []*atom) rules.Truth {
	bound := rules.True
	isBare := len(q.Words) == 1 && !q.More
	for _, a := range limits {
		if slices.ContainsFunc(a.rule.Commands, func(p cmdline.Pattern) bool { return p.FindsAllOf(q) }) {
			bound = min(bound, a.highest())
		}
		// A program with no arguments has one sure spelling, and that may run any command, as sh may.
		if isBare && d.find(a.rule.Commands, q.String()) > a.highest() {
			bound = min(bound, rules.Maybe)
		}
	}
	return bound
}

// leastFound returns the lowest value that a restriction has on a command that p admits.
func (d *Comparison) leastFound(restriction []cmdline.Pattern, p cmdline.Pattern) rules.Truth {
	plainest := cmdline.Pattern{Words: p.Words}.String()
	if !p.More {
		return d.find(restriction, plainest)
	}
	least := rules.False
	for _, q := range restriction {
		switch {
		case !q.More:
		case q.FindsAllOf(p):
			return rules.True
		case d.find([]cmdline.Pattern{q}, plainest) == rules.True: // further words can put it in doubt, as after xargs
			least = rules.Maybe
		}
	}
	return least
}

// mostFound returns the highest value that a restriction's pattern has on a command that is admitted.
func (d *Comparison) mostFound(q cmdline.Pattern, admitted []cmdline.Pattern, limits []*atom) rules.Truth {
	most := rules.False
	for _, p := range admitted {
		found := d.find([]cmdline.Pattern{q}, p.Utmost())
		if p.More && found != rules.False {
			found = rules.True // a word that is in doubt there can be written out
			if both, ok := p.FoundBy(q); ok {
				found = d.limitOn(both, limits)
			}
		}
		most = max(most, found)
	}
	return most
}

// commandGuesses returns, as JSON, lines that give the commands among the atoms values which may widen.
func (k *callKind) commandGuesses(atoms []*atom) []string {
	kin := slices.DeleteFunc(slices.Clone(atoms), func(a *atom) bool { return a.rule == nil })
	if len(kin) == 0 {
		return nil
	}
	commands := k.commandsToTry(kin)
	wanted := 1 // it widens, unless a condition has a say
	if len(kin) < len(k.atoms) {
		wanted = maxGuesses
	}
	var lines nameSet
	// It fails at each way in which the atoms may widen, and so goes on to the next, until it has enough lines.
	collect := func() bool {
		if !k.stillMayWiden() {
			return false
		}
		if firstOpen(kin) != nil {
			return true
		}
		k.proofSteps += len(commands)
		if line, ok := lineFor(kin, commands); ok {
			lines.add(jsonString(line))
		}
		return len(lines.names) == wanted
	}
	k.canHold(goal{atoms: kin, holds: collect, next: func() *atom { return firstOpen(kin) }, weight: len(k.matches)})
	// Past the bound on steps, those that were made may be too few.
	for _, c := range commands {
		lines.add(jsonString(c.text))
	}
	return lines.names
}

// A command is one to try, with the value that it gives each atom of the family.
type command struct {
	text   string
	values []rules.Truth
}

// commandsToTry returns one command for each way that it finds in which the patterns can match.
func (d *Comparison) commandsToTry(kin []*atom) (commands []command) {
	var admitting, restricting []cmdline.Pattern
	for _, a := range kin {
		if a.admits() {
			admitting = append(admitting, a.rule.Commands...)
		} else {
			restricting = append(restricting, a.rule.Commands...)
		}
	}
	all := slices.Concat(admitting, restricting)
	fresh := "other"
	for slices.ContainsFunc(all, func(p cmdline.Pattern) bool { return slices.Contains(p.Words, fresh) }) {
		fresh += "x"
	}
	var texts nameSet
	for _, p := range all {
		for _, text := range p.Examples(fresh) {
			texts.add(text)
		}
	}
	texts.add(fresh)
	texts.add("x=1") // no pattern admits it, and none finds it
	for _, q := range restricting {
		for _, spelling := range q.Spellings(fresh) {
			texts.add(spelling)
		}
		for _, p := range admitting {
			if d.find([]cmdline.Pattern{q}, p.Utmost()) == rules.False {
				continue
			}
			for _, text := range p.LeadingTo(q, fresh) {
				texts.add(text)
			}
		}
	}
	texts.add("$x")
	seen := map[string]bool{}
	for _, text := range texts.names {
		call := rules.NewCall(gate.Request{Args: []byte(jsonObject(map[string]string{"command": jsonString(text)}))})
		c := command{text: text, values: make([]rules.Truth, len(kin))}
		for i, a := range kin {
			c.values[i], _ = call.MatchCommands(a.rule)
		}
		if key := string(c.values); !seen[key] {
			seen[key] = true
			commands = append(commands, c)
		}
	}
	return commands
}

// lineFor joins commands so that each atom has the one value that is left to it.
func lineFor(kin []*atom, commands []command) (line string, ok bool) {
	fitting := slices.DeleteFunc(slices.Clone(commands), func(c command) bool {
		for i, a := range kin {
			spoils := c.values[i] > a.highest()
			if a.admits() {
				spoils = c.values[i] < a.highest()
			}
			if spoils {
				return true
			}
		}
		return false
	})
	var chosen []command
	for i, a := range kin {
		gives := func(c command) bool { return c.values[i] == a.highest() }
		if slices.ContainsFunc(chosen, gives) {
			continue
		}
		at := slices.IndexFunc(fitting, gives)
		if at < 0 {
			return "", false
		}
		chosen = append(chosen, fitting[at])
	}
	var texts []string
	for _, c := range chosen {
		texts = append(texts, c.text)
	}
	return strings.Join(texts, " && "), true
}
