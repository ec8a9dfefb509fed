package policy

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

	networkNames = []string{contract.NetworkOpen: "open", contract.NetworkListed: "listed", contract.NetworkReads: "reads", contract.NetworkNone: "none"}
	writesNames  = []string{contract.WritesAny: "any", contract.WritesListed: "listed", contract.WritesNone: "none"}

	ruleReasons = [...]string{gate.Deny: "a deny rule matches", gate.Ask: "an ask rule matches", gate.Allow: "an allow rule matches"}
)

func parse(root, name string, data []byte) (*file, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	t, err := tomlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	t.Only("ceiling", "default", "principals", "rule", "label", "test")
	if len(t.Keys()) == 0 { // as a file is for a moment while an editor saves it
		t.Fail("", hint.Wrap(errors.New("the policy is empty"), `add a line such as default = "ask"`))
	}
	f := &file{name: name, root: root, limits: *parseLimits(t, ""), labels: parseLabels(t.Tables("label"))}

	effect, source := gate.Ask, name
	if t.Has("default") {
		effect, source = parseEffect(t, "default"), t.Source("default")
	}
	f.fallback = newVerdict(byDefault, effect, "the default is "+effect.String(), source)
	f.planDenies = newVerdict(byPlan, gate.Deny, "the default is deny, and no rule that names plan mode matches", source)

	principals := t.Table("principals")
	for _, name := range principals.Keys() {
		if name == "" {
			principals.Fail(name, hint.Wrap(errors.New("a principal has no name"), "name it, as in [principals.verifier]"))
		}
		own := principals.Table(name)
		own.Only("ceiling", "read_only")
		f.principals.add(name, parseLimits(own, " of the principal "+text.Line(text.Clip(name, 80))))
		f.declared = append(f.declared, name)
	}
	conditions := &compiler{root: root}
	for i, table := range t.Tables("rule") {
		r := parseRule(table, conditions)
		if t.Err() != nil {
			break
		}
		r.order = i
		f.rules = append(f.rules, r)
		for _, pattern := range r.tools {
			f.byTool.add(pattern, r)
		}
	}
	for _, table := range t.Tables("test") {
		f.tests = append(f.tests, parseTest(table))
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

func parseEffect(t tomlfile.Table, key string) gate.Effect {
	switch t.Choice(key, "allow", "ask", "deny") {
	case "allow":
		return gate.Allow
	case "ask":
		return gate.Ask
	}
	return gate.Deny
}

// parseRisk returns zero for an absent key.
func parseRisk(t tomlfile.Table, key string) contract.Risk {
	return contract.Low + contract.Risk(slices.Index(riskNames, t.Choice(key, riskNames...)))
}

func parseLimits(t tomlfile.Table, owner string) *limits {
	l := &limits{Limits: gate.Limits{Ceiling: parseRisk(t, "ceiling"), ReadOnly: t.Bool("read_only")}}
	for c := range possible.all() {
		if reason := (gate.Limits{ReadOnly: l.ReadOnly}).Refuses(c.tool()); reason != "" {
			l.refusals[c] = newVerdict(byFence, gate.Deny, reason+owner, t.Source("read_only"))
		} else if reason := l.Refuses(c.tool()); reason != "" {
			l.refusals[c] = newVerdict(byCeiling, gate.Deny, reason+owner, t.Source("ceiling"))
		}
	}
	return l
}

// names returns a list that, if it is there, has something in it.
func names(t tomlfile.Table, key string) []string {
	list := t.Strings(key)
	if t.Has(key) && len(list) == 0 {
		t.Fail(key, hint.Wrap(fmt.Errorf("%s is empty, so it would match nothing", key), "list at least one, or remove the table"))
	}
	for _, name := range list {
		if name == "" || name != strings.TrimSpace(name) {
			t.Fail(key, hint.Wrap(fmt.Errorf("%s has %q, which is empty or has space around it", key, text.Clip(name, 80)), "write the bare name"))
		}
	}
	return list
}

func parseRule(t tomlfile.Table, conditions *compiler) *rule {
	t.Only("effect", "tools", "principals", "modes", "min_risk", "max_risk", "provenance", "trusted_read_only", "when", "always", "reason")
	t.Need("effect", `"allow"`)
	t.Need("tools", `["*"]`)
	r := &rule{cells: possible, tools: names(t, "tools"), principals: names(t, "principals")}
	slices.Sort(r.principals)
	r.principals = slices.Compact(r.principals)

	effect := parseEffect(t, "effect")
	r.verdict = *newVerdict(byRule, effect, ruleReasons[effect], t.Source(""))
	r.rule, r.EveryTime = r, t.Bool("always")
	if r.EveryTime && effect != gate.Ask {
		t.Fail("always", hint.Wrap(errors.New("always is for an ask rule"), `remove it, or write effect = "ask"`))
	}
	if reason := t.String("reason"); reason != "" {
		r.Reason += ": " + text.Line(text.Clip(reason, 300))
	}

	narrow := func(key string, keep func(cell) bool) {
		if t.Has(key) {
			kept := possible.where(keep)
			r.keys, r.cells = append(r.keys, selector{key, kept}), r.cells&kept
		}
	}
	names(t, "modes")
	modes, level := t.Choices("modes", modeNames...), t.Choice("provenance", levelNames...)
	lowest, highest, readOnly := parseRisk(t, "min_risk"), parseRisk(t, "max_risk"), t.Bool("trusted_read_only")
	plan, ordinary := slices.Contains(modes, "plan"), slices.Contains(modes, "default")
	narrow("modes", func(c cell) bool { return c.plan() && plan || !c.plan() && ordinary })
	narrow("min_risk", func(c cell) bool { return c.risk() >= lowest })
	narrow("max_risk", func(c cell) bool { return c.risk() <= highest })
	narrow("provenance", func(c cell) bool { return c.level().String() == level })
	narrow("trusted_read_only", func(c cell) bool { return c.readOnly() == readOnly })
	r.opens = r.cells.where(func(c cell) bool { return plan || !c.held() })

	if source := t.String("when"); t.Has("when") && t.Err() == nil {
		var err error
		r.when, err = conditions.compile(source)
		t.Fail("when", err)
	}
	return r
}
