package policy

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

// A TestResult is the outcome of one [[test]] table.
type TestResult struct {
	Source        string       // "file:line"
	Request       gate.Request // with the tool as the test supposes it
	Want          gate.Effect
	WantEveryTime contract.Hint // whether it is to be a question that no grant answers, if the test says
	Got           Explanation

	// Supposed has each tool of the call and of its session that is not known, or that the test has
	// changed. If there is any, a real call may get another answer.
	Supposed []gate.Tool
}

// Passed reports whether the policy gave the expected answer.
func (r TestResult) Passed() bool {
	got := r.Got.Decision
	if got.Effect != r.Want {
		return false
	}
	return r.WantEveryTime == contract.Absent || r.WantEveryTime == contract.HintOf(got.EveryTime)
}

// Test decides the call of each [[test]] table. It runs no tool.
//
// A test starts from the known tool of its name or, if there is none, from a
// Declared tool with no claims, which reads paths as a known tool of its server does.
// What it supposes beyond that reaches only its own decision, and
// changes nothing of a known built-in. The error is that of a broken edit.
func (p *Policy) Test(known []gate.Tool) ([]TestResult, error) {
	s := p.current()
	byName := make(map[string]gate.Tool, len(known))
	for _, t := range known {
		byName[t.Name] = t
	}
	var results []TestResult
	for _, f := range s.Files {
		if f == s.Superseded {
			continue
		}
		for _, t := range f.Tests {
			r := t.Request(byName)
			results = append(results, TestResult{
				Source:        t.Source,
				Request:       r,
				Want:          t.Want,
				WantEveryTime: t.WantEveryTime,
				Got:           s.explain(r),
				Supposed:      t.Supposed(byName),
			})
		}
	}
	return results, s.fault
}
