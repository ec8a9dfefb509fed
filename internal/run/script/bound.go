package script

import (
	"encoding/json"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
)

// checkVariables refuses a manifest that names a variable beyond the host's bound, if it has one.
func (s *Script) checkVariables() error {
	if s.host.Bound == nil {
		return nil
	}
	process, err := json.Marshal(s.Process)
	if err != nil {
		return err
	}
	texts := [][]byte{process, s.Contract.Spec().Input}
	for _, c := range s.Witness {
		texts = append(texts, c.Input, rawjson.Quote(c.Expect))
	}
	return s.host.Bound.AdmitVariables(texts...)
}

// CheckBound refuses a script that could not start within the host's bound, if it has one.
// The answer is never kept: it depends on where links lead, which no stamp of ours follows.
func (s *Script) CheckBound(view *ledger.View) error {
	if s.host.Bound == nil {
		return nil
	}
	return s.host.AdmitRecipe(s.Contract, s.Judge(view).Build)
}

// holdToBound refuses a start that goes beyond the host's bound, now or after any wait for its turn.
func (s *Script) holdToBound(p run.Placement, cmd *proc.Cmd) error {
	if s.host.Bound == nil {
		return nil
	}
	profile, scratch, other := cmd.Confine, cmd.Scratch, cmd.Recheck
	admit := func() error {
		if err := s.host.AdmitStart(p, profile, scratch); err != nil {
			return judge.Withheld(s.Contract.Name(), err)
		}
		return nil
	}
	cmd.Recheck = func() error {
		if err := admit(); err != nil || other == nil {
			return err
		}
		return other()
	}
	return admit()
}
