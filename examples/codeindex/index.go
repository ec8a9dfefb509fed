package main

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strings"
)

// An index needs no lock: the dispatcher lets rebuild overlap nothing.
type index struct {
	dir     string
	symbols []symbol
}

type symbol struct {
	name, file, source string
	line               int
}

type (
	none   struct{}
	byName struct {
		Name string `json:"name" jsonschema:"a declaration's name"`
	}
	byFile struct {
		File string `json:"file" jsonschema:"a path from the indexed folder"`
	}
)

func (x *index) rebuild(ctx context.Context, _ none) (string, error) {
	var symbols []symbol
	root, positions := os.DirFS(x.dir), token.NewFileSet()
	err := fs.WalkDir(root, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || !strings.HasSuffix(path, ".go") {
			return err
		}
		data, err := fs.ReadFile(root, path)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, path, data, parser.SkipObjectResolution)
		if err != nil {
			return ctx.Err() // a file that is being edited is left out
		}
		add := func(name *ast.Ident, n ast.Node) {
			from, to := positions.Position(n.Pos()), positions.Position(n.End())
			symbols = append(symbols, symbol{name.Name, path, string(data[from.Offset:to.Offset]), from.Line})
		}
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.FuncDecl:
				add(n.Name, n)
			case *ast.TypeSpec:
				add(n.Name, n)
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return "", err
	}
	x.symbols = symbols
	return x.stats(ctx, none{})
}

func (x *index) stats(context.Context, none) (string, error) {
	return fmt.Sprint(len(x.symbols), " declarations"), nil
}

func (x *index) list(keep func(symbol) bool) string {
	var b strings.Builder
	for _, s := range x.symbols {
		if keep(s) {
			fmt.Fprintf(&b, "%s:%d: %s\n", s.file, s.line, s.name)
		}
	}
	return b.String()
}

func (x *index) search(_ context.Context, in byName) (string, error) {
	return x.list(func(s symbol) bool { return strings.Contains(strings.ToLower(s.name), strings.ToLower(in.Name)) }), nil
}

func (x *index) outline(_ context.Context, in byFile) (string, error) {
	return x.list(func(s symbol) bool { return s.file == in.File }), nil
}

func (x *index) source(_ context.Context, in byName) (string, error) {
	for _, s := range x.symbols {
		if s.name == in.Name {
			return s.source, nil
		}
	}
	return "", fmt.Errorf("nothing is named %q; try search", in.Name)
}
