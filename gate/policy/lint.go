package policy

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/lint"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// Lint finds patterns that match none of the known tools, rules that can never
// decide, allow rules that rest on a Declared tool's own claim, and path rules that
// another tool or a parent folder gets around. The operator's
// policy serves many workspaces, so its patterns need not match a tool of this one.
// If known is nil, no pattern is checked. Given the tools' contracts too, it
// finds a rule with commands on a tool that has no such argument.
func (p *Policy) Lint(known []gate.Tool, contracts ...contract.ToolContract) []contract.Problem {
	s := p.current()
	if s.fault != nil {
		return []contract.Problem{{
			Severity: contract.SeverityWarning,
			Source:   s.refusal.Source,
			Message:  s.refusal.Reason,
			Hint:     hint.Host.Next(s.fault),
		}}
	}
	return lint.Check(&s.FileSet, &Policy{fixed: s}, known, contracts)
}
