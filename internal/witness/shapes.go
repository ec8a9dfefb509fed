package witness

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// What probes make up. No one can own a name under .test.
const (
	madeUpWord = "e"
	madeUpID   = "1"
	madeUpName = "probe"
	madeUpHost = "probe.test"
	madeUpURL  = "https://" + madeUpHost + "/"
	madeUpUUID = "00000000-0000-4000-8000-000000000000"
)

// formats has a value for each format of a string. The addresses are those kept for documentation.
var formats = map[string]string{
	"uri": madeUpURL, "url": madeUpURL, "uri-reference": madeUpURL, "iri": madeUpURL,
	"email": "probe@" + madeUpHost, "idn-email": "probe@" + madeUpHost,
	"hostname": madeUpHost, "idn-hostname": madeUpHost, "ipv4": "192.0.2.1", "ipv6": "2001:db8::1",
	"date": "2020-01-02", "time": "03:04:05Z", "date-time": "2020-01-02T03:04:05Z", "duration": "P1D",
	"uuid": madeUpUUID, "guid": madeUpUUID, "byte": "ZQ==", "base64": "ZQ==", "json-pointer": "/e",
}

// names has a value for a parameter whose name, in snake case, has a certain end. The first match counts.
var names = []struct {
	end   *lazy.Pattern
	value string
}{
	{ending(`uuid|guid`), madeUpUUID},
	{ending(`i?id|number|num|lat|latitude|lon|lng|longitude`), madeUpID},
	{ending(`url|uri|link|href|website`), madeUpURL},
	{ending(`email|email_address`), formats["email"]},
	{ending(`host|hostname|domain`), madeUpHost},
	{ending(`ip|ip_address`), formats["ipv4"]},
	{ending(`(end|to)_date|date_(end|to)`), "2020-01-03"},
	{ending(`date|day|date_(start|from)`), formats["date"]},
	{ending(`end_(time|at)|time_max|until|[a-z]+_before`), "2020-01-03T03:04:05Z"},
	{ending(`time|datetime|timestamp|time_min|since|[a-z]+_(at|after)`), formats["date-time"]},
	{ending(`timezone|time_zone|tz`), "UTC"},
	{ending(`(graphql|gql)(_query)?`), "{ __typename }"},
	{ending(`sql(_query)?`), "SELECT 1"},
	{ending(`year`), "2020"},
	{ending(`sha|hash|commit`), strings.Repeat("e", 40)},
	{ending(`branch|ref`), "main"},
	{ending(`owner|org|organization|repo|repository|user|username`), madeUpName},
}

func ending(words string) *lazy.Pattern { return lazy.Regexp(`(^|_)(` + words + `)s?$`) }

var wordBoundary = lazy.Regexp(`([a-z0-9])([A-Z])|[-. ]`)

func snakeCase(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_${2}"))
}

// byName returns the value that a parameter's name asks for, or "".
func byName(name string) string {
	name = snakeCase(name)
	for _, n := range names {
		if n.end.MatchString(name) {
			return n.value
		}
	}
	return ""
}

// A shape is what a schema asks of a string or a number.
type shape struct {
	format  string
	pattern *regexp.Regexp     // nil also for one that only JavaScript can read
	bounds  map[string]float64 // by keyword
}

const maxMadeUpLength = 256

// read adds a schema's keywords. Of the branches of a union, the first to have a keyword counts.
func (s *shape) read(schema rawjson.Object) {
	if s.format == "" {
		s.format = schema.TextOf("format")
	}
	if source, ok := schema.Text("pattern"); ok && s.pattern == nil {
		s.pattern, _ = regexp.Compile(source)
	}
	for _, keyword := range []string{
		"minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	} {
		bound, err := strconv.ParseFloat(string(schema.Get(keyword)), 64)
		if _, known := s.bounds[keyword]; known || err != nil {
			continue
		}
		if s.bounds == nil {
			s.bounds = map[string]float64{}
		}
		s.bounds[keyword] = bound
	}
}

// within reports whether x keeps to each bound that the schema has.
func (s *shape) within(x float64, least, most string) bool {
	low, hasLow := s.bounds[least]
	high, hasHigh := s.bounds[most]
	tooLow := hasLow && x < low
	tooHigh := hasHigh && x > high
	return !tooLow && !tooHigh
}

func (s *shape) fits(text string) bool {
	matches := s.pattern == nil || s.pattern.MatchString(text)
	return matches && s.within(float64(utf8.RuneCountInString(text)), "minLength", "maxLength")
}

// text returns a string of this shape: the first of the wishes that fits, if one does.
func (s *shape) text(wishes ...string) string {
	candidates := slices.Concat([]string{formats[s.format]}, wishes)
	if s.pattern == nil {
		length := min(max(s.bounds["minLength"], 1), maxMadeUpLength)
		candidates = append(candidates, strings.Repeat(madeUpWord, int(length)))
	} else {
		candidates = append(candidates, madeUpHost, madeUpURL, formats["email"], formats["date"], formats["date-time"])
	}
	for _, candidate := range candidates {
		if candidate != "" && s.fits(candidate) {
			return candidate
		}
	}
	if s.pattern == nil {
		return madeUpWord
	}
	tree, err := syntax.Parse(s.pattern.String(), syntax.Perl)
	for repeats := 1; err == nil && repeats <= 64; repeats++ {
		var drawn strings.Builder
		draw(&drawn, tree, repeats)
		mayNameAHost := strings.Contains(drawn.String(), "://") || strings.Contains(drawn.String(), "@")
		if !mayNameAHost && s.fits(drawn.String()) {
			return drawn.String()
		}
	}
	return madeUpWord
}

// draw writes a match of a pattern, with each repetition taken as near to a number of times as it allows.
func draw(out *strings.Builder, re *syntax.Regexp, repeats int) {
	parts, times := re.Sub, 1
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteString(madeUpWord)
	case syntax.OpCharClass:
		out.WriteRune(plainest(re.Rune))
	case syntax.OpAlternate:
		parts = parts[:1]
	case syntax.OpQuest:
		times = 0
	case syntax.OpStar:
		times = repeats - 1
	case syntax.OpPlus:
		times = repeats
	case syntax.OpRepeat:
		times = max(re.Min, repeats)
		if re.Max >= 0 {
			times = min(times, re.Max)
		}
	}
	for i := 0; i < times && out.Len() < maxMadeUpLength; i++ {
		before := out.Len()
		for _, part := range parts {
			draw(out, part, repeats)
		}
		if out.Len() == before { // so that nested repetitions of nothing end at once
			return
		}
	}
}

// plainest picks a character from a class, which is given as pairs of a first and a last.
func plainest(class []rune) rune {
	for _, r := range "e1E" {
		for pair := range slices.Chunk(class, 2) {
			if pair[0] <= r && r <= pair[1] {
				return r
			}
		}
	}
	if i := slices.IndexFunc(class, unicode.IsPrint); i >= 0 {
		return class[i]
	}
	return ' '
}

// number returns a number of this shape, as JSON: the wish if it fits, or else one near a bound.
func (s *shape) number(wish float64, whole bool) []byte {
	low := s.bounds["minimum"] + s.bounds["exclusiveMinimum"] // a schema has one of the two
	high := s.bounds["maximum"] + s.bounds["exclusiveMaximum"]
	step := s.bounds["multipleOf"]
	if step == 0 && whole {
		step = 1
	}
	for _, x := range []float64{wish, low, low + 1, high, high - 1, low/2 + high/2} {
		if step > 0 {
			x = math.Ceil(x/step) * step
		}
		above, hasAbove := s.bounds["exclusiveMinimum"]
		below, hasBelow := s.bounds["exclusiveMaximum"]
		excluded := (hasAbove && x <= above) || (hasBelow && x >= below)
		if !excluded && !math.IsInf(x, 0) && s.within(x, "minimum", "maximum") {
			return strconv.AppendFloat(nil, x, 'f', -1, 64)
		}
	}
	return []byte(madeUpID)
}
