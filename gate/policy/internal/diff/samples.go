package diff

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A sample stands for the values that no probe of a family tells apart. Constants cut the values of
// each type into a few such sets, so whatever holds of every sample holds of every value.
type sample struct {
	kind   sampleKind
	holds  bool    // of a bool
	number float64 // a number, a time in seconds, or the size of a string or a collection
	text   string  // of a string
	known  *pieces // of another string
}

type sampleKind int

const (
	missing   sampleKind = iota // it is not there, or fails
	undecided                   // CEL's unknown
	aNull
	aBool
	aNumber
	aTime
	aString       // one of the constants
	anotherString // any that is not
	aCollection   // a list or a map
	unordered     // anything else, such as NaN: it equals no constant, and every other test of it fails
)

// pieces are what a string is known to have in it.
type pieces struct {
	prefix, suffix string
	all            []string // those two as well
}

func stringSample(s string) sample {
	return sample{kind: aString, text: s, number: float64(utf8.RuneCountInString(s))}
}

// possibleOfValue returns, for each probe of one value, what it gives on the samples that suit them all.
func possibleOfValue(kin []*atom) []truths {
	return givenBy(kin, suiting(kin, samplesFor(kin)))
}

// suiting returns the samples on which each atom can have one of its options.
func suiting(atoms []*atom, samples []sample) (suited []sample) {
	suited = slices.Clone(samples)
	for _, a := range atoms {
		open := a.open()
		suited = slices.DeleteFunc(suited, func(s sample) bool { return a.probe.on(s)&open == 0 })
	}
	return suited
}

// givenBy returns, of each atom's options at least, those that it gives on some sample.
func givenBy(atoms []*atom, samples []sample) []truths {
	given := make([]truths, len(atoms))
	for i, a := range atoms {
		open := a.open()
		for _, s := range samples {
			if given[i] |= a.probe.on(s); open&^given[i] == 0 {
				break
			}
		}
	}
	return given
}

// samplesFor returns a sample for every value that the probes can be given.
func samplesFor(kin []*atom) []sample {
	var samples []sample
	domain := kin[0].probe.domain
	if domain != items {
		samples = []sample{{kind: missing}, {kind: undecided}}
	}
	var ofValue, ofSize []sample // the constants
	for _, a := range kin {
		if a.probe.ofSize {
			ofSize = append(ofSize, a.probe.constants...)
		} else {
			ofValue = append(ofValue, a.probe.constants...)
		}
	}
	if domain == integers {
		return append(samples, integersAround(ofValue)...)
	}
	sizes := naturalsAround(ofSize)
	known := piecesRequiredBy(kin)
	for _, size := range sizes {
		samples = append(samples, sample{kind: anotherString, number: size.number, known: known})
	}
	for _, c := range ofValue {
		if c.kind == aString {
			samples = append(samples, c)
		}
	}
	if domain == strs {
		return samples
	}
	for _, size := range sizes {
		samples = append(samples, sample{kind: aCollection, number: size.number})
	}
	for _, c := range ofValue {
		if c.kind == aNumber || c.kind == aTime {
			below := sample{kind: c.kind, number: math.Nextafter(c.number, math.Inf(-1))}
			above := sample{kind: c.kind, number: math.Nextafter(c.number, math.Inf(1))}
			samples = append(samples, below, c, above)
		}
	}
	samples = append(samples, sample{kind: aBool}, sample{kind: aBool, holds: true})
	return append(samples, sample{kind: aNull}, sample{kind: unordered})
}

// integersAround returns, in order, 0 and the integers at and on each side of each number.
func integersAround(constants []sample) (samples []sample) {
	integers := []float64{0}
	for _, c := range constants {
		if n := math.Floor(c.number); c.kind == aNumber {
			integers = append(integers, n-1, n, n+1)
		}
	}
	slices.Sort(integers)
	for _, n := range slices.Compact(integers) {
		samples = append(samples, sample{kind: aNumber, number: n})
	}
	return samples
}

func naturalsAround(constants []sample) []sample {
	return slices.DeleteFunc(integersAround(constants), func(s sample) bool { return s.number < 0 })
}

// piecesRequiredBy returns what the probes that must be true say of a string. Of two prefixes it keeps
// the longer. If the shorter does not begin that one, its probe is false on the sample, which then suits no one.
func piecesRequiredBy(kin []*atom) *pieces {
	known := &pieces{all: []string{""}}
	for _, a := range kin {
		if a.open() != only(rules.True) {
			continue
		}
		switch p := a.probe; p.relation {
		case startsWith:
			known.prefix = longer(known.prefix, p.constants[0].text)
		case endsWith:
			known.suffix = longer(known.suffix, p.constants[0].text)
		case contains:
			known.all = append(known.all, p.constants[0].text)
		}
	}
	known.all = append(known.all, known.prefix, known.suffix)
	return known
}

func longer(a, b string) string {
	if len(b) > len(a) {
		return b
	}
	return a
}

const trueOrFalse truths = 1<<rules.True | 1<<rules.False

// on returns what the probe can give on the values that the sample stands for.
func (p *probe) on(s sample) truths {
	if p.ofSize {
		s = s.size()
	}
	if p.negated {
		return p.relates(s).negated()
	}
	return p.relates(s)
}

func (s sample) size() sample {
	switch s.kind {
	case aString, anotherString, aCollection:
		return sample{kind: aNumber, number: s.number}
	case undecided:
		return s
	}
	return sample{kind: missing}
}

func (p *probe) relates(s sample) truths {
	switch {
	case p.relation == isOneOf && len(p.constants) == 0:
		return only(rules.False) // CEL does not even read the value
	case s.kind == undecided:
		return only(rules.Maybe)
	case p.relation == isPresent && s.kind == missing:
		return only(rules.False) | only(rules.Failure) // it fails if what would hold it is missing too
	case p.relation == isPresent:
		return only(rules.True)
	case s.kind == missing:
		return only(rules.Failure)
	}
	switch p.relation {
	case isOneOf:
		return truthOf(slices.Contains(p.constants, s))
	case isBelow, isAtMost:
		if bound := p.constants[0]; s.kind == bound.kind {
			return truthOf(s.number < bound.number || (p.relation == isAtMost && s.number == bound.number))
		}
	case startsWith, endsWith, contains, matchesRegexp:
		if s.kind == aString || s.kind == anotherString {
			return p.relatesString(s)
		}
	case hasMember:
		if s.kind == aCollection {
			return trueOrFalse
		}
	case isTrue:
		if s.kind == aBool {
			return truthOf(s.holds)
		}
	}
	return only(rules.Failure) // the value is of another type
}

func (p *probe) relatesString(s sample) truths {
	piece := p.constants[0].text
	has := strings.Contains
	switch p.relation {
	case matchesRegexp:
		return trueOrFalse
	case startsWith:
		has = strings.HasPrefix
	case endsWith:
		has = strings.HasSuffix
	}
	if s.kind == aString {
		return truthOf(has(s.text, piece))
	}
	if p.relation == contains {
		if slices.ContainsFunc(s.known.all, func(known string) bool { return has(known, piece) }) {
			return only(rules.True)
		}
		return trueOrFalse
	}
	end := s.known.prefix
	if p.relation == endsWith {
		end = s.known.suffix
	}
	switch {
	case has(end, piece):
		return only(rules.True)
	case has(piece, end):
		return trueOrFalse
	}
	return only(rules.False)
}
