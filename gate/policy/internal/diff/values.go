package diff

import (
	"os"
	"path/filepath"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// maxGuesses bounds the lists from which more guesses are made by combining them.
const maxGuesses = 20

// mentions are the constants and the functions in some atoms: the stuff from which values are guessed.
type mentions struct {
	words     []string
	integers  []int64
	fractions []float64
	functions map[string]bool
	loops     bool
}

func mentionsOf(atoms []*atom) mentions {
	m := mentions{functions: map[string]bool{}}
	var words nameSet
	for _, a := range atoms {
		for _, e := range a.nodes {
			m.functions[e.AsCall().FunctionName()] = true
			m.loops = m.loops || e.Kind() == ast.ComprehensionKind
			switch v := e.AsLiteral().(type) {
			case types.String:
				words.add(string(v))
			case types.Int:
				m.integers = append(m.integers, int64(v), int64(v)+1, int64(v)-1)
			case types.Uint:
				m.integers = append(m.integers, int64(v), int64(v)+1, int64(v)-1)
			case types.Double:
				m.fractions = append(m.fractions, float64(v), float64(v)+0.001, float64(v)-0.001)
			}
			if joined, ok := constantOf(e); ok && joined.kind == aString {
				words.add(joined.text)
			}
		}
	}
	m.words = words.names
	return m
}

// counts returns numbers of calls, or of elements, that are worth a try.
func (m mentions) counts() []int {
	counts := []int{1}
	for _, n := range m.integers {
		if n > 0 && n <= rules.MaxSupposedCalls/2 && !slices.Contains(counts, int(n)) {
			counts = append(counts, int(n))
		}
	}
	return counts
}

// windows returns a time just outside each window that is mentioned.
func (m mentions) windows() (agos []time.Duration) {
	for _, word := range m.words {
		if window, err := time.ParseDuration(word); err == nil && window > 0 {
			agos = append(agos, window+time.Second)
		}
	}
	return agos
}

// texts returns strings that the mentioned functions may tell apart.
func (m mentions) texts() (texts []string) {
	for _, word := range m.words {
		switch {
		case m.functions["within"]:
			folder := strings.Replace(word, rules.WorkspaceVariable, ".", 1)
			texts = append(texts, strings.TrimSuffix(folder, "/")+"/x", folder)
		case m.functions["host"]:
			texts = append(texts, rules.UrlOf(word), rules.UrlOf("x"+word), rules.UrlOf("x."+word))
		case m.functions["matches"]:
			texts = append(texts, regexpSample(word))
		}
		texts = append(texts, word)
	}
	texts = append(texts, "x", "/x", rules.UrlOf("x.test"), "")
	if m.functions["startsWith"] || m.functions["endsWith"] || m.functions["contains"] || m.functions["matches"] {
		few := slices.Clone(texts[:min(len(texts), maxGuesses/2)])
		for _, word := range m.words {
			texts = append(texts, word+"x", "x"+word)
		}
		for _, a := range few {
			for _, b := range few {
				texts = append(texts, a+b, a+" "+b)
			}
		}
		texts = append(texts, strings.Join(m.words, " "))
	}
	if m.functions["within"] {
		for _, word := range m.words {
			texts = append(texts, pathsInDoubt(word)...)
		}
	}
	return texts
}

// pathsInDoubt returns paths that a server may find in the folder from the one above it,
// and one that is in the folder by just one reading of "~".
func pathsInDoubt(folder string) []string {
	folder = strings.Replace(folder, rules.WorkspaceVariable, ".", 1)
	byOneReading := "~/../" + folder + "/x"
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(folder) {
		fromHome, _ := filepath.Rel(home, folder)
		byOneReading = "~/" + fromHome + "/x"
	}
	return []string{filepath.Base(folder) + "/x", "/" + filepath.Base(folder) + "/x", byOneReading}
}

// values returns guesses at an argument, as JSON, the likeliest first.
func (m mentions) values() []string {
	var values nameSet
	for _, n := range m.integers {
		values.add(strconv.FormatInt(n, 10))
	}
	for _, f := range m.fractions {
		values.add(strconv.FormatFloat(f, 'g', -1, 64))
	}
	for _, s := range m.texts() {
		values.add(jsonString(s))
	}
	for _, n := range m.integers {
		values.add(strconv.FormatFloat(float64(n)+0.5, 'f', -1, 64))
	}
	for _, other := range []string{"true", "false", "0", "null"} {
		values.add(other)
	}
	singles := slices.Clone(values.names[:min(len(values.names), maxGuesses)])
	takesLists := func(function string) bool { return m.functions[function] }
	if m.loops || slices.ContainsFunc([]string{operators.In, operators.Index, "within", "typed"}, takesLists) {
		for _, value := range singles {
			values.add("[" + value + "]")
			values.add("[" + singles[0] + "," + value + "]")
		}
	}
	if m.loops { // an item that fails counts only if no other decides
		for _, value := range singles {
			values.add("[" + value + ",0]")
		}
	}
	if m.functions["double"] {
		values.add(`"NaN"`)
	}
	if m.functions["size"] {
		for _, n := range m.counts() {
			values.add(jsonString(strings.Repeat("x", n)))
			values.add("[" + strings.Repeat(`"x",`, n-1) + `"x"]`)
		}
	}
	values.add("[]")
	return values.names
}

func jsonString(s string) string { return string(rawjson.Quote(s)) }

// argumentPath returns the names that lead from args to what is read of it there, if e is args.
func argumentPath(e ast.NavigableExpr) (path []string) {
	if !rules.IsVariable(e, "args") {
		return nil
	}
	for parent, ok := e.Parent(); ok; parent, ok = e.Parent() {
		switch operands := parent.Children(); {
		case parent.Kind() == ast.SelectKind:
			path = append(path, parent.AsSelect().FieldName())
		case rules.IsCall(parent, operators.Index) && operands[0].ID() == e.ID() && len(rules.StringsIn(operands[1])) == 1:
			path = append(path, rules.StringsIn(operands[1])...)
		case rules.IsCall(parent, operators.In) && len(path) == 0:
			return rules.StringsIn(operands[0])
		default:
			return path
		}
		e = parent
	}
	return path
}

// regexpSample returns a short string that a regular expression is likely to match.
func regexpSample(expression string) string {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return expression
	}
	return shortMatch(re)
}

func shortMatch(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCharClass: // its ranges, as pairs
		for i := 0; i < len(re.Rune); i += 2 {
			if re.Rune[i+1] >= ' ' {
				return string(max(re.Rune[i], ' '))
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortMatch(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(shortMatch(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		var b strings.Builder
		for _, sub := range re.Sub {
			b.WriteString(shortMatch(sub))
		}
		return b.String()
	}
	return ""
}
