package rules

import (
	"cmp"
	"errors"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Supposition is what a test says of a tool. A zero field leaves the known tool as it is.
type Supposition struct {
	Name, server, Level         string
	Risk                        contract.Risk
	ReadOnly, Confined, builtin contract.Hint
	Reach                       *contract.Reach
	Claims                      *contract.Claims
}

func parseSupposition(t tomlfile.Table) Supposition {
	s := Supposition{
		Name:     t.String("tool"),
		server:   t.String("server"),
		Level:    t.Choice("provenance"),
		Risk:     parseRisk(t, "risk"),
		ReadOnly: parseHint(t, "trusted_read_only"),
		Confined: parseHint(t, "confined"),
		builtin:  parseHint(t, "builtin"),
		Reach:    parseReach(t),
		Claims:   parseClaims(t),
	}
	if s.ReadOnly == contract.Yes || s.builtin == contract.Yes || s.Reach != nil {
		if s.Level == "declared" {
			err := errors.New("a declared tool is never trusted read-only or a built-in, and has no enforced reach")
			t.Fail("provenance", hint.Wrap(err, `write provenance = "trusted"`))
		}
		s.Level = "trusted"
	}
	return s
}

// tool starts from the known tool of the name or, if there is none, from a Declared one with no claims.
func (s Supposition) tool(known map[string]gate.Tool) gate.Tool {
	tool, ok := known[s.Name]
	if tool.Builtin { // its code settles its facts, so what a test says only stands in for it where it is absent
		return tool
	}
	if !ok {
		server, _ := toolname.Split(s.Name)
		tool = gate.Tool{Name: s.Name, Server: server, Risk: contract.High}
		tool.Starts = startsOf(cmp.Or(s.server, server), known)
	}
	starts := tool.Starts
	if s.Claims != nil {
		tool.Claims, tool.Risk = *s.Claims, ClaimedRisk(*s.Claims)
	}
	if s.ReadOnly == contract.Yes {
		tool.Claims.ReadOnly = contract.Yes
	}
	switch {
	case s.Level == "declared":
		tool = gate.Tool{Name: tool.Name, Server: tool.Server, Claims: tool.Claims, Risk: ClaimedRisk(tool.Claims)}
	case s.Level == "trusted" && tool.Provenance != provenance.Trusted:
		tool = Enabled(tool)
	}
	if s.Risk != 0 {
		tool.Risk = s.Risk
	}
	if s.Reach != nil {
		tool.Reach, tool.Confined = *s.Reach, true
	}
	if s.server != "" {
		tool.Server = s.server
	}
	override(&tool.TrustedReadOnly, s.ReadOnly)
	override(&tool.Confined, s.Confined)
	override(&tool.Builtin, s.builtin)
	tool.Starts = starts
	tool.Risk = contract.Grade(tool.Provenance, tool.Risk)
	return tool
}

// startsOf returns where a server's known tools start a relative path. A server of which
// nothing is known is supposed to start it at the workspace.
func startsOf(server string, known map[string]gate.Tool) []string {
	if server == "" {
		return nil
	}
	for _, sibling := range known {
		if sibling.Server == server {
			return sibling.Starts
		}
	}
	return []string{"."}
}

func override(fact *bool, supposed contract.Hint) {
	if supposed != contract.Absent {
		*fact = supposed == contract.Yes
	}
}

func parseHint(t tomlfile.Table, key string) contract.Hint {
	if !t.Has(key) {
		return contract.Absent
	}
	return contract.HintOf(t.Bool(key))
}

func parseReach(test tomlfile.Table) *contract.Reach {
	if !test.Has("reach") {
		return nil
	}
	t := test.Table("reach")
	return &contract.Reach{ // an absent key rules nothing out
		Network:      contract.NetworkReach(max(0, slices.Index(networkNames, t.Choice("network")))),
		Writes:       contract.WriteReach(max(0, slices.Index(writesNames, t.Choice("writes")))),
		ReadsNothing: t.Bool("reads_nothing"),
	}
}

func parseClaims(test tomlfile.Table) *contract.Claims {
	if !test.Has("claims") {
		return nil
	}
	t := test.Table("claims")
	return &contract.Claims{
		ReadOnly:         parseHint(t, "read_only"),
		Idempotent:       parseHint(t, "idempotent"),
		Destructive:      parseHint(t, "destructive"),
		OpenWorld:        parseHint(t, "open_world"),
		Risk:             parseRisk(t, "risk"),
		SpeculationSafe:  t.Bool("speculation_safe"),
		RequiresApproval: t.Bool("requires_approval"),
	}
}

// Enabled supposes that an approver has signed for t's claims, at the risk offered by default.
func Enabled(t gate.Tool) gate.Tool {
	t.Provenance, t.TrustedIdempotent = provenance.Trusted, t.Claims.Idempotent == contract.Yes
	t.TrustedReadOnly = t.Claims.ReadOnly == contract.Yes
	t.Confined = t.TrustedReadOnly
	t.Risk = ClaimedRisk(t.Claims)
	if !t.TrustedReadOnly {
		t.Risk = max(t.Risk, contract.High)
	} else if t.Risk == 0 {
		t.Risk = contract.Medium
	}
	return t
}

// ClaimedRisk is the least risk that a tool with these claims can be given.
func ClaimedRisk(c contract.Claims) contract.Risk {
	if c.Destructive == contract.Yes {
		return contract.Destructive
	}
	return c.Risk
}
