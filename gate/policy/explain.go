package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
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
	c := newCall(r)
	v := s.decide(c)
	e := Explanation{Decision: v.Decision, Labels: s.labels(r.Tool)}
	if s.fault != nil {
		e.Changes = []string{"mend the policy: " + text.Line(hint.Terminal.Line(s.fault))}
		return e
	}
	for _, f := range s.files {
		own, since := s.decideIn(f, c), ""
		if f == s.superseded {
			since = " (in the file as it was when this process started)"
		}
		for _, rule := range f.rules {
			if rule.names(r.Tool.Name) {
				m := rule.match(c, s.labelling(f), v)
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

func (r *rule) match(c *call, labels labelling, decided *verdict) Match {
	m := Match{Source: r.Source, Effect: r.Effect}
	for _, k := range r.keys {
		if !k.cells.has(c.cell) {
			m.Note = fmt.Sprintf("%s does not fit: %s", k.key, c.cell.describe(k.key))
			return m
		}
	}
	if r.principals != nil && !slices.ContainsFunc(c.Principals, r.covers) {
		m.Note = "it is only for " + list(r.principals)
		return m
	}
	if r.when != nil {
		source := text.Line(text.Clip(r.when.source, 200))
		switch value := r.weightiest(c, labels); {
		case value.truth == failure:
			m.Note = fmt.Sprintf("its condition fails (%v), which denies: %s", value.err, source)
			return m
		case value.truth == no:
			m.Note = "its condition is false: " + source
			return m
		case value.truth == maybe && c.AnyArgs:
			m.Note = "it depends on the call: " + source
			return m
		case value.truth == maybe && r.Effect == gate.Allow:
			m.Note = "its condition is not surely true: " + source
			return m
		}
	}
	m.Matched = true
	switch {
	case decided.rule == r:
		m.Note = "it decides"
	case r.Effect == decided.Effect:
		m.Note = "it matches, and agrees"
	case r.Effect != gate.Deny && !r.opens.has(c.cell):
		m.Note = `it matches, but its modes do not name "plan"`
	default:
		m.Note = "it matches, but is outranked"
	}
	return m
}

// weightiest returns the value of the rule's condition for the principal for whom it counts most.
func (r *rule) weightiest(c *call, labels labelling) (value result) {
	if len(c.Principals) == 0 {
		return c.evaluate(r.when, viewpoint{labels: labels})
	}
	for _, principal := range c.Principals {
		if !r.covers(principal) {
			continue
		}
		if other := c.evaluate(r.when, viewpoint{labels, principal}); other.truth > value.truth {
			value = other
		}
	}
	return value
}

// describe gives the fact that a rule's key looks at.
func (c cell) describe(key string) string {
	switch {
	case key == "modes":
		return "the mode is " + c.mode().String()
	case key == "provenance":
		return "the tool is " + c.level().String()
	case key != "trusted_read_only":
		return "the risk is " + c.risk().String()
	case c.readOnly():
		return "the tool is trusted read-only"
	}
	return "the tool is not trusted read-only"
}

func list(names []string) string { return text.Line(text.Clip(strings.Join(names, ", "), 200)) }

// remedy names the edit that removes the cause of one file's verdict. Another cause
// may stand behind it.
func (s *stack) remedy(f *file, c *call, v *verdict) string {
	allow := fmt.Sprintf(`add to %s a [[rule]] with effect = "allow", tools = [%q]`, f.name, text.Line(c.Tool.Name))
	switch v.cause {
	case byPrincipal:
		name := c.Principals[slices.IndexFunc(c.Principals, func(name string) bool { return !s.knows(f, name) })]
		var known []string
		for _, g := range s.files {
			known = append(known, g.declared...)
		}
		known = slices.DeleteFunc(known, func(declared string) bool { return text.Match(declared, name) })
		slices.Sort(known)
		change := fmt.Sprintf("declare the principal with [principals.%q]", text.Clip(name, 80))
		if len(known) > 0 {
			change += ", or use one of " + list(slices.Compact(known))
		}
		return change
	case byCeiling:
		return fmt.Sprintf("raise the ceiling at %s to %q; no rule or grant lifts it", v.Source, c.cell.risk())
	case byFence:
		return fmt.Sprintf("remove read_only at %s; no rule or grant lifts the fence", v.Source)
	case byCondition:
		return fmt.Sprintf("pass arguments that the condition at %s can judge, or guard it, as in has(args.path) && …", v.Source)
	case byRule:
		return fmt.Sprintf("remove or narrow the %s rule at %s; no allow rule outranks it", v.Effect, v.Source)
	case byApproval:
		return "remove requires_approval from the tool; no allow rule outranks it"
	case byPlan:
		return allow + `, modes = ["default", "plan"]`
	}
	return allow
}

// alternatives tries other circumstances, and reports those that get a better answer.
func (s *stack) alternatives(r gate.Request, now gate.Effect) (changes []string) {
	try := func(how string, change func(*gate.Request)) {
		other := r
		change(&other)
		if v := s.decide(newCall(other)); v.Effect > now {
			changes = append(changes, fmt.Sprintf("%s, the answer is %s", how, v.Effect))
		}
	}
	try("outside plan mode", func(r *gate.Request) { r.Mode = gate.Default })
	try("with no principal", func(r *gate.Request) { r.Principals = nil })
	try("in a new session", func(r *gate.Request) { r.Session = new(gate.History) })
	try("with other arguments, at best", func(r *gate.Request) { r.AnyArgs, r.Args = true, nil })
	if t := enabled(r.Tool); r.Tool.Provenance == provenance.Declared {
		try(fmt.Sprintf("if the tool passes `toolgrade adopt %s` and is enabled at risk %s", text.Word(t.Name), t.Risk),
			func(r *gate.Request) { r.Tool = t })
	}
	return changes
}

// enabled supposes that an approver has signed for t's claims, at the risk offered by default.
func enabled(t gate.Tool) gate.Tool {
	t.Provenance, t.TrustedIdempotent = provenance.Trusted, t.Claims.Idempotent == contract.Yes
	t.TrustedReadOnly = t.Claims.ReadOnly == contract.Yes
	t.Confined = t.TrustedReadOnly
	t.Risk = claimedRisk(t.Claims)
	if !t.TrustedReadOnly {
		t.Risk = max(t.Risk, contract.High)
	} else if t.Risk == 0 {
		t.Risk = contract.Medium
	}
	return t
}

func claimedRisk(c contract.Claims) contract.Risk {
	if c.Destructive == contract.Yes {
		return contract.Destructive
	}
	return c.Risk
}
