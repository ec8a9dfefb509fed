package toolgrade_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

const module = "github.com/toolgrade/toolgrade"

// A goPackage has its path and its imports from the module's root, which is ".".
type goPackage struct {
	Path           string
	Imports, Files []string
}

func goList(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	testenv.OK(t, err)
	return string(out)
}

// packages returns those of the product: all but the examples and the helpers of tests.
func packages(t *testing.T) (all []goPackage) {
	relative := func(path string) string { return strings.TrimPrefix(strings.Replace(path, module, ".", 1), "./") }
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .GoFiles " "}}`, "./...")) {
		columns := strings.Split(line, "|")
		p := goPackage{Path: relative(columns[0]), Files: strings.Fields(columns[2])}
		for _, path := range strings.Fields(columns[1]) {
			if strings.HasPrefix(path, module) {
				p.Imports = append(p.Imports, relative(path))
			}
		}
		if !under(p.Path, "examples", "internal/test") {
			all = append(all, p)
		}
	}
	return all
}

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

// layers is the import graph. A package may import those of its own entry and of the entries after it, and no other.
var layers = strings.Fields(`
	cmd internal/cli internal/setup internal/hook internal/lint internal/clients/rules internal/clientrun
	. foundry internal/adopt internal/engine internal/editor internal/clients internal/run internal/judge
	mcpsdk internal/mcp internal/witness internal/pin foundry/ledger
	contract/contracttest dispatch gate/policy internal/rulebook gate manifest mcpingest internal/workspace internal/workspace/launch
	internal/content internal/steps contract provenance internal/confine internal/state internal/trust internal/running internal/spool internal/secret
	internal/format internal/limit internal/disk internal/buildinfo internal/toolname internal/text internal/words internal/hint
	internal/lazy`)

// layerOf returns the place of the longest entry that holds a package, or -1.
func layerOf(path string) int {
	best := -1
	for i, entry := range layers {
		if under(path, entry) && (best < 0 || len(entry) > len(layers[best])) {
			best = i
		}
	}
	return best
}

func TestImportGraph(t *testing.T) {
	// These are imported only by those named.
	importers := map[string]string{
		"internal/trust":  "contract internal/judge provenance", // the constructor of Trusted values
		"internal/engine": ". foundry internal/adopt internal/cli internal/hook internal/setup",
		"internal/adopt":  ". foundry internal/setup",
	}
	found := map[string][]string{}
	for _, p := range packages(t) {
		if layerOf(p.Path) < 0 {
			t.Errorf("%s is in no layer", p.Path)
		}
		for _, imported := range p.Imports {
			found[imported] = append(found[imported], p.Path)
			if layerOf(imported) < layerOf(p.Path) {
				t.Errorf("%s imports %s, which is above it", p.Path, imported)
			}
		}
	}
	for imported, want := range importers {
		if got := strings.Join(found[imported], " "); got != want {
			t.Errorf("%s is imported by %s, and not by %s", imported, got, want)
		}
	}
}

func TestTheCommandImportsNoneOfTheEnginesInsides(t *testing.T) {
	checked := 0
	for _, p := range packages(t) {
		if !under(p.Path, "cmd", "internal/cli") {
			continue
		}
		for _, imported := range p.Imports {
			checked++
			if under(imported, "internal/judge", "internal/run", "internal/pin", "internal/adopt", "internal/witness") {
				t.Errorf("%s imports %s", p.Path, imported)
			}
		}
	}
	if checked == 0 {
		t.Error("the command was not found")
	}
}

// An outsider can write whatever they do.
func TestTheAdaptersImportNothingInternal(t *testing.T) {
	paths, err := filepath.Glob("adapters/*/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no adapter was found", err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		testenv.OK(t, err)
		for _, imported := range file.Imports {
			if strings.Contains(imported.Path.Value, "/internal") {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
	}
}

func TestTheArchitectureNamesEachLayer(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	testenv.OK(t, err)
	named := strings.FieldsFunc(string(page), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, entry := range layers {
		if entry != "." && !slices.Contains(named, filepath.Base(entry)) {
			t.Errorf("docs/architecture.md lacks %s", entry)
		}
	}
}

func TestWhatIsNotLinked(t *testing.T) {
	for packages, heavy := range map[string]string{
		"./contract ./manifest ./mcpingest ./gate ./dispatch": "go-sdk cel-go mvdan pgx cobra opentelemetry toolgrade/foundry",
		".": "pgx cobra opentelemetry",
	} {
		linked := goList(t, append([]string{"-deps"}, strings.Fields(packages)...)...)
		for _, name := range strings.Fields(heavy) {
			if strings.Contains(linked, name) {
				t.Errorf("%s links %s", packages, name)
			}
		}
	}
}

// namesACommand matches a command of ours, or a flag of one. A service never needs init, so it is not told of that.
var namesACommand = regexp.MustCompile("toolgrade (adopt|enable|pin|revoke|grant|list|show|explain|doctor|login|ledger|approver|setup)\\b" +
	"|--(unconfined|allow-host|input|digest)")

// Each text that a Go host may pass on is searched: a step for everyone, and the message of an error.
func TestNoMessageForAHostNamesACommand(t *testing.T) {
	checked := 0
	for _, p := range packages(t) {
		if layerOf(p.Path) < layerOf(".") { // the command's own
			continue
		}
		for _, name := range p.Files {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, filepath.Join(p.Path, name), nil, 0)
			testenv.OK(t, err)
			for _, literal := range textsForAHost(file) {
				checked++
				if namesACommand.MatchString(literal.Value) {
					t.Errorf("%s: use hint.Command for %s", files.Position(literal.Pos()), literal.Value)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no message was found")
	}
}

func textsForAHost(file *ast.File) (literals []*ast.BasicLit) {
	collect := func(n ast.Node) bool {
		if literal, ok := n.(*ast.BasicLit); ok {
			literals = append(literals, literal)
		}
		return true
	}
	for n := range ast.Preorder(file) {
		if member, ok := n.(*ast.KeyValueExpr); ok && slices.Contains([]string{"Host", "Hint"}, nameOf(member.Key)) {
			ast.Inspect(member.Value, collect)
		}
		call, ok := n.(*ast.CallExpr)
		if !ok {
			continue
		}
		switch nameOf(call.Fun) {
		case "hint.Wrap", "errors.New", "fmt.Errorf", "refuse", "refused", "forAll":
			ast.Inspect(call, collect)
		case "hint.Command":
			ast.Inspect(call.Args[1], collect)
		}
	}
	return literals
}

func nameOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return nameOf(e.X) + "." + e.Sel.Name
	}
	return ""
}
