package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

var (
	riskNames  = []string{"low", "medium", "high", "destructive"}
	levelNames = []string{"declared", "trusted"}
	modeNames  = []string{"default", "plan"}

	networkNames = []string{
		contract.NetworkOpen:   "open",
		contract.NetworkListed: "listed",
		contract.NetworkReads:  "reads",
		contract.NetworkNone:   "none",
	}
	writesNames = []string{contract.WritesAny: "any", contract.WritesListed: "listed", contract.WritesNone: "none"}

	ruleReasons = [...]string{
		gate.Deny:  "a deny rule matches",
		gate.Ask:   "an ask rule matches",
		gate.Allow: "an allow rule matches",
	}
)

// Parse compiles a policy file. The name is for messages, and root is the workspace, for within().
func Parse(root, name string, data []byte) (*File, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	t, err := tomlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	t.Check(Keys)
	if len(t.Keys()) == 0 { // as a file is for a moment while an editor saves it
		t.Fail("", hint.Wrap(errors.New("the policy is empty"), `add a line such as default = "ask"`))
	}
	f := &File{Name: name, Root: root, Limits: *parseLimits(t, ""), Labels: parseLabels(t.Tables("label"))}

	effect, source := gate.Ask, name
	if t.Has("default") {
		effect, source = parseEffect(t, "default"), t.Source("default")
	}
	f.Fallback = NewRuling(ByDefault, effect, "the default is "+effect.String(), source)
	f.planDenies = NewRuling(ByPlan, gate.Deny, "the default is deny, and no rule that names plan mode matches", source)

	principals := t.Table("principals")
	for _, name := range principals.Keys() {
		if name == "" {
			principals.Fail(name, hint.Wrap(errors.New("a principal has no name"), "name it, as in [principals.verifier]"))
		}
		own := principals.Table(name)
		f.Principals.Add(name, parseLimits(own, " of the principal "+text.Line(text.Clip(name, 80))))
		f.Declared = append(f.Declared, name)
	}
	conditions := &compiler{root: root}
	for i, table := range t.Tables("rule") {
		r := parseRule(table, conditions)
		if t.Err() != nil {
			break
		}
		r.Order = i
		f.Rules = append(f.Rules, r)
		for _, pattern := range r.Tools {
			f.ByTool.Add(pattern, r)
		}
	}
	for _, table := range t.Tables("test") {
		f.Tests = append(f.Tests, parseTest(table))
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

func parseEffect(t tomlfile.Table, key string) gate.Effect {
	switch t.Choice(key) {
	case "allow":
		return gate.Allow
	case "ask":
		return gate.Ask
	}
	return gate.Deny
}

// parseRisk returns zero for an absent key.
func parseRisk(t tomlfile.Table, key string) contract.Risk {
	return contract.Low + contract.Risk(slices.Index(riskNames, t.Choice(key)))
}

func parseLimits(t tomlfile.Table, owner string) *Limits {
	l := &Limits{Limits: gate.Limits{Ceiling: parseRisk(t, "ceiling"), ReadOnly: t.Bool("read_only")}}
	for c := range PossibleCells.All() {
		if reason := (gate.Limits{ReadOnly: l.ReadOnly}).Refuses(c.tool()); reason != "" {
			l.refusals[c] = NewRuling(ByFence, gate.Deny, reason+owner, t.Source("read_only"))
		} else if reason := l.Refuses(c.tool()); reason != "" {
			l.refusals[c] = NewRuling(ByCeiling, gate.Deny, reason+owner, t.Source("ceiling"))
		}
	}
	return l
}

// names returns a list in which each is a bare name.
func names(t tomlfile.Table, key string) []string {
	list := t.Strings(key)
	for _, name := range list {
		if name == "" || name != strings.TrimSpace(name) {
			err := fmt.Errorf("%s has %q, which is empty or has space around it", key, text.Clip(name, 80))
			t.Fail(key, hint.Wrap(err, "write the bare name"))
		}
	}
	return list
}

func parseRule(t tomlfile.Table, conditions *compiler) *Rule {
	r := &Rule{Cells: PossibleCells, Tools: names(t, "tools"), Principals: names(t, "principals")}
	slices.Sort(r.Principals)
	r.Principals = slices.Compact(r.Principals)

	effect := parseEffect(t, "effect")
	r.Ruling = *NewRuling(ByRule, effect, ruleReasons[effect], t.Source(""))
	r.Rule = r
	r.EveryTime = t.Bool("always")
	if r.EveryTime && effect != gate.Ask {
		t.Fail("always", hint.Wrap(errors.New("always is for an ask rule"), `remove it, or write effect = "ask"`))
	}
	if reason := t.String("reason"); reason != "" {
		r.Reason += ": " + text.Line(text.Clip(reason, 300))
	}

	narrow := func(key string, keep func(Cell) bool) {
		if t.Has(key) {
			kept := PossibleCells.Where(keep)
			r.Keys = append(r.Keys, Selector{Key: key, Cells: kept})
			r.Cells &= kept
		}
	}
	modes := t.Choices("modes")
	level := t.Choice("provenance")
	lowest, highest := parseRisk(t, "min_risk"), parseRisk(t, "max_risk")
	readOnly := t.Bool("trusted_read_only")
	plan := slices.Contains(modes, "plan")
	narrow("modes", func(c Cell) bool { return slices.Contains(modes, c.Mode().String()) })
	narrow("min_risk", func(c Cell) bool { return c.Risk() >= lowest })
	narrow("max_risk", func(c Cell) bool { return c.Risk() <= highest })
	narrow("provenance", func(c Cell) bool { return c.Level().String() == level })
	narrow("trusted_read_only", func(c Cell) bool { return c.ReadOnly() == readOnly })
	r.Opens = r.Cells.Where(func(c Cell) bool { return plan || !c.held() })

	r.Commands = parseCommands(t, effect)
	if source := t.String("when"); t.Has("when") && t.Err() == nil {
		var err error
		r.When, err = conditions.compile(source)
		t.Fail("when", err)
	}
	return r
}
