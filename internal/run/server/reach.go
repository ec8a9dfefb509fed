package server

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ordinaryPower confines all of a server that says what it writes. Until its tools are
// enabled that only restricts.
func ordinaryPower(spec launch.Process) run.Power {
	if spec.Writes != nil && run.CanConfine() {
		return run.Writer
	}
	return run.Unconfined
}

// instanceFor returns the instance that serves a tool. A claim alone does not lead to the reader.
func (s *Server) instanceFor(j *judge.Judgement) *instance {
	if !j.Trusted() {
		return s.ordinary
	}
	return s.instanceWith(run.PowerFor(j.Contract, j.RunsConfined))
}

// signed reports whether an approver has signed a recipe's reach, for any of its tools.
func (a approvals) signed(sum judge.RecipeSum) bool {
	return a.counting[version{sum, run.Confined}] || a.counting[version{sum, run.Writer}]
}

// outgrown reports whether a confined process has another reach than a new one would get.
// The kernel's rules are fixed at the start, so only a restart mends that.
func (s *Server) outgrown(r *life) bool {
	if r.Power == run.Unconfined || r.process == nil {
		return false
	}
	if r.process.Stale() || !slices.Equal(r.hidden, s.host.Hidden()) {
		return true
	}
	if r.Power != run.Writer {
		return false
	}
	view, err := s.host.Ledger.View()
	if err != nil {
		return false
	}
	signedNow := s.approvals(view).counting[version{r.Sum, r.Power}]
	return r.Signed != signedNow
}

// CheckKeys returns why a key of the entry's reach can't take effect on any of its tools, or nil.
func (s *Server) CheckKeys(tools []contract.ToolContract) error {
	spec := s.Entry.Process
	reads := func(c contract.ToolContract) bool { return s.Entry.Declare(c).Claims().ReadOnly == contract.Yes }
	if keys := spec.ReachKeys(); len(keys) > 0 && spec.Writes == nil && !slices.ContainsFunc(tools, reads) {
		return run.Unheld(keys, "a server that has no read-only tool and no writes")
	}
	return run.CheckSandbox(spec)
}
