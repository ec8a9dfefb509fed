package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/provenance"
)

// An Explanation is a decision with everything behind it. Its texts are for people,
// and safe to print.
type Explanation struct {
	Decision gate.Decision // what [Policy.Decide] returns
	Rules    []Match       // every rule whose tools match the name, in the order of the files
	Changes  []string      // what would change an answer other than allow
	Labels   []Label       // the tool's
}

// A Match says how one rule stands to a call.
type Match struct {
	Source  string // "file:line"
	Effect  gate.Effect
	Matched bool   // all of its keys and its condition hold
	Note    string // that it decides, or why it does not
}

// Explain decides as [Policy.Decide] does, and says why.
func (p *Policy) Explain(r gate.Request) Explanation { return p.current().explain(r) }

func (s *stack) explain(r gate.Request) Explanation {
	if r.Now.IsZero() && !r.AnyArgs {
		r.Now = time.Now() // the same for the alternatives
	}
	c := rules.NewCall(r)
	v := s.decide(c)
	e := Explanation{Decision: v.Decision, Labels: s.labels(r.Tool)}
	if s.fault != nil {
		e.Changes = []string{"mend the policy: " + text.Line(hint.Host.Line(s.fault))}
		return e
	}
	for _, f := range s.Files {
		own, since := s.decideIn(f, c), ""
		if f == s.Superseded {
			since = " (in the file as it was when this process started)"
		}
		for _, rule := range f.Rules {
			if rule.Names(r.Tool.Name) {
				m := matchOf(rule, c, s.Labelling(f), v)
				m.Note += since
				e.Rules = append(e.Rules, m)
			}
		}
		if own.Effect != gate.Allow {
			change := s.remedy(f, c, own)
			if since != "" {
				change += ", then restart: an edit can only tighten a running policy"
			}
			if !slices.Contains(e.Changes, change) {
				e.Changes = append(e.Changes, change)
			}
		}
	}
	e.Changes = append(e.Changes, s.alternatives(r, v.Effect)...)
	return e
}

// matchOf says how a rule whose tools match the name stands to the call.
func matchOf(r *rules.Rule, c *rules.Call, labels rules.Labelling, decided *rules.Ruling) Match {
	m := Match{Source: r.Source, Effect: r.Effect}
	for _, k := range r.Keys {
		if !k.Cells.Has(c.Cell) {
			m.Note = fmt.Sprintf("%s does not fit: %s", k.Key, c.Cell.Describe(k.Key))
			return m
		}
	}
	if r.Principals != nil && !slices.ContainsFunc(c.Principals, r.Covers) {
		m.Note = "it is only for " + rules.List(r.Principals)
		return m
	}
	commands, why := c.MatchCommands(r)
	switch {
	case commands == rules.False:
		m.Note = "its commands do not fit: " + why.Full
		return m
	case commands == rules.Maybe && c.AnyArgs:
		m.Note = "it depends on the call's command"
		return m
	}
	inDoubt := false
	if r.When != nil {
		source := text.Line(text.Clip(r.When.Source, 200))
		switch value := weightiest(r, c, labels); {
		case value.Truth == rules.Failure:
			m.Note = fmt.Sprintf("its condition fails (%v), which denies: %s", value.Err, source)
			return m
		case value.Truth == rules.False:
			m.Note = "its condition is false: " + source
			return m
		case value.Truth == rules.Maybe && c.AnyArgs:
			m.Note = "it depends on the call: " + source
			return m
		case value.Truth == rules.Maybe && r.Effect == gate.Allow:
			m.Note = "its condition is not surely true: " + source
			return m
		case value.Truth == rules.Maybe:
			inDoubt = true
		}
	}
	m.Matched = true
	switch {
	case decided.Rule == r && inDoubt:
		m.Note = "it decides, since its condition may be true"
	case decided.Rule == r:
		m.Note = "it decides"
	case r.Effect == decided.Effect:
		m.Note = "it matches, and agrees"
	case r.Effect != gate.Deny && !r.Opens.Has(c.Cell):
		m.Note = `it matches, but its modes do not name "plan"`
	default:
		m.Note = "it matches, but is outranked"
	}
	if why.Full != "" {
		m.Note += ": " + why.Full
	}
	return m
}

// weightiest returns the value of the rule's condition for the principal for whom it counts most.
func weightiest(r *rules.Rule, c *rules.Call, labels rules.Labelling) (value rules.Result) {
	if len(c.Principals) == 0 {
		return c.Evaluate(r.When, rules.Viewpoint{Labels: labels})
	}
	for _, principal := range c.Principals {
		if !r.Covers(principal) {
			continue
		}
		if other := c.Evaluate(r.When, rules.Viewpoint{Labels: labels, Principal: principal}); other.Truth > value.Truth {
			value = other
		}
	}
	return value
}

// remedy names the edit that removes the cause of one file's verdict. Another cause
// may stand behind it.
func (s *stack) remedy(f *rules.File, c *rules.Call, v *rules.Ruling) string {
	allow := fmt.Sprintf(`add to %s a [[rule]] with effect = "allow", tools = [%q]`, f.Name, text.Line(c.Tool.Name))
	if v.Cause == rules.ByPlan {
		allow += `, modes = ["default", "plan"]`
	}
	if patterns, runsCommands := c.SuggestedCommands(f); patterns != nil {
		allow += ", commands = " + tomlfile.List(patterns)
	} else if runsCommands {
		allow += "; that allows every command, unless the rule also has commands"
	}
	switch v.Cause {
	case rules.ByPrincipal:
		name := c.Principals[slices.IndexFunc(c.Principals, func(name string) bool { return !s.Knows(f, name) })]
		var known []string
		for _, g := range s.Files {
			known = append(known, g.Declared...)
		}
		known = slices.DeleteFunc(known, func(declared string) bool { return text.Match(declared, name) })
		slices.Sort(known)
		change := fmt.Sprintf("declare the principal with [principals.%q]", text.Clip(name, 80))
		if len(known) > 0 {
			change += ", or use one of " + rules.List(slices.Compact(known))
		}
		return change
	case rules.ByCeiling:
		raise := fmt.Sprintf("raise the ceiling at %s to %q; no rule or grant lifts it", v.Source, c.Cell.Risk())
		if c.Tool.Provenance != provenance.Trusted && c.Cell.Risk() == contract.High {
			return "a declared tool is high at least, so enable it at a lower risk " +
				`(in a test, add provenance = "trusted"), or ` + raise
		}
		return raise
	case rules.ByFence:
		return fmt.Sprintf("remove read_only at %s; no rule or grant lifts the fence", v.Source)
	case rules.ByCondition:
		return fmt.Sprintf("pass arguments that the condition at %s can judge, "+
			"or guard it, as in has(args.path) && …", v.Source)
	case rules.ByRule:
		return fmt.Sprintf("remove or narrow the %s rule at %s; no allow rule outranks it", v.Effect, v.Source)
	case rules.ByApproval:
		return "remove requires_approval from the tool; no allow rule outranks it"
	}
	return allow
}

// alternatives tries other circumstances, and reports those that get a better answer.
func (s *stack) alternatives(r gate.Request, now gate.Effect) (changes []string) {
	try := func(how string, change func(*gate.Request)) {
		other := r
		change(&other)
		if v := s.decide(rules.NewCall(other)); v.Effect > now {
			changes = append(changes, fmt.Sprintf("%s, the answer is %s", how, v.Effect))
		}
	}
	try("outside plan mode", func(r *gate.Request) { r.Mode = gate.Default })
	try("with no principal", func(r *gate.Request) { r.Principals = nil })
	try("in a new session", func(r *gate.Request) { r.Session = new(gate.History) })
	try("with other arguments, at best", func(r *gate.Request) { r.AnyArgs, r.Args = true, nil })
	if t := rules.Enabled(r.Tool); r.Tool.Provenance == provenance.Declared {
		try(fmt.Sprintf("if %s is adopted and enabled at risk %s", text.Word(t.Name), t.Risk),
			func(r *gate.Request) { r.Tool = t })
	}
	return changes
}
