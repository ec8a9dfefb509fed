package policy

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// A Policy is a [gate.Gate] and a [gate.Limiter], safe for concurrent use.
// The zero value denies every call.
type Policy struct {
	fixed *stack
	live  *watcher
}

// A stack is the files in force at one moment. The strictest answer wins.
type stack struct {
	rules.FileSet
	fault   error // why Files is empty
	refusal *rules.Ruling
}

var noPolicy = broken(errNoPolicy, "")

func (p *Policy) current() *stack {
	switch {
	case p == nil:
	case p.fixed != nil:
		return p.fixed
	case p.live != nil:
		return p.live.current()
	}
	return noPolicy
}

// Parse reads a policy. The name is for messages, and root is the folder against
// which within() resolves a relative path. Every condition is type-checked here.
func Parse(root, name string, data []byte) (*Policy, error) {
	f, err := rules.Parse(root, name, data)
	if err != nil {
		return nil, err
	}
	return &Policy{fixed: &stack{FileSet: rules.FileSet{Files: []*rules.File{f}}}}, nil
}

// JSONSchema returns the keys of a policy as a JSON Schema, for an editor.
func JSONSchema() []byte { return tomlfile.Schema("A toolgrade policy", rules.Keys) }

// Decide answers one call. A chain of principals gets the strictest of the answers
// that each would get alone. A decision that meets no condition and no commands allocates nothing.
func (p *Policy) Decide(r gate.Request) gate.Decision {
	return p.current().decide(rules.NewCall(r)).Decision
}

// Limits composes every ceiling and fence that applies to a chain of principals.
// While an edit is broken they are the strictest there are.
func (p *Policy) Limits(principals []string) gate.Limits {
	s := p.current()
	if s.fault != nil {
		return gate.Limits{Ceiling: contract.Low, ReadOnly: true}
	}
	var l gate.Limits
	for _, f := range s.Files {
		l = l.Narrow(f.Limits.Limits)
		for _, name := range principals {
			f.Principals.Visit(name, func(own *rules.Limits) { l = l.Narrow(own.Limits) })
		}
	}
	return l
}
