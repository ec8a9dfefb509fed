package adopt

import (
	"errors"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

// checkEditable refuses a target whose keys are not in a file of the workspace.
func checkEditable(e *engine.Engine, t engine.Target) error {
	if e.IsSupplied(t) {
		return errors.New("it is in the service's own files, which are not edited from here")
	}
	return nil
}

// editedProcess returns the keys of a script's manifest as an edit would leave it, or why they could not be used.
func editedProcess(t engine.Target, data []byte) (launch.Process, error) {
	m, err := manifest.Decode(t.Script.Source, data)
	if err != nil {
		return launch.Process{}, err
	}
	return m.Process, run.CheckKeys(m.Process, m.Contract.Claims().ReadOnly == contract.Yes)
}
