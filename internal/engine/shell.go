package engine

import (
	"cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// shellTools returns read_shell, if the host or a config that init has recorded asks for it,
// and this machine can hold it. A listing reports a table that gives no tool.
func (e *Engine) shellTools(hostAsks bool) ([]contract.Tool, error) {
	bounds := func() ([]workspace.Shell, error) { return e.Sources().shellBounds(hostAsks) }
	if _, err := bounds(); err != nil || !run.CanConfine() {
		return nil, nil
	}
	tool, err := shell.New(e.host, bounds)
	if err != nil {
		return nil, err
	}
	return []contract.Tool{tool}, nil
}

// shellBounds returns the tables that bind a call of read_shell. Both the recorded and the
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
