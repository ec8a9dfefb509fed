package gate

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/provenance"
)

// Limits are hard: no rule, approval or grant lifts them. The zero value sets none.
type Limits struct {
	Ceiling  contract.Risk // the highest risk that passes
	ReadOnly bool          // the fence: only trusted read-only tools pass
}

// Narrow returns the stricter of each limit.
func (l Limits) Narrow(m Limits) Limits {
	lower := m.Ceiling != 0 && m.Ceiling < l.Ceiling
	if l.Ceiling == 0 || lower {
		l.Ceiling = m.Ceiling
	}
	l.ReadOnly = l.ReadOnly || m.ReadOnly
	return l
}

// overCeiling holds each reason ready, so that a denial allocates nothing.
var overCeiling = [contract.Destructive + 1][contract.Destructive + 1]string{
	contract.Medium: {
		contract.Low: "its risk is medium, above the ceiling low",
	},
	contract.High: {
		contract.Low:    "its risk is high, above the ceiling low",
		contract.Medium: "its risk is high, above the ceiling medium",
	},
	contract.Destructive: {
		contract.Low:    "its risk is destructive, above the ceiling low",
		contract.Medium: "its risk is destructive, above the ceiling medium",
		contract.High:   "its risk is destructive, above the ceiling high",
	},
}

// Refuses returns why the limits stop t, or "" if they do not. It holds a supposed
// tool to the rules of trust too: see [contract.Grade], and a Declared one is never read-only.
func (l Limits) Refuses(t *Tool) string {
	trusted := t.Provenance == provenance.Trusted
	risk := contract.Grade(t.Provenance, t.Risk)
	switch {
	case l.ReadOnly && (!trusted || !t.TrustedReadOnly):
		return "only trusted read-only tools pass the read-only fence"
	case l.Ceiling != 0 && risk > l.Ceiling:
		return overCeiling[risk][l.Ceiling]
	}
	return ""
}

// Basic is a policy with no rules. The zero value denies every call.
type Basic struct {
	Ceiling    contract.Risk     // zero for none
	Default    Effect            // for a tool within the limits
	Principals map[string]Limits // a principal that is not here is denied
}

// Ceiling returns a gate that allows what is at or under risk.
func Ceiling(risk contract.Risk) Basic { return Basic{Ceiling: risk, Default: Allow} }

// Limits composes the ceiling with the limits of each principal.
func (b Basic) Limits(principals []string) Limits {
	l := Limits{Ceiling: b.Ceiling}
	for _, name := range principals {
		l = l.Narrow(b.Principals[name])
	}
	return l
}

// Decide applies the limits, then requires_approval, the mode and the default.
func (b Basic) Decide(r Request) Decision {
	for _, name := range r.Principals {
		if _, known := b.Principals[name]; !known {
			return Decision{Reason: "the principal is unknown"}
		}
	}
	if reason := b.Limits(r.Principals).Refuses(&r.Tool); reason != "" {
		return Decision{Reason: reason}
	}
	switch {
	case b.Default != Allow && b.Default != Ask:
		return Decision{Reason: "the default is deny"}
	case r.Tool.Claims.RequiresApproval:
		return Decision{Effect: Ask, Reason: "the tool requires approval"}
	case r.Tool.TrustedReadOnly && r.Tool.Provenance == provenance.Trusted:
		return Decision{Effect: Allow, Reason: "the tool is trusted read-only"}
	case r.Mode.IsPlan():
		return Decision{Effect: Ask, Reason: "plan mode asks for a tool that is not trusted read-only"}
	case b.Default == Ask:
		return Decision{Effect: Ask, Reason: "the default is ask"}
	}
	return Decision{Effect: Allow, Reason: "the default is allow"}
}
