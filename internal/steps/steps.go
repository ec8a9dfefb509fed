// Package steps is what a dispatcher is told of the built-in shell, which is one tool to a
// model and three to a gate. It is apart from both, so that a dispatcher links no sandbox.
package steps

import "github.com/toolgrade/toolgrade/contract"

// A Shell has a tool for each step of a call. Each has a contract of its own, so that a
// gate, the barrier and a session see the power with which the command then runs.
type Shell struct {
	// Read holds the command to reading. It fails with [*NotARead] unless it printed what bash would have.
	Read contract.Tool
	// Writer is the tool that a model is offered. It must also be among the dispatcher's own.
	Writer contract.Tool
	// Unconfined has Writer's name, and requires approval. Its Check fails where the host allows no such call.
	Unconfined contract.Tool

	// Allows says, in words for a question, all that Writer or Unconfined may do.
	Allows func(unconfined bool) []string
	// Patterns returns those of a grant that would answer a call and others like it. They hold none of its data.
	Patterns func(args []byte) []string
}

// A Source is a dispatcher's catalog that may have a shell. Only a workspace's is one.
type Source interface {
	ShellSteps() *Shell // nil for none
}

// UnconfinedKey is the argument by which a call asks for [Shell.Unconfined].
const UnconfinedKey = "unconfined"

// NotARead is the failure of a command that was stopped, or whose output is not what bash would have printed.
type NotARead struct {
	Why                  string   // in words
	Writes, Reads, Hosts []string // what it was refused, as far as it got
	PathSaysAll          bool     // Why adds nothing to those lists

	// Beyond is nil if the writer may do all of that. Otherwise it says what the writer lacks.
	Beyond error
}

func (e *NotARead) Error() string { return e.Why }
