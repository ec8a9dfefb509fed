package rules

import (
	"errors"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A LabelKind is one of the three in [gate.Labels].
type LabelKind uint8

// The labels, and their number.
const (
	Private LabelKind = iota
	Untrusted
	Sends
	LabelCount
)

// LabelNames are the keys of a [[label]], and the fields of tool and session.
var LabelNames = []string{Private: "private", Untrusted: "untrusted", Sends: "sends"}

// In reports whether the label is among those.
func (l LabelKind) In(labels gate.Labels) bool {
	return [LabelCount]bool{labels.Private, labels.Untrusted, labels.Sends}[l]
}

// A LabelTable is one [[label]]: what the policy's author knows of some tools.
type LabelTable struct {
	Source string
	Tools  []string
	says   [LabelCount]contract.Hint
}

// LabelTables are those of one file.
type LabelTables struct {
	All    []*LabelTable
	byTool Index[*LabelTable]
}

func parseLabels(tables []tomlfile.Table) (labels LabelTables) {
	for _, t := range tables {
		table := &LabelTable{Source: t.Source(""), Tools: names(t, "tools")}
		for l, name := range LabelNames {
			table.says[l] = parseHint(t, name)
		}
		if table.says == [LabelCount]contract.Hint{} {
			t.Fail("", hint.Wrap(errors.New("the label says nothing"), "add private, untrusted or sends, as true or false"))
		}
		labels.All = append(labels.All, table)
		for _, pattern := range table.Tools {
			labels.byTool.Add(pattern, table)
		}
	}
	return labels
}

// A Labelling is the files whose [[label]] tables a condition sees: its own, and the
// operator's. A workspace is within an agent's reach, so the operator's never sees a workspace's.
type Labelling struct{ Own, operator *File }

// Labelling returns the labels that the conditions of f see.
func (s *FileSet) Labelling(f *File) Labelling { return Labelling{f, s.Operator} }

// Table returns the [[label]] that settles a tool's label, or nil. Where they differ, true wins.
func (by Labelling) Table(l LabelKind, tool string) (settles *LabelTable) {
	for _, f := range []*File{by.operator, by.Own} {
		if f == nil {
			continue
		}
		f.Labels.byTool.Visit(tool, func(t *LabelTable) {
			if t.says[l] == contract.Absent {
				return
			}
			overrules := settles != nil && settles.says[l] == contract.No && t.says[l] == contract.Yes
			if settles == nil || overrules {
				settles = t
			}
		})
	}
	return settles
}

// Has reports whether a tool has the label, given those that its facts leave it.
func (by Labelling) Has(l LabelKind, tool string, byFacts gate.Labels) bool {
	if t := by.Table(l, tool); t != nil {
		return t.says[l] == contract.Yes
	}
	return l.In(byFacts)
}

// LabelNamed returns the label that a field of tool or session stands for.
func LabelNamed(field string) (LabelKind, bool) {
	i := slices.Index(LabelNames, field)
	return LabelKind(i), i >= 0
}
