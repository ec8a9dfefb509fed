package shell

import (
	"path"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// RunsOnlyLast reports whether a text runs a program in its last statement, alone or in a
// pipeline, and nowhere else. If that program has run, the text has then come to its end.
func RunsOnlyLast(text, program string) bool {
	statements, err := parse(text)
	if err != nil || len(statements) == 0 {
		return false
	}
	var calls []*syntax.CallExpr
	for _, statement := range statements {
		for node := range syntax.Preorder(statement) {
			if call, ok := node.(*syntax.CallExpr); ok && names(call, program) {
				calls = append(calls, call)
			}
		}
	}
	return len(calls) == 1 && isInPipeline(calls[0], statements[len(statements)-1])
}

// names looks at every word, since the program may follow a wrapper such as exec or xargs.
func names(call *syntax.CallExpr, program string) bool {
	return slices.ContainsFunc(call.Args, func(word *syntax.Word) bool { return path.Base(word.Lit()) == program })
}

func isInPipeline(call *syntax.CallExpr, statement *syntax.Stmt) bool {
	pipe, ok := statement.Cmd.(*syntax.BinaryCmd)
	if !ok {
		return statement.Cmd == call
	}
	isPipe := pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll
	return isPipe && (isInPipeline(call, pipe.X) || isInPipeline(call, pipe.Y))
}
