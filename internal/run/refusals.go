package run

import (
	"fmt"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// Refusals puts into words what the sandbox refused a process, less what its recipe tolerates.
func (p Placement) Refusals(attempts []confine.Attempt) (refusals []string) {
	for _, a := range attempts {
		isTolerated := witness.Tolerates(p.Process.Tolerate, p.Vars, a) || witness.Tolerates(p.Tolerated, p.Vars, a)
		if !a.IsRead() && !isTolerated {
			words := a.Op + " " + disk.Short(p.Vars.Workspace, a.Target)
			if a.Why != "" {
				words += ": " + a.Why
			}
			refusals = append(refusals, p.Vars.Redact(words))
		}
	}
	return refusals
}

// Account adds to a call's outcome what was refused during it. A trusted tool that tries
// to write has shown something about itself, even if it then reports success.
func (h *Host) Account(tool string, refusals []string, result contract.Result, err error) (contract.Result, error) {
	if len(refusals) == 0 && witness.WroteDatabase(result, err) {
		refusals = []string{witness.DatabaseWrite}
	}
	if len(refusals) == 0 {
		return result, err
	}
	result.Refused = refusals
	// Many tools report a failure as their answer, in which a refusal would pass for a fault of the service.
	answersWithAFailure := result.Structured == nil && witness.BlamesTheNetwork(result.Text)
	if err == nil && !answersWithAFailure {
		h.Logger.Warn("the sandbox refused what a tool tried", "tool", tool, "refused", refusals)
		return result, nil
	}
	name := text.Word(tool)
	next := hint.Step{
		Host: "it is never run with more power; if it should do that, the user can adopt it with more reach, " +
			"or return it to Declared, where it asks",
		Terminal: "it is never run with more power; if it should do that, run `toolgrade adopt " + name + "` with this " +
			"input to give it more reach, or `toolgrade revoke " + name + " --to-declared` to have it ask",
	}
	// A model is not told of those commands, so the log is where its user finds them.
	h.Logger.Warn("a tool failed after the sandbox refused what it tried",
		"tool", tool, "refused", refusals, "next", h.Audience.Choose(next))
	first := strings.Join(refusals[:min(len(refusals), 3)], "; ")
	if err == nil {
		result.Text += "\n[the sandbox refused: " + text.Line(first) + "; " + next.Host + "]\n"
		result.MCP = nil // which lacks the note
		return result, nil
	}
	return result, hint.With(fmt.Errorf("%w (%s): %w", contract.ErrWriteRefused, first, err), next)
}
