package policy

import (
	"encoding/json"
)

// Mentions makes the policy a contracttest.Mentioner, so that generated requests meet
// its rules. It returns the names and patterns of tools and of principals, and
// each argument that a condition reads with each value beside it, as in {"path":"src"}.
func (p *Policy) Mentions() (tools, principals []string, args []json.RawMessage) {
	for _, f := range p.current().Files {
		principals = append(principals, f.Declared...)
		for _, r := range f.Rules {
			tools = append(tools, r.Tools...)
			if r.When != nil {
				args = append(args, r.When.Samples()...)
			}
		}
	}
	return tools, principals, args
}
