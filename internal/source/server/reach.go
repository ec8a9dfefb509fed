package server

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ordinaryPower confines all of a server that says what it writes. Until its tools are
// enabled that only restricts.
func ordinaryPower(spec launch.Process) source.Power {
	if spec.Writes != nil && source.CanConfine() {
		return source.Writer
	}
	return source.Unconfined
}

// instanceFor returns the instance that serves a tool. A claim alone does not lead to the reader.
func (s *Server) instanceFor(j *source.Judgement) *instance {
	if !j.Trusted() {
		return s.ordinary
	}
	return s.instanceWith(source.PowerFor(j.Contract, j.Confined))
}

// signed reports whether an approver has signed a recipe's reach, for any of its tools.
func (a approvals) signed(sum source.RecipeSum) bool {
	return a.counting[version{sum, source.Confined}] || a.counting[version{sum, source.Writer}]
}

// SignedProcesses returns the entry as each enablement that counts has it.
func (s *Server) SignedProcesses() []launch.Process {
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil // nothing counts
	}
	return s.approvals(view).processes
}

// outgrown reports whether a confined process has another reach than a new one would get.
// The kernel's rules are fixed at the start, so only a restart mends that.
func (s *Server) outgrown(r *run) bool {
	if r.Power == source.Unconfined || r.process == nil {
		return false
	}
	if r.process.Stale() || !slices.Equal(r.hidden, s.host.Hidden()) {
		return true
	}
	view, err := s.host.Ledger.View()
	return err == nil && r.Power == source.Writer && r.Signed != s.approvals(view).counting[version{r.Sum, r.Power}]
}

// CheckKeys returns why a key of the entry's reach can't take effect on any of its tools, or nil.
func (s *Server) CheckKeys(tools []contract.ToolContract) error {
	spec := s.Entry.Process
	reads := func(c contract.ToolContract) bool { return s.Declare(c).Claims().ReadOnly == contract.Yes }
	if keys := spec.ReachKeys(); len(keys) > 0 && spec.Writes == nil && !slices.ContainsFunc(tools, reads) {
		return source.Unheld(keys, "a server that has no read-only tool and no writes")
	}
	return source.CheckSandbox(spec)
}
