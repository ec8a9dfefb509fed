package policy

import (
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

func init() {
	rulebook.Of = bookOf
	rulebook.Compile = compileCondition
}

func compileCondition(root, source string) (rulebook.Condition, error) {
	compiled, err := rules.CompileCondition(root, source)
	if err != nil {
		return nil, err
	}
	return func(r gate.Request, principal string) bool {
		return rules.NewCall(r).Evaluate(compiled, rules.Viewpoint{Principal: principal}).Truth == rules.True
	}, nil
}

// A book is a [rulebook.Book].
type book struct{ policy *Policy }

func bookOf(g gate.Gate) rulebook.Book {
	if p, isPolicy := g.(*Policy); isPolicy {
		return book{p}
	}
	return nil
}

func (b book) Defaults(r gate.Request) bool {
	s := b.policy.current()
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

func (b book) Forbids(name string) (gate.Decision, bool) {
	s := b.policy.current()
	if s.fault != nil {
		return s.refusal.Decision, true
	}
	for _, f := range s.Files {
		for _, r := range f.Rules {
			if r.Effect == gate.Deny && r.Names(name) {
				return r.Decision, true
			}
		}
	}
	return gate.Decision{}, false
}

func (b book) ReadsTyped() bool {
	return slices.ContainsFunc(b.policy.current().Files, (*rules.File).ReadsTyped)
}

func (b book) Topics() (topics []rulebook.Topic) {
	for _, f := range b.policy.current().Files {
		for _, r := range f.Rules {
			topics = append(topics, r.Topic())
		}
		for _, name := range f.Declared {
			text := name
			f.Principals.Visit(name, func(l *rules.Limits) { text += fmt.Sprint(l.Limits) })
			topics = append(topics, rulebook.Topic{Text: text, Tools: []string{"*"}, Principals: []string{name}})
		}
		for _, label := range f.Labels.All {
			topics = append(topics, label.Topics()...)
		}
	}
	return topics
}

func (b book) Widening(than gate.Gate) (gate.Request, bool) {
	before, isPolicy := than.(*Policy)
	if !isPolicy || before == b.policy {
		return gate.Request{}, false
	}
	d := Diff(before, b.policy)
	return d.Call, d.Verdict == Wider
}
