package policy

import (
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// A Condition is a compiled `when`, outside any policy: the scope of a grant. It sees
// what a rule's does, with the labels that tools have before any [[label]].
type Condition struct{ compiled *rules.Condition }

// ParseCondition type-checks a condition. root is the workspace, for within().
func ParseCondition(root, source string) (Condition, error) {
	compiled, err := rules.CompileCondition(root, source)
	return Condition{compiled}, err
}

// Holds reports whether the condition is surely true of a call, made by the given
// principal or by none. One that fails does not hold, and nor does the zero value.
func (c Condition) Holds(r gate.Request, principal string) bool {
	if c.compiled == nil {
		return false
	}
	value := rules.NewCall(r).Evaluate(c.compiled, rules.Viewpoint{Principal: principal})
	return value.Truth == rules.True
}
