package policy

import (
	"fmt"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/mention"
)

// Mentions is for the laws of package contracttest. It returns the policy itself, which tells it from a
// gate that embeds it; what each rule and table speaks of; and, for each policy among the other gates,
// a call for which [Diff] finds this one wider.
func (p *Policy) Mentions(others ...gate.Gate) (self gate.Gate, topics []mention.Topic, wider []gate.Request) {
	everyTool := []string{"*"}
	for _, f := range p.current().Files {
		for _, r := range f.Rules {
			topics = append(topics, r.Topic())
		}
		for _, name := range f.Declared {
			text := name
			f.Principals.Visit(name, func(l *rules.Limits) { text += fmt.Sprint(l.Limits) })
			topics = append(topics, mention.Topic{Text: text, Tools: everyTool, Principals: []string{name}})
		}
		for _, label := range f.Labels.All {
			topics = append(topics, label.Topics()...)
		}
	}
	for _, other := range others {
		if before, ok := other.(*Policy); ok && before != p {
			if d := Diff(before, p); d.Verdict == Wider {
				wider = append(wider, d.Call)
			}
		}
	}
	return p, topics, wider
}
