package toolgrade_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A model is told an error's message and its step for [hint.Model]. So a command that signs or widens
// trust may be spelt only as a terminal's step, which that audience drops.
func TestOnlyATerminalsStepNamesACommandThatSigns(t *testing.T) {
	signs := regexp.MustCompile("toolgrade (grant|enable|adopt|init|setup|pin|revoke|approver|ledger)( |`|\"|$)")
	isDigestsName := regexp.MustCompile(`^"toolgrade [a-z ]+ v\d"$`)
	// Each of these builds a terminal's step, a comment in a file or a message for the user alone, and uses it for nothing else.
	builders := []string{"withHowToApprove", "howToAllowHosts", "howToAllowReads", "InitCommand", "examples", "greeting"}
	seen := 0
	for _, p := range packages(t) {
		if under(p.Path, "internal/cli", "internal/setup") { // which only a command's user reads
			continue
		}
		for _, name := range p.Files {
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, filepath.Join(p.Path, name), nil, parser.SkipObjectResolution)
			testenv.OK(t, err)
			ast.PreorderStack(file, nil, func(n ast.Node, around []ast.Node) bool {
				literal, ok := n.(*ast.BasicLit)
				if !ok || !signs.MatchString(literal.Value) || isDigestsName.MatchString(literal.Value) {
					return true
				}
				seen++
				isForTerminal := func(outer ast.Node) bool { return holdsForTerminal(outer, literal, builders) }
				if !slices.ContainsFunc(around, isForTerminal) {
					t.Errorf("%s: a model may be told %s", files.Position(n.Pos()), literal.Value)
				}
				if told := hint.Model.Choose(hint.Step{Terminal: literal.Value}); told != "" {
					t.Errorf("hint.Model lets through %s", told)
				}
				return true
			})
		}
	}
	if seen == 0 {
		t.Error("no command was found, so the search is wrong")
	}
}

func holdsForTerminal(outer ast.Node, literal *ast.BasicLit, builders []string) bool {
	switch n := outer.(type) {
	case *ast.CallExpr:
		called, ok := n.Fun.(*ast.SelectorExpr)
		return ok && called.Sel.Name == "Command" && len(n.Args) > 2 && literal.Pos() >= n.Args[2].Pos()
	case *ast.KeyValueExpr:
		key, ok := n.Key.(*ast.Ident)
		return ok && key.Name == "Terminal"
	case *ast.FuncDecl:
		return slices.Contains(builders, n.Name.Name)
	case *ast.ValueSpec:
		return slices.Contains(builders, n.Names[0].Name)
	}
	return false
}
