package diff

import (
	"math"
	"slices"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A callCount is session.calls(pattern, window), of constants.
type callCount struct {
	pattern string
	window  time.Duration // 0 for the whole session

	parts, wholes []*callCount // those of the two files that it includes, and that include it
}

// shareCount returns the one callCount that stands for c in both files.
func (d *Comparison) shareCount(c *callCount) *callCount {
	isSame := func(other *callCount) bool { return other.pattern == c.pattern && other.window == c.window }
	if i := slices.IndexFunc(d.counts, isSame); i >= 0 {
		return d.counts[i]
	}
	for _, other := range d.counts {
		for _, two := range [][2]*callCount{{c, other}, {other, c}} {
			if whole, part := two[0], two[1]; whole.includes(part) {
				whole.parts = append(whole.parts, part)
				part.wholes = append(part.wholes, whole)
			}
		}
	}
	d.counts = append(d.counts, c)
	d.toolPatterns.Add(c.pattern, struct{}{})
	return c
}

// readCount returns the count that e is, or nil.
func readCount(e ast.NavigableExpr) *callCount {
	if !rules.IsCall(e, "calls") || !rules.IsVariable(e.Children()[0], "session") {
		return nil
	}
	operands := e.Children()[1:]
	pattern, ok := constantOf(operands[0])
	if !ok || pattern.kind != aString {
		return nil
	}
	if len(operands) == 1 {
		return &callCount{pattern: pattern.text}
	}
	word, _ := converted(operands[1], overloads.TypeConvertDuration)
	if literal, ok := operands[1].AsLiteral().(types.String); ok {
		word = string(literal)
	}
	window, err := time.ParseDuration(word)
	if err != nil || window <= 0 {
		return nil
	}
	return &callCount{pattern: pattern.text, window: window}
}

// includes reports whether c counts every call that part does.
func (c *callCount) includes(part *callCount) bool {
	asLong := c.window == 0 || (part.window != 0 && part.window <= c.window)
	return asLong && text.Match(c.pattern, part.pattern)
}

// possibleOfCounts returns what each test of a count can give. A count is no less than one that it
// includes, and in an unknown session every count is unknown.
func possibleOfCounts(kin []*atom) []truths {
	var constants []sample
	probes := map[*callCount][]*atom{}
	for _, a := range kin {
		constants = append(constants, a.probe.constants...)
		probes[a.probe.count] = append(probes[a.probe.count], a)
	}
	// All counts share their samples, so that the order of two counts is that of their samples.
	numbers := naturalsAround(constants)

	inUnknown := givenBy(kin, suiting(kin, []sample{{kind: undecided}}))
	left := map[*callCount][]sample{}
	for count, atoms := range probes {
		left[count] = suiting(atoms, numbers)
		if len(left[count]) == 0 {
			return inUnknown
		}
	}
	possible := inUnknown
	for i, a := range kin {
		count := a.probe.count
		least, most := 0.0, math.Inf(1)
		for _, part := range count.parts {
			if samples := left[part]; samples != nil {
				least = max(least, samples[0].number)
			}
		}
		for _, whole := range count.wholes {
			if samples := left[whole]; samples != nil {
				most = min(most, samples[len(samples)-1].number)
			}
		}
		for _, s := range left[count] {
			if least <= s.number && s.number <= most {
				possible[i] |= a.probe.on(s)
			}
		}
	}
	return possible
}
