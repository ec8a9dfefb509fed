package policy

import (
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Label is one of a tool's three labels, with where it comes from.
type Label struct {
	Name    string `json:"name"` // "private", "untrusted" or "sends"
	Value   bool   `json:"value"`
	Because string `json:"because"`
}

// Labels returns a tool's labels as the workspace's conditions see them.
func (p *Policy) Labels(t gate.Tool) []Label { return p.current().labels(t) }

func (s *stack) labels(t gate.Tool) (labels []Label) {
	var workspace rules.Labelling
	if len(s.Files) > 0 {
		workspace = s.Labelling(s.Files[len(s.Files)-1])
	}
	for l := range rules.LabelCount {
		has, because := workspace.Has(l, t.Name, t.Labels()), labelGround(l, t)
		if table := workspace.Table(l, t.Name); table != nil {
			because = "the [[label]] at " + table.Source
		}
		if s.Operator != nil && s.Labelling(s.Operator).Has(l, t.Name, t.Labels()) != has {
			because += fmt.Sprintf("; for the operator's policy it is %t", !has)
		}
		labels = append(labels, Label{Name: rules.LabelNames[l], Value: has, Because: because})
	}
	return labels
}

// labelGround says why the label is what [gate.Tool.Labels] makes it.
func labelGround(l rules.LabelKind, t gate.Tool) string {
	byReach := t
	byReach.Builtin = false
	switch {
	case t.Provenance != provenance.Trusted:
		return "a declared tool's claims rule nothing out"
	case !l.In(byReach.Labels()):
		also := [rules.LabelCount]string{rules.Private: " and reads = []", rules.Sends: " and no writes"}
		return "its enforced reach has no network" + also[l]
	case !l.In(t.Labels()):
		return "it is built in, and its definition rules that out"
	case t.Builtin:
		return "it is built in, and its definition does not rule that out"
	case !t.Confined:
		return "it is not confined"
	case t.Reach.Network != contract.NetworkNone:
		return "its reach has the network (" + t.Reach.Network.String() + ")"
	case l == rules.Sends:
		return "its reach has writes (" + t.Reach.Writes.String() + ")"
	}
	return "it can read the user's files"
}
