package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/steps"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// shellTools returns read_shell and shell, each if the host or a config that init has recorded asks
// for it, and this machine can hold it. A listing reports a table that gives no tool.
func (e *Engine) shellTools(c Config) ([]contract.Tool, *steps.Shell, error) {
	bounds := func() ([]workspace.Shell, error) {
		tables, err := e.Sources().shellBounds(c.ReadShell || c.Shell)
		for i := range tables {
			if c.Shell && tables[i].Writes == nil {
				tables[i].Writes = []string{"${workspace}"}
			}
		}
		return tables, err
	}
	tables, err := bounds()
	if err != nil || !run.CanConfine() {
		return nil, nil, nil
	}
	reader, err := shell.New(e.host, bounds)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(tables, func(table workspace.Shell) bool { return table.Writes == nil }) {
		return []contract.Tool{reader}, nil, nil
	}
	if err := e.host.CheckFolder(); err != nil {
		return nil, nil, err
	}
	whole, err := shell.NewSteps(e.host, bounds, reader)
	if err != nil {
		return nil, nil, fmt.Errorf("[shell]: %w", err)
	}
	return []contract.Tool{reader, whole.Writer}, whole, nil
}

// Shells returns the standings of read_shell and shell, if the workspace has them. They need no entry in the ledger.
func (e *Engine) Shells() (standings []judge.Standing) {
	for _, tool := range e.shells {
		standings = append(standings, judge.Standing{Tool: tool, Source: "[shell]", Status: standing.Enabled, Confined: true})
	}
	return standings
}

// shellBounds returns the tables that bind a command. Both the recorded and the
// present one do, so that an edit can narrow the shell and never widen it.
func (src *Sources) shellBounds(hostAsks bool) ([]workspace.Shell, error) {
	recorded, present := src.shell.Recorded, src.shell.Present
	switch {
	case src.Err != nil:
		return nil, src.Err
	case recorded != nil && present != nil:
		return []workspace.Shell{*recorded, *present}, nil
	case !hostAsks:
		return nil, workspace.ErrNoShell
	}
	// The host asks for the default, which a table that is in one place only can narrow.
	return []workspace.Shell{{}, *cmp.Or(recorded, present, new(workspace.Shell))}, nil
}

// DescribeShells returns the tools that a [shell] table adds, as a gate sees them. table may be nil.
func DescribeShells(table *workspace.Shell) []gate.Tool {
	if table == nil {
		return nil
	}
	return shell.Describe(table)
}

// ShellSteps implements [steps.Source].
func (e *Engine) ShellSteps() *steps.Shell { return e.shellSteps }
