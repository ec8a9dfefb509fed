package contracttest

import (
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// This file guesses at the constants of a gate that is written in Go, from the source that a test was built
// from, as a fuzzer makes a dictionary. It goes by names and not by types. A wrong guess costs some of the search.

// A place is a line of source.
type place struct {
	file string
	line int
}

// The bounds on what is read. What is nearest to the gate comes first.
const (
	maxPassages = 150
	maxWords    = 40
	maxNumbers  = 20
	maxKeys     = 12
)

// These tell what an expression is by its spelling.
var (
	holdsArguments = regexp.MustCompile(`^(r|req|request|args|\w+\.Args)$`)
	duration       = regexp.MustCompile(`^(\d+) \* time\.(Hour|Minute|Second)$`)
	namesATool     = regexp.MustCompile(`^(name|tool|(\w+\.Tool|t|tool|u|use)\.(Name|Server))$`)
)

// A passage is some source, with the top-level declaration that holds it.
type passage struct {
	node  ast.Node
	owner ast.Decl
}

// A key is a member of the arguments that a gate may read.
type key struct {
	path []string
	kind ast.Expr // nil if its type is unknown
}

// A reader follows names from a gate's function to the declarations in its folder.
type reader struct {
	positions *token.FileSet
	files     map[string]*ast.File
	declared  map[string][]passage // at the top level
	queue     []passage

	words     []string
	tools     []string // the words that are compared with the name of a tool
	patterns  []string // for each of those, the names that it may stand for
	numbers   []float64
	durations []string
	keys      []key
	used      map[string]bool // each name
}

// readSource returns what the gates' functions speak of, and what the statement of the law does:
// the tools that they name, and the rest.
func readSource(gates []gate.Gate, stated place) (named, rest rulebook.Topic) {
	r := &reader{
		positions: token.NewFileSet(), files: map[string]*ast.File{},
		declared: map[string][]passage{}, used: map[string]bool{},
	}
	for _, g := range gates {
		r.start(placeOf(g))
	}
	unread := len(r.queue) == 0
	r.parse(stated.file)
	done := r.readFrom(0)
	r.start(stated)
	r.readFrom(done)

	// A word that is known for a tool's name or a key is not tried as anything else.
	hasRole := func(word string) bool {
		return slices.Contains(r.tools, word) || slices.ContainsFunc(r.keys, func(k key) bool { return k.path[0] == word })
	}
	words := head(slices.DeleteFunc(distinct(r.words), hasRole), maxWords)
	tools := head(distinct(r.patterns), maxWords)
	topic := rulebook.Topic{
		Tools: everyTool, Names: words, Counted: slices.Concat(tools, words),
		Words: slices.Concat(r.durations, words), Numbers: head(distinct(r.numbers), maxNumbers),
		ReadsSession: true, ReadsClock: unread || r.used["Now"], ReadsSizes: r.used["len"],
		ReadsTyped: r.used["Words"],
	}
	if r.used["Principals"] {
		// Those that look like names go first, since only those before the stranger are taken for likely.
		named := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !validName.MatchString(word) })
		topic.Principals = distinct(slices.Concat(named, []string{stranger}, words))
	}
	if r.used["Args"] && len(r.keys) == 0 {
		r.keys = []key{{path: []string{"text"}}} // it may search the whole of them
	}
	for _, word := range words {
		if members := []byte("{" + word + "}"); json.Valid(members) { // as in `"force":true`
			topic.Args = append(topic.Args, members)
		}
	}
	for _, k := range head(r.keys, maxKeys) {
		values := valuesOf(k.kind, words, topic.Numbers)
		if _, isList := k.kind.(*ast.ArrayType); isList && topic.ReadsSizes {
			values = append(values, valuesOf(ast.NewIdent("int"), nil, topic.Numbers)...)
		}
		for _, value := range values {
			for _, name := range slices.Backward(k.path) {
				value = map[string]any{name: value}
			}
			if sample, err := json.Marshal(value); err == nil && r.used["Args"] {
				topic.Args = append(topic.Args, sample)
			}
		}
	}
	return rulebook.Topic{Tools: tools}, topic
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

// start queues the functions that begin at a place, and the calls that are made there.
func (r *reader) start(at place) {
	file := r.parse(at.file)
	if file == nil {
		return
	}
	for _, decl := range file.Decls {
		for n := range ast.Preorder(decl) {
			var pos token.Pos
			switch n := n.(type) {
			case *ast.FuncDecl, *ast.FuncLit:
				pos = n.Pos()
			case *ast.CallExpr:
				pos = n.Lparen
			}
			if r.positions.Position(pos).Line == at.line {
				r.add(passage{node: n, owner: decl})
			}
		}
	}
}

// parse returns a file, having indexed its folder. It is nil if there is no such source.
func (r *reader) parse(path string) *ast.File {
	if !filepath.IsAbs(path) { // built with -trimpath: a test runs in its package's folder
		path = filepath.Base(path)
	}
	path = filepath.Clean(path)
	siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.go"))
	for _, name := range siblings {
		if _, tried := r.files[name]; tried {
			continue
		}
		file, err := parser.ParseFile(r.positions, name, nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "contracttest" { // the laws' own constants are no gate's
			r.files[name] = nil
			continue
		}
		r.files[name] = file
		for _, decl := range file.Decls {
			r.index(decl)
		}
	}
	return r.files[path]
}

func (r *reader) index(decl ast.Decl) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		name := decl.Name.Name
		if name == "Decide" && decl.Recv != nil { // every gate has one, so it goes with its type
			name = strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*")
		}
		r.declared[name] = append(r.declared[name], passage{node: decl, owner: decl})
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			for _, name := range namesIn(spec) {
				r.declared[name] = append(r.declared[name], passage{node: spec, owner: decl})
			}
		}
	}
}

// namesIn returns those that a node defines.
func namesIn(n ast.Node) (names []string) {
	var idents []*ast.Ident
	switch n := n.(type) {
	case *ast.ValueSpec:
		idents = n.Names
	case *ast.Field:
		idents = n.Names
	case *ast.TypeSpec:
		idents = append(idents, n.Name)
	case *ast.AssignStmt:
		for _, left := range n.Lhs {
			if ident, ok := left.(*ast.Ident); ok {
				idents = append(idents, ident)
			}
		}
	}
	for _, ident := range idents {
		names = append(names, ident.Name)
	}
	return names
}

func (r *reader) add(passages ...passage) {
	for _, p := range passages {
		if len(r.queue) < maxPassages && !slices.Contains(r.queue, p) {
			r.queue = append(r.queue, p)
		}
	}
}

// readFrom reads the queue from a passage on, and returns its length.
func (r *reader) readFrom(next int) int {
	for ; next < len(r.queue); next++ {
		p := r.queue[next]
		ast.Inspect(p.node, func(n ast.Node) bool { return r.read(n, p.owner) })
	}
	return next
}

// read takes what one node says, and reports whether to go into it.
func (r *reader) read(n ast.Node, owner ast.Decl) bool {
	switch n := n.(type) {
	case *ast.Ident:
		r.used[n.Name] = true
		r.follow(n, owner)
	case *ast.KeyValueExpr:
		return types.ExprString(n.Key) != "Reason"
	case *ast.StructType:
		r.keys = append(r.keys, r.keysOf(n, nil)...)
		return false
	case *ast.IndexExpr:
		r.addKey(n.Index)
	case *ast.SwitchStmt:
		for _, clause := range n.Body.List {
			r.addTools(append([]ast.Expr{n.Tag}, clause.(*ast.CaseClause).List...)...)
		}
	case *ast.CallExpr:
		if slices.ContainsFunc(r.declared[types.ExprString(n.Fun)], wordsADecision) {
			n.Args = slices.DeleteFunc(n.Args, func(e ast.Expr) bool { return textOf(e) != "" })
		}
		r.addTools(n.Args...)
		if len(n.Args) == 2 && holdsArguments.MatchString(types.ExprString(n.Args[0])) {
			r.addKey(n.Args[1]) // as in member(r.Args, "path")
		}
	case *ast.BasicLit, *ast.BinaryExpr:
		if comparison, ok := n.(*ast.BinaryExpr); ok {
			r.addTools(comparison.X, comparison.Y)
			if parts := duration.FindStringSubmatch(types.ExprString(comparison)); parts != nil {
				r.durations = append(r.durations, parts[1]+strings.ToLower(parts[2][:1]))
				return false
			}
		}
		value, err := types.Eval(token.NewFileSet(), nil, token.NoPos, types.ExprString(n.(ast.Expr)))
		if err == nil && value.Value != nil {
			r.addConstant(value.Value)
			return false
		}
	}
	return true
}

// wordsADecision reports whether a passage is a function such as deny(why), whose texts are reasons.
func wordsADecision(p passage) bool {
	f, ok := p.node.(*ast.FuncDecl)
	if !ok || f.Body == nil || len(f.Body.List) != 1 {
		return false
	}
	signature := types.ExprString(f.Type)
	return strings.HasSuffix(signature, ".Decision") && !strings.Contains(signature, ".Request")
}

// follow queues what a name stands for: its last definition above in the same declaration, or those at the top level.
func (r *reader) follow(name *ast.Ident, owner ast.Decl) {
	var local ast.Node
	for n := range ast.Preorder(owner) {
		if n.Pos() > name.Pos() {
			break
		}
		if slices.Contains(namesIn(n), name.Name) {
			local = n
		}
	}
	if local != nil {
		r.add(passage{node: local, owner: owner})
	} else {
		r.add(r.declared[name.Name]...)
	}
}

func (r *reader) addConstant(value constant.Value) {
	switch value.Kind() {
	case constant.String:
		word := constant.StringVal(value)
		isProse := strings.Count(word, " ") > 2 || strings.ContainsAny(word, "%\n")
		isTag := strings.HasPrefix(word, `json:"`)
		if word != "" && !isProse && !isTag {
			r.words = append(r.words, word)
		}
	case constant.Int, constant.Float:
		number, _ := constant.Float64Val(value)
		r.numbers = append(r.numbers, number)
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

// addTools takes the literals among some operands for names, if the first is a tool's name or server.
func (r *reader) addTools(operands ...ast.Expr) {
	if len(operands) == 0 || operands[0] == nil || !namesATool.MatchString(types.ExprString(operands[0])) {
		return
	}
	for _, e := range operands[1:] {
		word := textOf(e)
		switch {
		case word == "":
			continue
		case strings.HasSuffix(types.ExprString(operands[0]), ".Server"):
			r.patterns = append(r.patterns, toolname.All(word))
		case strings.HasSuffix(word, "_"):
			r.patterns = append(r.patterns, word+"*")
		case strings.HasPrefix(word, "_"):
			r.patterns = append(r.patterns, "*"+word)
		default:
			r.patterns = append(r.patterns, word)
		}
		r.tools = append(r.tools, word)
	}
}

func (r *reader) addKey(e ast.Expr) {
	name := textOf(e)
	if name != "" && !slices.ContainsFunc(r.keys, func(k key) bool { return k.path[0] == name }) {
		r.keys = append(r.keys, key{path: []string{name}})
	}
}

// keysOf returns the members that encoding/json would decode into a struct.
func (r *reader) keysOf(s *ast.StructType, above []string) (keys []key) {
	for _, f := range s.Fields.List {
		for _, name := range f.Names {
			member := strings.ToLower(name.Name)
			if given, _, _ := strings.Cut(reflect.StructTag(textOf(f.Tag)).Get("json"), ","); given != "" {
				member = given
			}
			path := append(slices.Clip(above), member)
			switch inner := r.structOf(f.Type); {
			case !name.IsExported():
			case inner != nil && len(path) < maxNesting:
				keys = append(keys, r.keysOf(inner, path)...)
			default:
				keys = append(keys, key{path: path, kind: f.Type})
			}
		}
	}
	return keys
}

// structOf returns the struct that a type is, names or points to, or nil.
func (r *reader) structOf(kind ast.Expr) *ast.StructType {
	for _, p := range r.declared[strings.TrimPrefix(types.ExprString(kind), "*")] {
		if spec, ok := p.node.(*ast.TypeSpec); ok {
			kind = spec.Type
		}
	}
	s, _ := kind.(*ast.StructType)
	return s
}

// valuesOf returns the constants that fit a type.
func valuesOf(kind ast.Expr, words []string, numbers []float64) (values []any) {
	var texts, amounts []any
	for _, word := range append(slices.Clip(words), "x") {
		texts = append(texts, word)
	}
	for _, number := range append(slices.Clip(numbers), 1, 10, 100, 1000, 10_000) {
		amounts = append(amounts, number)
	}
	switch kind := kind.(type) {
	case *ast.StarExpr:
		return valuesOf(kind.X, words, numbers)
	case *ast.ArrayType:
		for _, item := range valuesOf(kind.Elt, words, numbers) {
			values = append(values, []any{item})
		}
		return values
	case *ast.Ident:
		switch {
		case kind.Name == "string":
			return texts
		case kind.Name == "bool":
			return []any{false}
		case strings.Contains(kind.Name, "int"), strings.HasPrefix(kind.Name, "float"):
			return amounts
		}
	}
	return slices.Concat(texts, amounts, []any{true})
}
