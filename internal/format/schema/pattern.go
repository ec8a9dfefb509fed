package schema

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Patterns are written for JavaScript, and the validator reads them with Go's regexp.
// One that Go can't compile, or would read differently, moves to a keyword of ours.
const (
	patternKeyword = "x-toolgrade-pattern"
	namesKeyword   = "x-toolgrade-patternProperties"
	othersKeyword  = "x-toolgrade-additionalProperties" // which depends on what the patterns match
)

// patternTime bounds one match of a backtracking pattern.
const patternTime = 250 * time.Millisecond

func movePatterns(k keywords) {
	move := func(from, to string) {
		if value, ok := k[from]; ok {
			k[to] = value
			delete(k, from)
		}
	}
	if source, ok := k["pattern"].(string); ok && !suitsGo(source) {
		move("pattern", patternKeyword)
	}
	byPattern, _ := k["patternProperties"].(map[string]any)
	for source := range byPattern {
		if !suitsGo(source) {
			move("patternProperties", namesKeyword)
			move("additionalProperties", othersKeyword)
		}
	}
}

func suitsGo(source string) bool {
	_, err := regexp.Compile(source)
	return err == nil && widenSpaces(source) == source
}

// The characters of JavaScript's \s, and all others. Go's \s is ASCII only.
const (
	spaces    = `\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

// widenSpaces spells out \s and \S for Go's regexp.
func widenSpaces(source string) string {
	var out strings.Builder
	inClass := false
	for i := 0; i < len(source); i++ {
		token := source[i : i+1]
		if token == `\` && i+1 < len(source) {
			token = source[i : i+2]
			i++
		}
		switch token {
		case "[", "]":
			inClass = token == "["
		case `\s`, `\S`:
			ranges := spaces
			if token == `\S` {
				ranges = nonSpaces
			}
			switch {
			case !inClass:
				token = "[" + ranges + "]"
			case strings.HasPrefix(source[i+1:], "-"):
				token = ranges + `\` // that "-" is a character, and makes no range
			default:
				token = ranges
			}
		}
		out.WriteString(token)
	}
	return out.String()
}

// A pattern is a regular expression as JavaScript reads it.
type pattern struct {
	source  string
	matches func(string) bool
}

// compilePattern prefers Go's regexp, which needs no time limit.
func compilePattern(source string) (*pattern, error) {
	if re, err := regexp.Compile(widenSpaces(source)); err == nil {
		return &pattern{source: source, matches: re.MatchString}, nil
	}
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil { // without the u flag, JavaScript accepts more escapes
		re, err = regexp2.Compile(source, regexp2.ECMAScript)
	}
	if err != nil {
		return nil, fmt.Errorf("the pattern %q is not a regular expression: %w", source, err)
	}
	re.MatchTimeout = patternTime
	return &pattern{source: source, matches: func(s string) bool {
		matched, err := re.MatchString(s)
		if err != nil { // the time may have passed while the host was busy or stopped
			matched, err = re.MatchString(s)
		}
		if err != nil {
			// Under "not", an ordinary failure would count as a pass.
			panic(fmt.Sprintf("the pattern %q took longer than the limit of %v", source, patternTime))
		}
		return matched
	}}, nil
}

type patternCompiler struct{}

func (patternCompiler) Compile(_ jsonschema.CompilerContext, k keywords) (jsonschema.ExtSchema, error) {
	source, ok := k[patternKeyword].(string)
	if !ok {
		return nil, nil
	}
	return compilePattern(source)
}

func (p *pattern) Validate(ctx jsonschema.ValidationContext, v any) error {
	if s, ok := v.(string); ok && !p.matches(s) {
		return ctx.Error("pattern", "does not match pattern %q", p.source)
	}
	return nil
}

// names is a patternProperties that has moved, with the additionalProperties beside it.
type names struct {
	patterns []*pattern
	schemas  []*jsonschema.Schema // one for each pattern
	named    map[string]any       // the properties beside it
	others   *jsonschema.Schema   // may be nil
}

type namesCompiler struct{}

func (namesCompiler) Compile(ctx jsonschema.CompilerContext, k keywords) (_ jsonschema.ExtSchema, err error) {
	byPattern, ok := k[namesKeyword].(map[string]any)
	if !ok {
		return nil, nil
	}
	n := new(names)
	n.named, _ = k["properties"].(map[string]any)
	for source := range byPattern {
		p, err := compilePattern(source)
		if err != nil {
			return nil, err
		}
		s, err := ctx.Compile(namesKeyword+"/"+pointerToken(source), false)
		if err != nil {
			return nil, err
		}
		n.patterns = append(n.patterns, p)
		n.schemas = append(n.schemas, s)
	}
	if k[othersKeyword] != nil {
		n.others, err = ctx.Compile(othersKeyword, false)
	}
	return n, err
}

// pointerToken escapes a name for a JSON pointer in a URL.
func pointerToken(name string) string {
	return url.PathEscape(strings.NewReplacer("~", "~0", "/", "~1").Replace(name))
}

func (n *names) Validate(ctx jsonschema.ValidationContext, v any) error {
	object, _ := v.(map[string]any)
	for name, value := range object {
		for _, s := range n.schemasOf(name) {
			ctx.EvaluatedProp(name)
			if err := ctx.Validate(s, "patternProperties", value, pointerToken(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *names) schemasOf(name string) (schemas []*jsonschema.Schema) {
	for i, p := range n.patterns {
		if p.matches(name) {
			schemas = append(schemas, n.schemas[i])
		}
	}
	if _, named := n.named[name]; !named && schemas == nil && n.others != nil {
		schemas = append(schemas, n.others)
	}
	return schemas
}
