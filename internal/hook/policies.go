package hook

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// usersRules returns the user's own, in the run of Claude Code that has started this process.
func usersRules(project string) *rules.Rules {
	return rules.Running(clients.Claude.Name, project).Read()
}

// recordedPolicy returns the one that setup showed, or nil if it has no record.
func recordedPolicy(p workspace.Places) (*policy.Policy, error) {
	record, found, err := clients.LoadRecord(p)
	if err != nil || !found {
		return nil, err
	}
	return parseRecorded(p, record)
}

func parseRecorded(p workspace.Places, record clients.Record) (*policy.Policy, error) {
	return policy.Parse(p.Root, workspace.PolicyFile+" as setup recorded it", []byte(record.Policy))
}

// presentPolicy returns the workspace's with the operator's. If the first can't be used, the
// operator's still binds, and is returned beside the error. A file that is not there is no error.
func presentPolicy(p workspace.Places) (*policy.Policy, error) {
	both, err := policy.Watch(p.Root, p.Path(workspace.PolicyFile), p.State.OperatorPolicy())
	if err == nil {
		return both, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if _, absent := os.Lstat(p.State.OperatorPolicy()); errors.Is(absent, fs.ErrNotExist) {
		return nil, err
	}
	operators, broken := policy.Watch(p.Root, p.State.OperatorPolicy(), "")
	return operators, cmp.Or(err, broken)
}

// AllowsByName reports whether a policy has an allow rule that names the tool, and matches the call.
func AllowsByName(p *policy.Policy, r gate.Request) bool {
	allows := func(m policy.Match) bool { return m.Matched && m.Effect == gate.Allow }
	return slices.ContainsFunc(naming(p, r, toolname.Join("any", "tool")), allows)
}

// NamesTool reports whether a policy has any rule that names the tool, and is not for every tool.
func NamesTool(p *policy.Policy, r gate.Request) bool {
	return len(naming(p, r, toolname.Join("any", "tool"))) > 0
}

// restrict returns the answer of the strictest deny or ask rule that names a tool which no serve
// has. A rule that also matches the name other is a general one, and is not about such tools.
func restrict(p *policy.Policy, r gate.Request, other string) (strictest Answer) {
	belowEveryCeiling := r
	belowEveryCeiling.Tool.Risk = contract.Low
	d := p.Decide(belowEveryCeiling)
	for _, m := range naming(p, r, other) {
		switch {
		case d.Effect == gate.Deny && d.Source == m.Source: // which a condition that fails does too
			return Answer{Effect: Deny, Reason: d.String(), Rule: m.Source}
		case m.Matched && m.Effect == gate.Deny:
			return Answer{Effect: Deny, Reason: "a deny rule matches (" + m.Source + ")", Rule: m.Source}
		case m.Matched && m.Effect == gate.Ask:
			reason := "an ask rule matches (" + m.Source + ")"
			if d.Source == m.Source {
				reason = d.String() // which names the command
			}
			strictest = Answer{Effect: Ask, Reason: reason, Rule: m.Source, Remedy: audit.ByPolicy}
		}
	}
	return strictest
}

// naming returns the rules whose tools match a call's name, and not the name other.
func naming(p *policy.Policy, r gate.Request, other string) []policy.Match {
	named := p.Explain(r).Rules
	r.Tool.Name = other
	general := p.Explain(r).Rules
	return slices.DeleteFunc(named, func(m policy.Match) bool {
		return slices.ContainsFunc(general, func(g policy.Match) bool { return g.Source == m.Source })
	})
}
