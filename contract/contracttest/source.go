package contracttest

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// The bounds on a dictionary. What is written nearest to the gate comes first.
const (
	maxWords   = 40
	maxNumbers = 20
	maxKeys    = 12
)

// A dictionary has the constants of gates that are written in Go, as a fuzzer's has those of its target.
// A word that is not known for a tool's name or a key is tried in every role. A needless one costs some of the search.
type dictionary struct {
	words   []string
	tools   []string // the words that are compared with the name of a tool
	numbers []float64
	keys    []key
	used    map[string]bool // each identifier
}

// A key is a member of the arguments that a gate may read.
type key struct {
	name string // with a dot after each object that it is in
	kind string // its type as it is written, if that is known
}

// A place is a line of source.
type place struct {
	file string
	line int
}

// readSource returns what is written in the gates' functions, and in the one that states a law.
func readSource(gates []gate.Gate, stated place) rulebook.Topic {
	d := dictionary{used: map[string]bool{}}
	var own []ast.Node
	for _, g := range gates {
		own = append(own, reachedFrom(placeOf(g))...)
	}
	for _, declaration := range slices.Concat(own, head(reachedFrom(stated), 1)) {
		ast.Inspect(declaration, d.add)
	}

	keys := head(distinct(d.keys), maxKeys)
	tools := head(distinct(d.tools), maxWords)
	hasRole := func(word string) bool {
		return slices.Contains(tools, word) || slices.ContainsFunc(keys, func(k key) bool { return k.name == word })
	}
	words := head(slices.DeleteFunc(distinct(d.words), hasRole), maxWords)
	names := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !validName.MatchString(word) })
	topic := rulebook.Topic{
		Tools: slices.Concat(tools, everyTool), Names: names, Counted: slices.Concat(tools, names),
		Words: words, Numbers: head(distinct(d.numbers), maxNumbers),
		ReadsSession: true, ReadsClock: own == nil || d.used["Now"],
		ReadsTyped: d.used["Words"], ReadsSizes: d.used["len"],
	}
	if d.used["Principals"] {
		topic.Principals = names
	}
	if d.used["Args"] {
		topic.Args = samplesOf(keys, words, topic.Numbers)
	}
	return topic
}

// placeOf returns where the gate's function begins.
func placeOf(g gate.Gate) (p place) {
	code := reflect.ValueOf(g)
	if _, isFunc := g.(gate.Func); !isFunc && g != nil {
		method, _ := code.Type().MethodByName("Decide")
		if code.Kind() == reflect.Pointer { // its method may be only a wrapper that the compiler made
			if own, ok := code.Type().Elem().MethodByName("Decide"); ok {
				method = own
			}
		}
		code = method.Func
	}
	if code.IsValid() {
		if f := runtime.FuncForPC(code.Pointer()); f != nil {
			p.file, p.line = f.FileLine(f.Entry())
		}
	}
	return p
}

// reachedFrom returns the declaration that holds a place, and then those of its package that it names, and so on.
// It goes by names and not by types. There are none if there is no such source.
func reachedFrom(at place) (reached []ast.Node) {
	if !filepath.IsAbs(at.file) { // built with -trimpath: a test runs in its package's folder
		at.file = filepath.Base(at.file)
	}
	positions := token.NewFileSet()
	own, err := parser.ParseFile(positions, at.file, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	for _, decl := range own.Decls {
		if positions.Position(decl.Pos()).Line <= at.line && at.line <= positions.Position(decl.End()).Line {
			reached = append(reached, decl)
		}
	}
	declared := declarationsIn(filepath.Dir(at.file), own.Name.Name)
	for i := 0; i < len(reached); i++ {
		for n := range ast.Preorder(reached[i]) {
			if name, isName := n.(*ast.Ident); isName {
				reached = append(reached, declared[name.Name]...)
				delete(declared, name.Name)
			}
		}
	}
	return reached
}

// declarationsIn returns those at the top level of a package, by name.
func declarationsIn(dir, pkg string) map[string][]ast.Node {
	declared := map[string][]ast.Node{}
	paths, _ := fs.Glob(os.DirFS(dir), "*.go") // the pattern is well formed
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, path), nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name != pkg {
			continue
		}
		ast.Inspect(file, func(n ast.Node) bool {
			var names []*ast.Ident
			switch n := n.(type) {
			case *ast.FuncDecl:
				name := n.Name
				if name.Name == "Decide" && n.Recv != nil { // every gate has one, so it goes with its type
					name = ast.NewIdent(strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*"))
				}
				names = append(names, name)
			case *ast.TypeSpec:
				names = append(names, n.Name)
			case *ast.ValueSpec:
				names = n.Names
			}
			for _, name := range names {
				declared[name.Name] = append(declared[name.Name], n)
			}
			return names == nil
		})
	}
	return declared
}

// These tell what an expression is by its spelling.
var (
	duration   = regexp.MustCompile(`^(\d+) \* time\.(Hour|Minute|Second)$`)
	namesATool = regexp.MustCompile(`^(name|tool|(\w+\.Tool|t|tool|u|use)\.Name)$`)
)

// add takes what one node says, and reports whether to go into it.
func (d *dictionary) add(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Ident:
		d.used[n.Name] = true
	case *ast.KeyValueExpr:
		return types.ExprString(n.Key) != "Reason"
	case *ast.StructType:
		d.addMembers(n, "")
		return false
	case *ast.IndexExpr: // as in args["path"]
		if name := textOf(n.Index); name != "" {
			d.keys = append(d.keys, key{name: name})
		}
	case *ast.CallExpr: // as in strings.HasPrefix(name, "mail__")
		d.addTools(n.Args...)
	case *ast.SwitchStmt:
		for _, clause := range n.Body.List {
			d.addTools(append([]ast.Expr{n.Tag}, clause.(*ast.CaseClause).List...)...)
		}
	case *ast.BasicLit, *ast.BinaryExpr:
		if comparison, ok := n.(*ast.BinaryExpr); ok {
			d.addTools(comparison.X, comparison.Y)
		}
		written := types.ExprString(n.(ast.Expr))
		if parts := duration.FindStringSubmatch(written); parts != nil {
			d.words = append(d.words, parts[1]+strings.ToLower(parts[2][:1]))
			return false
		}
		found, err := types.Eval(token.NewFileSet(), nil, token.NoPos, written)
		if err == nil && found.Value != nil {
			d.addConstant(found.Value)
			return false
		}
	}
	return true
}

// addTools takes the literals among some operands for names, if the first is a tool's.
func (d *dictionary) addTools(operands ...ast.Expr) {
	if len(operands) == 0 || operands[0] == nil || !namesATool.MatchString(types.ExprString(operands[0])) {
		return
	}
	for _, e := range operands[1:] {
		if word := textOf(e); word != "" {
			d.tools = append(d.tools, word)
		}
	}
}

// addMembers takes those that encoding/json would decode into a struct.
func (d *dictionary) addMembers(s *ast.StructType, above string) {
	for _, f := range s.Fields.List {
		tagged, _, _ := strings.Cut(reflect.StructTag(textOf(f.Tag)).Get("json"), ",")
		for _, name := range f.Names {
			member := above + cmp.Or(tagged, strings.ToLower(name.Name))
			if inner, isStruct := f.Type.(*ast.StructType); isStruct {
				d.addMembers(inner, member+".")
			} else if name.IsExported() {
				d.keys = append(d.keys, key{name: member, kind: types.ExprString(f.Type)})
			}
		}
	}
}

func (d *dictionary) addConstant(value constant.Value) {
	switch value.Kind() {
	case constant.String:
		word := constant.StringVal(value)
		if isProse := strings.Count(word, " ") > 2 || strings.ContainsAny(word, "%\n"); word != "" && !isProse {
			d.words = append(d.words, word)
		}
	case constant.Int, constant.Float:
		number, _ := constant.Float64Val(value)
		d.numbers = append(d.numbers, number)
	}
}

// textOf returns the value of a string literal, or "" for any other expression.
func textOf(e ast.Expr) string {
	literal, ok := e.(*ast.BasicLit)
	if !ok || literal == nil || literal.Kind != token.STRING {
		return ""
	}
	text, _ := strconv.Unquote(literal.Value) // it has been parsed
	return text
}

// samplesOf pairs each key with each constant that fits its type.
func samplesOf(keys []key, words []string, numbers []float64) (samples []json.RawMessage) {
	var texts, amounts []any
	for _, word := range append(slices.Clip(words), "x") {
		texts = append(texts, word)
	}
	for _, number := range append(slices.Clip(numbers), 1, 10, 100, 1000, 10_000) {
		amounts = append(amounts, number)
	}
	if len(keys) == 0 {
		keys = []key{{name: "text"}} // the gate may search the whole of the arguments
	}
	for _, k := range keys {
		kind, isList := strings.CutPrefix(strings.TrimPrefix(k.kind, "*"), "[]")
		values := slices.Concat(texts, amounts, []any{true})
		switch strings.TrimRight(kind, "0123456789") {
		case "string":
			values = texts
		case "bool":
			values = []any{false}
		case "int", "uint", "float":
			values = amounts
		}
		for _, value := range values {
			if isList {
				value = []any{value}
			}
			for _, name := range slices.Backward(strings.Split(k.name, ".")) {
				value = map[string]any{name: value}
			}
			if sample, err := json.Marshal(value); err == nil {
				samples = append(samples, sample)
			}
		}
	}
	return samples
}
