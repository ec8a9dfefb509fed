package policy

import (
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// Defaults reports whether the answer to a call comes from the key default alone: no rule, limit,
// mode or claim gives the same answer, in either file.
func (p *Policy) Defaults(r gate.Request) bool {
	s := p.current()
	call := rules.NewCall(r)
	answer := s.decide(call)
	for _, f := range s.Files {
		ruling := s.decideIn(f, call)
		if ruling.Effect == answer.Effect && ruling.Cause != rules.ByDefault {
			return false
		}
	}
	return answer.Cause == rules.ByDefault
}
